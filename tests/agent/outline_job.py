"""A job for any Python, on an outline of torch. It prints the plain cases and the agent's own as JSON.

The outline has torch's module and function names, and an extension with the two symbols that start the agent.
"""

import atexit
import collections
import contextvars
import functools
import gc
import importlib
import io
import json
import os
import signal
import sys
import sysconfig
import threading
import time

import driver
import liveness_cases
import plain_cases
import torch
from introspection import agent_module, is_watched
from plain_cases import Calls


class Tensor:
    """Has what the search reads of a tensor, in C: the search lets no Python code run."""

    __slots__ = ("address", "is_cuda", "is_leaf", "grad", "__weakref__")
    made = []

    def __init__(self):
        self.address, self.is_cuda, self.is_leaf = len(Tensor.made) + 1, True, True
        Tensor.made.append(self.address)


def find_holders(events, **more_names):
    """Rows for all tensors. `events` is emptied first, and then becomes one of them."""
    native, found = agent_module("native"), []
    names = {name: getattr(Tensor, name) for name in ("is_cuda", "is_leaf", "grad")}
    names.update(
        Tensor=Tensor, Storage=bytes, Module=torch.nn.Module, Optimizer=bytes, hooks={}, sparse_parts={}
    )
    names.update(data_address=Tensor.address, _use_count=bool, grad_fn=lambda tensor: events.append("getter"))
    names.update(more_names)

    def work():
        while not native.keep_gil():
            pass
        events.clear()
        native.list_holders(dict.fromkeys(Tensor.made, 512), False, 60, names, (), found)
        found.append([0, "events", " ".join(events), 0, 0])

    native.run_on_own_thread(work, 60)
    return found


def unread():
    """The mistakes of the liveness analysis on this version's bytecode."""
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return []
    events, mistakes = [], []
    sys.addaudithook(lambda event, _: events.append(event))

    def search():
        for _, path, traits, *_ in find_holders(events, storage_of=Tensor.address, storage_use_count=bool):
            if path and traits != ("unread" if "dead" in path else ""):
                mistakes.append([script, path, traits])

    for script in liveness_cases.scripts():
        Tensor.made.clear()
        names = {"__name__": "__main__", "__file__": "script", "os": os, "sys": sys}
        names.update(new=Tensor, search=search)
        exec(compile(script, "script", "exec"), names)
        names.clear()
    Tensor.made.clear()
    return mistakes


def holders():
    """The search reads this version's frames, objects and lists of callbacks."""
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return None
    events, free = [], Tensor()
    agent_module("native").register_exit_callback(atexit, lambda: None)
    sys.addaudithook(lambda event, _: events.append(event))

    def search():
        found = find_holders(events)
        return sorted(f"{path} {traits} {full or ''}".strip() for _, path, traits, _, full in found)

    class Searches:
        """From 3.13, calling a class often puts a frame without globals beneath its __init__."""

        def __init__(self, is_due):
            self.paths = search() if is_due else None

    def running(argument, captured, *rest):
        local, cell, empty = Calls(), Tensor(), None
        local.weight = Tensor()
        local.weight.grad = Tensor()
        closure = lambda: (captured, cell, free, empty)  # noqa: E731, F821, F841
        del empty
        try:
            finished(Tensor())
        except KeyError:
            return [Tensor(), [Searches(turn == 99) for turn in range(100)][-1].paths][1]

    def suspended(argument):
        yield

    def finished(argument):
        raise KeyError

    def closed_over(tensor, default=Tensor()):  # noqa: B008
        return lambda: tensor

    gc.disable()
    generator, callback, garbage = suspended(Tensor()), closed_over(Tensor()), Calls()  # noqa: F841
    next(generator)
    garbage.me, garbage.tensor = garbage, Tensor()
    del garbage
    atexit.register(id, Tensor())
    request = contextvars.ContextVar("request")
    request.set(Tensor())
    recent, cached = collections.deque([Tensor()], 3), functools.lru_cache(5)(Tensor)  # noqa: F841
    cached()
    paths = running(Tensor(), Tensor(), Tensor())
    gc.enable()
    return paths


def others_wait():
    """While an inspection keeps the GIL, a busy thread gets no turn, and afterwards it does."""
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return None
    native, turns, seen = agent_module("native"), [0], []

    def spin():
        while len(seen) < 20:
            turns[0] += 1

    def work():
        while not native.keep_gil():
            pass
        before = turns[0]
        for _ in range(50_000):
            pass
        seen.append(turns[0] - before)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    set_interval = sys.getswitchinterval()
    threads = [threading.Thread(target=spin) for _ in range(2)]
    for thread in threads:
        thread.start()
    while len(seen) < 20:
        native.run_on_own_thread(work, 60)
    for thread in threads:
        thread.join()
    is_restored = sys.getswitchinterval() == set_interval
    sys.setswitchinterval(interval)
    return [sum(seen), is_restored]


def sources_compile():
    (importer,) = [thing for thing in gc.get_objects() if type(thing).__name__ == "Importer"]
    return all(compile(source, name, "exec") for name, source in importer.sources.items())


def inspections():
    """They run on another thread, one at a time, and a signal waits for their end."""
    native, events = agent_module("native"), []

    def work():
        events.append(threading.get_ident() != threading.main_thread().ident)
        native.run_on_own_thread(lambda: events.append("second"), 1)
        os.kill(os.getpid(), signal.SIGUSR1)
        time.sleep(0.02)
        events.append("end")

    signal.signal(signal.SIGUSR1, lambda *_: events.append("signal"))
    native.run_on_own_thread(work, 10)
    time.sleep(0.01)
    return events


def fork_during_an_inspection():
    collector = agent_module("collector")
    threshold = gc.get_threshold()
    collector.pause()
    child = os.fork()
    if not child:
        os._exit(gc.get_threshold() != threshold)
    collector.resume()
    return [os.waitpid(child, 0)[1], gc.get_threshold() == threshold]


def reload():
    before = torch.serialization.save
    return [importlib.reload(torch.serialization).save is not before, is_watched(torch.serialization.save)]


def counted_calls():
    """Enough of them for the interpreter to specialise the call."""
    model = Calls()
    optimizer = torch.optim.optimizer.Optimizer()
    for _ in range(3000):
        model.cuda()
        optimizer.step()


def agents_error():
    agent_module("observer").Known.add = None
    return [list(Calls().state_dict()), list(Calls().state_dict()), torch.save(1, io.BytesIO())]


driver.start()
driver.allocate(driver.MIB)
plain = None if "--own-only" in sys.argv else plain_cases.run(plain_cases.CASES)
results = {"plain": plain, "is_watched": is_watched(torch.save)}
if results["is_watched"]:
    own = unread, holders, others_wait, sources_compile, inspections, fork_during_an_inspection
    results.update(plain_cases.run([*own, reload, counted_calls, agents_error]))
print(json.dumps(results))
