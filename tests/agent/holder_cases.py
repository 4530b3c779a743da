"""A job that holds GPU memory in many ways, and prints what the walk makes of each as JSON."""
# ruff: noqa: F841 (variables are there to hold memory)

import asyncio
import atexit
import collections
import contextvars
import ctypes
import dataclasses
import functools
import gc
import io
import json
import queue
import signal
import sys
import threading
import warnings
import weakref

import installed_package
import torch
from introspection import agent_module
from torch.utils.checkpoint import checkpoint

CASES = []
ran = []  # The job's code that a walk has run.
history = []
Pair = collections.namedtuple("Pair", "key value")


def case(function):
    CASES.append(function)
    return function


def block(rows=256):
    return torch.empty(rows, 1024, device="cuda")


def live_blocks():
    return {
        found["address"]: found["size"]
        for segment in torch.cuda.memory_snapshot()
        for found in segment["blocks"]
        if found["state"] == "active_allocated"
    }


def walk(seconds=60.0):
    """Explains the blocks allocated since the case began, and adds them up by path and traits."""
    wanted = {address: size for address, size in live_blocks().items() if address not in walk.earlier}
    allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        ran.clear()
        count = gc.get_count()[0]
        holders = search(wanted, seconds, False, {})
        result = {"wanted": len(wanted), "ran": list(ran)}
    result["repeated"] = len(holders) - len({holder.address for holder in holders})
    result["visible"] = [holder.visible_bytes for holder in holders[-1:]]
    result["holders"] = collections.Counter(
        " ".join([holder.path, *(f"#{trait}" for trait in holder.traits if trait != "unread")]).strip()
        for holder in holders
    )
    result["unread"] = collections.Counter(holder.path for holder in holders if "unread" in holder.traits)
    result["full"] = collections.Counter()
    for holder in holders:
        result["full"][holder.path] += holder.full_bytes
    del holders
    result["gc_count"] = gc.get_count()[0] - count
    result["allocations"] = torch.cuda.memory_stats()["allocation.all.allocated"] - allocations
    return {**result, "warnings": [str(warning.message) for warning in warned]}


class Box:
    def __init__(self, **attributes):
        for name, value in attributes.items():
            setattr(self, name, value)


@case
def slices():
    scores = []
    for _ in range(4):
        logits = block().half()
        last = logits[0, :3]
        scores.append(last)
    return walk()


@case
def not_views():
    losses = [torch.zeros((), device="cuda") for _ in range(2)]
    chunks = block().chunk(8)
    row = block()[0]
    whole = row._base
    return walk()


@case
def loop_variables():
    records = []
    for _ in range(2):
        image = block()
        record = Box(sample={"image": image})
        records.append(record)
    return walk()


@case
def outer_frame():
    def concatenate(tensors):
        return walk()

    gathered = Box(tensors=block())
    return concatenate(gathered.tensors)


@case
def containers():
    class Slotted:
        __slots__ = ("unset", "value")

    @dataclasses.dataclass
    class Sample:
        image: object = None

    slotted = Slotted()
    slotted.value = block()
    samples = [Sample(block()), Sample(block())]
    recent, unique, pair = collections.deque([block()]), {block()}, Pair(1, block())
    waiting = queue.Queue()
    waiting.put(block())
    keyed = {"best": block(), "ann@example.org": block(), "request_17": block(), 3: block()}
    many = {"k" * length: block(1) for length in range(1, 21)}
    as_key = {block(): 1}
    local = threading.local()
    local.scratch = block()
    return walk()


@case
def callables():
    def remember(value, seen=[], *, named={}):  # noqa: B006
        seen.append(value)
        named[1] = block()

    @functools.lru_cache(maxsize=8)
    def embed(key):
        return block()

    @functools.lru_cache(maxsize=None)
    def unbounded(key):
        return block()

    class Handler(Box):
        def handle(self):
            pass

    remember(block())
    embed(1), embed(2), unbounded(1)
    bound = Handler(state=block()).handle
    later = functools.partial(print, block(), end=block())
    return walk()


@case
def suspended():
    def batches():
        staged = block()
        yield lambda: staged

    async def fetch():
        reply = block()
        await asyncio.sleep(0)

    async def serve():
        await fetch()

    loader, task = batches(), serve()
    next(loader), task.send(None)
    return walk()


