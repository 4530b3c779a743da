"""A job that uses real PyTorch in ways that the agent could upset, and prints what it saw as JSON.

Each case gives the same answer with the agent as without it.
"""

import copy
import ctypes
import gc
import importlib
import io
import json
import os
import pickle
import re
import sys
import threading
import time
import types
import warnings
import weakref

import plain_cases
import torch
from plain_cases import Calls, outcome

CASES = []


def case(function):
    CASES.append(function)
    return function


def network():
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 8)).cuda()


def batch(rows=4):
    return torch.ones(rows, 8, device="cuda")


def run_out_of_memory():
    return outcome(torch.empty, 2**40, device="cuda")[0]


@case
def cuda_is_left_alone():
    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    model(torch.ones(2))
    optimizer.step()
    torch.save(model.state_dict(), io.BytesIO())
    was_initialised = torch.cuda.is_initialized()
    child = os.fork()
    if not child:
        os._exit(outcome(lambda: network()(batch()).dim()))
    return [was_initialised, os.WEXITSTATUS(os.waitpid(child, 0)[1])]


@case
def imports():
    network()(batch()).sum().backward()
    run_out_of_memory()
    return [sorted(sys.modules), [type(finder).__name__ for finder in sys.meta_path]]


@case
def memory_figures():
    """Every counter of the allocator, after training that leaks and fails and so is inspected."""
    model, kept = network(), []
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(40):
        kept.append(model(batch(2**14 + step)))
        kept[-1].sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    run_out_of_memory()
    return torch.cuda.memory_stats()


@case
def generators():
    """The cases before this have drawn numbers, and have been inspected."""
    return [torch.get_rng_state().tolist(), torch.cuda.get_rng_state().tolist()]


@case
def garbage_is_not_collected():
    collections = []

    def note(phase, details):
        collections.append(phase)

    class Cycle:
        def __init__(self):
            self.me, self.block = self, batch(2**16)

    gc.collect()
    gc.callbacks.append(note)
    garbage = weakref.ref(Cycle())
    run_out_of_memory()
    gc.callbacks.remove(note)
    was_left = garbage() is not None
    gc.collect()
    return [collections, was_left, garbage() is None]


@case
def memory_is_freed_at_once():
    gc.disable()
    before = torch.cuda.memory_allocated()
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    kept = [model(batch(2**12)) for _ in range(40)]
    kept[0].sum().backward()
    optimizer.step()
    run_out_of_memory()
    del model, optimizer, kept
    left = torch.cuda.memory_allocated() - before
    is_enabled = gc.isenabled()
    gc.enable()
    return [left, is_enabled]


@case
def own_optimizer():
    """dill pickles such a class by value, and looks each function up by its exact type."""

    def train():
        held = batch()

        class Own(torch.optim.Optimizer):
            def step(self):
                return held.dim()

        optimizer = Own(network().parameters(), {})
        kinds = [type(each) is types.FunctionType for each in (Own.step, Own.step.__wrapped__)]
        return [optimizer.step(), kinds], weakref.ref(held)

    answers, held = train()
    gc.collect()
    return [answers, held() is None]


@case
def copies():
    model = network()
    optimizer = torch.optim.Adam(model.parameters())
    torch.optim.lr_scheduler.StepLR(optimizer, 1)
    model(batch()).sum().backward()
    optimizer.step()
    things = model, optimizer, model.to, torch.load
    return [
        sorted(vars(model)),
        [type(copy.deepcopy(each)).__name__ for each in things],
        len(pickle.dumps(things[3])),
    ]


@case
def compilation():
    from torch._dynamo.utils import counters

    def observe(function, *inputs, **options):
        graphs = []

        def backend(graph, examples):
            graphs.append(graph.code)
            return graph.forward

        torch._dynamo.reset()
        counters.clear()
        compiled = torch.compile(function, **{"backend": backend, **options})
        failures = [outcome(lambda: compiled(*inputs) is NotImplemented) for _ in range(3)]
        # A set, since a reason that names an address counts again whenever that differs.
        breaks = sorted(
            {re.sub("0x[0-9a-f]+", "", reason.splitlines()[0]) for reason in counters["graph_break"]}
        )
        return [graphs, breaks, dict(counters["frames"]), [each and each[0] for each in failures]]

    def calls_modules(inputs):
        return model.eval().to("cuda")(inputs) + model.train().cuda()[0](inputs)

    def trains(inputs):
        model(inputs).sum().backward()
        torch.autograd.grad(model(inputs).sum(), model[0].weight)
        optimizer.step()
        return inputs * len(model.state_dict())

    def fails(inputs):
        return inputs + len(torch._dynamo.disable(run_out_of_memory)()) + Calls()(len, inputs)

    model = network()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    return [
        observe(model, batch(), fullgraph=True),
        observe(model, batch(), fullgraph=True, backend="aot_eager"),
        observe(lambda inputs: model(inputs).sin(), batch(), fullgraph=True, dynamic=True),
        observe(calls_modules, batch()),
        observe(trains, batch()),
        observe(optimizer.step),
        observe(fails, batch()),
    ]