class Registry:
    entries = []


@case
def globals_and_classes():
    history.append(block())
    Registry.entries.append(block())
    installed_package.remember(block())
    installed_package.Pool.spare = block()
    result = walk()
    history.clear(), Registry.entries.clear(), installed_package._cache.clear()
    del installed_package.Pool.spare
    return result


@case
def other_thread():
    def worker():
        prefetched = block()
        ready.set()
        done.wait()

    ready, done = threading.Event(), threading.Event()
    thread = threading.Thread(target=worker)
    thread.start()
    ready.wait()
    result = walk()
    done.set()
    thread.join()
    return result


@case
def abandoned_threads():
    def upload(staged):
        ready.release()
        done.wait()

    ready, done = threading.Semaphore(0), threading.Event()
    threads = [threading.Thread(target=upload, args=[block()]) for _ in range(3)]
    threads.append(threading.Timer(600, print, [block()]))
    for thread in threads:
        thread.start()
    for _ in range(3):
        ready.acquire()
    del thread, threads
    result = walk()
    done.set()
    for thread in threading.enumerate()[1:]:
        getattr(thread, "finished", done).set()
        thread.join()
    return result


@case
def kept_by_the_interpreter():
    class Trial(Box):
        def close(self, *_, **__):
            pass

    def ignore(*_, **__):
        pass

    for _ in range(2):
        trial = Trial(state=block())
        atexit.register(trial.close)
    atexit.register(ignore, block(), model=block())
    signal.signal(signal.SIGUSR1, Trial(best=block()).close)
    owner = Box()
    weakref.finalize(owner, ignore, block())
    request = contextvars.ContextVar("request")
    request.set(block())
    result = walk()
    atexit.unregister(ignore), signal.signal(signal.SIGUSR1, signal.SIG_DFL), request.set(None)
    return result


@case
def old_and_new():
    recent, everything = collections.deque(maxlen=4), []
    for _ in range(5):
        recent.append(block())
        everything.append(recent[-1])
    return walk()


@case
def bounded():
    @functools.lru_cache(maxsize=10)
    def embed(key):
        return block()

    def window(count, most):
        return collections.deque([block() for _ in range(count)], maxlen=most)

    def loss():
        return batch(requires_grad=True).tanh().sum()

    class Window(collections.deque):
        pass

    filling, full, by_layer = window(3, 12), window(2, 2), [window(4, 8) for _ in range(3)]
    replay = collections.deque([Box(frames=window(1, 4)) for _ in range(4)], maxlen=6)
    losses = collections.deque([loss(), loss()], maxlen=4)
    waiting, stack, awaited = queue.Queue(5), queue.LifoQueue(3), asyncio.Queue(7)
    waiting.put(block()), stack.put(block()), awaited.put_nowait(block())
    embed(1), embed(2)
    derived = Window([block()], maxlen=2)
    derived.all = [block()]
    return walk()


@case
def not_bounded():
    by_request = [collections.deque([block(), block()], maxlen=100) for _ in range(5)]
    recent = collections.deque([block() for _ in range(3)], maxlen=100)
    everything = list(recent)
    linked, states = collections.deque([None], maxlen=2), collections.deque(maxlen=2)
    states.append(batch(requires_grad=True))
    for _ in range(6):
        linked.append(Box(value=block(), before=linked[-1]))
        states.append(states[-1].tanh())
    return walk()


@case
def carried_state():
    loss, state = None, batch(requires_grad=True)
    for _ in range(5):
        state = state.tanh()
        loss = (state + 1).tanh().sum()
    return walk()


@case
def stale_view_in_anomaly_mode():
    base = batch(requires_grad=True) + 1
    view = base[:]
    base.add_(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with torch.autograd.detect_anomaly():
            return walk()


@case
def state_on_an_object():
    class Cell:
        state = 0

        def step(self, inputs):
            self.state = (inputs + self.state).tanh()
            return self.state

    output, scaled, cell = None, None, Cell()
    for _ in range(5):
        output = cell.step(batch(requires_grad=True))
        scaled = output * 2
    return walk()


@case
def also_in_a_library():
    class Run(Box):
        def finish(self):
            pass

    installed_package.run = Run(history=[block(), block()])
    atexit.register(installed_package.run.finish)
    return walk()


@case
def misleading_types():
    class Attributes(dict):
        def __init__(self, **values):
            super().__init__(**values)
            self.__dict__ = self

    outputs, video = Attributes(out=block()), collections.namedtuple("frame", "image index")(block(), 0)
    return walk()


@case
def long_function_name():
    names = {"block": block, "walk": walk}
    exec(f"def {'f' * 300}():\n  kept = block()\n  return walk()", names)
    return names["f" * 300]()


@case
def back_references():
    episode = Box(features=[block(), block()])
    episode.steps = [[Box(episode=episode) for _ in range(300)] for _ in range(300)]
    return walk()


@case
def collection_is_due():
    intervals = set()

    def note(phase, _):
        intervals.add(sys.getswitchinterval())

    kept, thresholds = block(), gc.get_threshold()
    wanted = {kept.data_ptr(): 1 << 20}
    gc.callbacks.append(note), gc.set_threshold(20, 10**6), gc.enable()
    for count in range(40):
        boxes = [Box() for _ in range(count)]  # Lists would come from a free list, and not be counted.
        search(wanted, 60, False, {})
    gc.disable(), gc.set_threshold(*thresholds), gc.callbacks.remove(note)
    return {**walk(), "intervals_at_collections": sorted(intervals)}


def predict():
    hidden = block()
    raise KeyError


def failure():
    try:
        predict()
    except KeyError as error:
        return error


@case
def tracebacks():
    server = Box(failures=[failure(), failure()])
    sys.last_traceback = failure().__traceback__
    try:
        predict()
    except KeyError:
        result = walk()
    del sys.last_traceback
    return result


@case
def chains():
    node, cell, link = None, None, None
    for _ in range(50):
        node = Box(value=block(1), prev=node)
        cell = (block(1), cell)
        link = {"value": block(1), "next": [link]}
    return walk()


@case
def long_path():
    deep = block()
    for level in range(100):
        deep = Box(**{f"level{level}": deep})
    return walk()


def network():
    return torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1)).cuda()


def batch(**options):
    return torch.ones(32, 64, device="cuda", **options)


@case
def training():
    model = torch.nn.ModuleDict({"body": network()})
    model.register_buffer("scale", block())
    optimizer = torch.optim.Adam(model.parameters())
    model.body(batch()).sum().backward()
    optimizer.step()
    return walk()


@case
def sweep():
    kept = []
    for _ in range(3):
        model = torch.nn.Linear(8, 8, bias=False).cuda()
        kept.append(model)
    return walk()


@case
def hooks():
    def watch(layer):
        captured = [block()]
        layer.register_forward_hook(lambda *_: captured)

    def watch_gradient(tensor):
        mask = block()
        tensor.register_hook(lambda gradient: gradient * mask)

    model = torch.nn.Sequential(torch.nn.ReLU())
    watch(model[0]), watch(model[0])
    weight = torch.ones(1, requires_grad=True)
    watch_gradient(weight)
    return walk()


@case
def summed_loss():
    loss, total_loss = None, 0
    for _ in range(5):
        loss = batch(requires_grad=True).tanh().sum()
        total_loss = total_loss + loss
    return walk()


class Custom(torch.autograd.Function):
    @staticmethod
    def forward(ctx, value):
        ctx.save_for_backward(block())
        ctx.extra = block()
        return value.clone()


@case
def custom_function():
    output = Custom.apply(torch.ones(1, requires_grad=True))
    return walk()


def with_saved_tensor_hooks():
    def layer(value):
        ran.append("checkpoint")
        return value.tanh().sum()

    def unpack(packed):
        ran.append("unpack")
        return packed[0]

    recomputed = checkpoint(layer, batch(requires_grad=True) + 1, use_reentrant=False)
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: [tensor.detach()], unpack):
        packed = batch(requires_grad=True).tanh().sum()
    with torch.autograd.graph.save_on_cpu():
        offloaded = batch(requires_grad=True).tanh().sum()
    plain = batch(requires_grad=True).tanh().sum()
    return walk()


@case
def saved_tensor_hooks():
    return with_saved_tensor_hooks()