@case
def tracers():
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.jit._script import script  # PyTorch 2.16 has these two under no public name
    from torch.jit._trace import trace

    model = network()
    scripted = script(model)
    weights = dict(model.named_parameters())

    def call(weights, inputs):
        return torch.func.functional_call(model, weights, inputs)

    symbolic = make_fx(torch.func.functionalize(call), tracing_mode="symbolic")(weights, batch())
    run_out_of_memory()
    return [
        trace(model, batch()).code,
        [scripted.code, scripted(batch()).shape],
        torch.fx.symbolic_trace(model).code,
        torch.export.export(model, (batch(),)).graph_module.code,
        [symbolic.code, len(symbolic.shape_env.guards)],
    ]


@case
def unusual_inputs():
    """Enough calls of each that an inspection falls on some."""
    identity = torch.nn.Sequential(torch.nn.Identity())
    model = network()
    shapes = []
    for _ in range(20):
        shapes = [
            torch.func.vmap(model)(batch()).shape,
            torch.func.grad(lambda inputs: model(inputs).sum())(batch()).shape,
            torch.func.functionalize(identity)(batch()).shape,
            identity(torch.ones(2).to_sparse().cuda()).shape,
            identity(torch.ones(2, device="meta")).shape,
        ]
    return shapes


@case
def modes_see_nothing_more():
    from torch.utils._python_dispatch import TorchDispatchMode

    seen = []

    class Functions(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function.__name__)
            return function(*args, **(kwargs or {}))

    class Operators(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function.__name__)
            return function(*args, **(kwargs or {}))

    model = network()
    with Functions(), Operators(), torch.autocast("cuda"):
        model(batch())
        run_out_of_memory()
    return seen


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return Calls()(int, index)


@case
def workers():
    loaders = [
        torch.utils.data.DataLoader(Samples(), 2, num_workers=1, multiprocessing_context=method)
        for method in ("fork", "spawn")
    ]
    return [[samples.tolist() for samples in loader] for loader in loaders]


@case
def busy_threads():
    """Inspections, while other threads free graphs and are in the middle of making tuples."""
    errors, done = [], threading.Event()

    class Saves(torch.autograd.Function):
        @staticmethod
        def forward(context, inputs):
            context.save_for_backward(*(inputs + 1 for _ in range(20)))
            return inputs + 1

        @staticmethod
        def backward(context, gradient):
            return gradient

    def train():
        loss = batch().requires_grad_()
        for _ in range(20):
            loss = Saves.apply(loss)
        loss.sum().backward()

    def slowly():
        for number in range(3):
            time.sleep(0.002)
            yield [number]

    def repeat(work):
        try:
            while not done.is_set():
                work()
        except Exception as error:
            errors.append(repr(error))

    threads = [threading.Thread(target=repeat, args=[work]) for work in (train, lambda: tuple(slowly()))]
    gc.disable()
    garbage = [batch(2**18)]
    garbage.append(garbage)
    del garbage
    for thread in threads:
        thread.start()
    for _ in range(2):
        run_out_of_memory()
    done.set()
    for thread in threads:
        thread.join()
    gc.enable()
    return errors


@case
def exceptions_from_other_threads():
    model, caught = Calls(), []

    def work():
        try:
            ready.set()
            while True:
                model(int)
        except TimeoutError:
            caught.append(True)

    for _ in range(10):
        ready = threading.Event()
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        ready.wait()
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident), ctypes.py_object(TimeoutError)
        )
        thread.join(5)
    return len(caught)


@case
def greenlets():
    """They leave watched calls in any order."""
    if not importlib.util.find_spec("greenlet"):
        return None
    from greenlet import getcurrent, greenlet

    pause = getcurrent().switch
    tasks = [greenlet(lambda: Calls()(plain_cases.inside_save, pause)) for _ in range(3)]
    for task in tasks * 2:
        task.switch()
        Calls().state_dict()
    return [task.dead for task in tasks]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(7)
    print(json.dumps(plain_cases.run([*CASES, *plain_cases.CASES])))