@case
def saved_tensor_hooks_of_older_torch():
    getter = TORCH_NAMES.pop("unpack_hook")
    result = with_saved_tensor_hooks()
    TORCH_NAMES["unpack_hook"] = getter
    return result


class Wrapper(torch.Tensor):
    @staticmethod
    def __new__(cls, inner):
        wrapper = cls._make_wrapper_subclass(
            cls, inner.shape, device="cuda", dispatch_sizes_strides_policy="sizes", dispatch_layout=True
        )
        wrapper.inner = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, function, *_):
        ran.append(str(function))


TP_CLEAR = object.__basicsize__ + 176


@case
def unusual_tensors():
    wrapped, storage = Wrapper(block()), block().untyped_storage()
    indices = torch.zeros(1, 256, dtype=torch.long, device="cuda")
    sparse = torch.sparse_coo_tensor(indices, block(), (999, 1024), check_invariants=False)
    del indices
    tagged = block()
    tagged.note = block()
    tagged = tagged[:]
    lazy_clone = getattr(torch.Tensor, "_lazy_clone", torch.Tensor.detach)  # which PyTorch 2.1 lacks
    lazy = lazy_clone(block())
    lazier = lazy_clone(lazy)
    with torch._subclasses.FakeTensorMode():
        fake = torch.empty(4)
    # As the collector leaves a tensor of a cycle, until the rest of that is gone.
    cleared, clear = torch.empty(4), ctypes.c_void_p.from_address(id(torch.Tensor) + TP_CLEAR).value
    ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object)(clear)(cleared)
    return walk()


def tell(name):
    def method(*_):
        ran.append(name)
        return 0

    return method


class Watchful(type):
    __hash__ = tell("type hash")
    __eq__ = tell("type eq")

    def __getattribute__(cls, name):
        ran.append(f"type {name}")
        return super().__getattribute__(name)


def watchful(base):
    names = ["getattribute", "getattr", "repr", "str", "hash", "eq", "iter", "len", "bool", "getitem"]
    members = {f"__{name}__": tell(name) for name in names}
    members.update({name: property(tell(name)) for name in ("__class__", "lazy", "grad", "items")})
    return Watchful("Watched", (base,), members)


@case
def watchful_objects():
    plain, mapping, items = watchful(object)(), watchful(dict)(value=block()), watchful(list)([block()])
    plain.value = block()
    keyed = {watchful(str)("key"): block()}
    lost = watchful(object)()
    lost.value, lost.me = block(), lost
    del lost
    return walk()


@case
def garbage():
    class Frame:
        def __init__(self):
            self.pixels = block()
            self.tracker = Tracker(self)

    class Tracker:
        def __init__(self, frame):
            self.frame = frame

    def retry():
        hidden = block()
        try:
            raise KeyError
        except KeyError as error:
            last_error = error

    frames = [weakref.ref(Frame()) for _ in range(3)]
    retry()
    return {**walk(), "uncollected": sum(frame() is not None for frame in frames)}


@case
def native_cycle():
    def slope():
        points = batch(requires_grad=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            points.tanh().sum().backward(create_graph=True)
        return weakref.ref(points)

    leaked = [slope(), slope()]
    return walk()


@case
def cycles_through_saved_outputs():
    def identity(value):
        return value

    for pack in (identity, lambda tensor: (tensor, tensor.device)):
        with torch.autograd.graph.saved_tensors_hooks(pack, identity):
            batch(requires_grad=True).relu()
    with torch.autograd.graph.saved_tensors_hooks(identity, identity):
        (batch(requires_grad=True).exp() + 1).sin()
    return walk()


@case
def temporary():
    def cyclic():
        box = Box(value=block())
        box.me = box
        return box

    return [block(), [block()], cyclic(), walk()][-1]


@case
def native():
    address = torch.cuda.caching_allocator_alloc(4096)
    result = walk()
    torch.cuda.caching_allocator_delete(address)
    return result


@case
def many_blocks():
    kept = [Box(value=block(1)) for _ in range(5000)]
    return walk()


@case
def among_data():
    data_set = [[number] for number in range(100_000)]
    data_set[-1].append(block())
    kept = block()
    return walk()


@case
def out_of_time():
    kept = [Box(value=block(1)) for _ in range(2000)]
    return walk(seconds=1e-9)


@case
def changing_containers():
    def churn():
        while not done.is_set():
            for key in range(100):
                busy[key] = [key]
            for key in range(100):
                del busy[key]

    busy, done = {-1 - key: block(1) for key in range(200)}, threading.Event()
    thread = threading.Thread(target=churn)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    thread.start()
    result = walk()
    done.set()
    thread.join()
    sys.setswitchinterval(interval)
    return result


@case
def during_backward():
    stale = batch(requires_grad=True).tanh().sum()
    loss, results = batch(requires_grad=True).tanh().sum(), []
    loss.register_hook(lambda gradient: results.append(walk()))
    loss.backward(torch.ones_like(loss))
    return results[0]


@case
def lifetime():
    before = torch.cuda.memory_allocated()
    kept = [block()[0], batch(requires_grad=True).tanh().sum(), failure()]
    result = walk()
    kept.clear()
    return {**result, "left": torch.cuda.memory_allocated() - before}


@case
def left_over():
    def encoder():
        return torch.nn.Sequential(torch.nn.Linear(64, 64, bias=False), torch.nn.Tanh()).cuda()

    model = encoder()
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    model(batch()).sum().backward()
    optimizer.step()
    embedding = encoder()(batch())
    custom = Custom.apply(torch.ones(1, requires_grad=True))
    saved = io.BytesIO()
    torch.save({"weights": {"first": block(), "second": block()[0]}}, saved)
    checkpoint = torch.load(io.BytesIO(saved.getvalue()))
    alias = same = block()
    deleted, cycle = block(), Box(value=block())
    cycle.me = cycle
    for step in range(2):
        result = walk() if step else None
        outputs = Box(logits=block())
        outputs.logits.zero_()
    del deleted
    return result


@case
def still_in_use():
    class Model(torch.nn.Module):
        def forward(self, argument, *others):
            results.append(walk())

    def remember():
        return captured

    results, captured, handled, average = [], block(), block(), block()
    data_set, listed, argument = torch.utils.data.TensorDataset(block()), [block(), block()], block()
    loader, model = torch.utils.data.DataLoader(data_set), Model()
    model.weight = torch.nn.Parameter(block())
    base, detached, exported, stored = block(), block(), block(), block()
    others = [base[0], detached.detach(), torch.utils.dlpack.to_dlpack(exported), stored.untyped_storage()]
    shared = block()
    installed_package.remember(shared)
    for _ in listed:
        try:
            model(argument)
            break
        except KeyError:
            print(handled)
    installed_package._cache.clear()
    return (results[0], average, loader, others)[0]


@case
def graph_on_the_value_stack():
    hidden = batch(requires_grad=True).tanh().sin()
    return (hidden + 1, walk())[1]


@case
def saved_for_the_running_backward():
    results, hidden = [], batch(requires_grad=True).tanh()
    outputs = Box(logits=hidden * 2)
    outputs.loss = outputs.logits.sum()
    loss = outputs.loss
    loss.register_hook(lambda gradient: results.append(walk()))
    loss.backward()
    return results[0]


@case
def compiled():
    def with_static_inputs():
        step = torch.compile(lambda inputs: inputs.sin(), backend="eager")
        for _ in range(3):
            inputs = block()
            torch._dynamo.mark_static_address(inputs, guard=True)
            step(inputs)
        return inputs

    def with_state_in_the_backend():
        def backend(graph, inputs):
            return graph.forward

        backend.calibration = block()
        torch.compile(lambda inputs: inputs.cos(), backend=backend)(batch())

    newest = with_static_inputs()
    with_state_in_the_backend()
    gc.collect()
    result = walk()
    del newest
    torch.compiler.reset()
    gc.collect()
    return {**result, "left": len(live_blocks().keys() - walk.earlier.keys())}


def main():
    global search, TORCH_NAMES
    network()(batch()).sum().backward()  # Allocates the workspaces.
    search = agent_module("watching").observer.inspector.search_on_demand
    TORCH_NAMES = agent_module("holders.torch_names").TORCH_NAMES
    sys.addaudithook(lambda event, _: ran.append(event))
    gc.collect()
    gc.disable()
    results = {}
    for function in CASES:
        walk.earlier = live_blocks()
        results[function.__name__] = function()
        gc.collect(0)
    print(json.dumps(results))


main()
