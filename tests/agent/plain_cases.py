"""What a job can see of a watched function. These cases need only an outline of torch, so any Python will do.

Each gives the same answer with the agent as without it.
"""

import builtins
import copy
import gc
import importlib
import inspect
import io
import os
import pickle
import random
import signal
import sys
import threading
import time
import traceback
import warnings
import weakref
from unittest import mock

import torch

CASES = []


def case(function):
    CASES.append(function)
    return function


def outcome(function, /, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except BaseException as error:
        frames = [(frame.filename, frame.name) for frame in traceback.extract_tb(error.__traceback__)]
        return [type(error).__name__, str(error), frames, repr(error.__context__)]


class Calls(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self._modules["inner"] = torch.nn.Module()

    def forward(self, function, *args):
        return function(*args)


class Saves:
    """Runs a function inside torch.save."""

    def __init__(self, function):
        self.function = function

    def __reduce__(self):
        self.function()
        return int, ()


def inside_save(function):
    torch.save(Saves(function), io.BytesIO())


@case
def introspection():
    def describe(function):
        return [
            [function.__name__, function.__qualname__, function.__module__, function.__doc__],
            [str(inspect.signature(function)), inspect.getsource(function), sorted(vars(function))],
            [inspect.isfunction(function), inspect.isroutine(function), inspect.ismethoddescriptor(function)],
            [repr(type(function)), repr(function).split(" at ")[0], dir(function), sys.getsizeof(function)],
            [copy.copy(function) is function, copy.deepcopy([function])[0] is function],
            [pickle.loads(pickle.dumps(function, protocol)) is function for protocol in (0, 2, 5)],
            [weakref.ref(function)() is function, function.__class__.__name__],
        ]

    module = torch.nn.Module
    return [describe(each) for each in (torch.save, module.__call__, module.state_dict, module.to)]


@case
def wrong_calls():
    return [
        outcome(torch.save),
        outcome(torch.save, self=1, module=2, name=3),
        outcome(torch.nn.Module.__call__),
        outcome(torch.nn.Module.__call__, 1),
        outcome(torch.nn.Module.__call__, self=Calls(), function=int),
        outcome(importlib.import_module, "no_such_module"),
        outcome(exec, "import no_such_module"),
    ]


@case
def exceptions_and_stacks():
    stacks = []

    def fail():
        stacks.append([frame.name for frame in traceback.extract_stack()])
        raise KeyError("mine")

    return [outcome(Calls(), fail), outcome(inside_save, fail), stacks]


@case
def warning_levels():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for level in range(1, 7):
            Calls()(warnings.warn, "careful", UserWarning, level)
    return [(warning.filename, warning.lineno) for warning in caught]


@case
def debuggers_and_profilers():
    files = set()

    def note(frame, event, argument):
        files.add(frame.f_code.co_filename)

    for install in (sys.settrace, sys.setprofile):
        install(note)
        Calls()(inside_save, int)
        importlib.import_module("colorsys")
        install(None)
    return sorted(files)


@case
def patches():
    with mock.patch("torch.save", autospec=True) as save:
        inside_save(int)
        refused = outcome(torch.save)[:2]
    with mock.patch.object(torch.nn.Module, "state_dict", autospec=True, return_value=7):
        seven = Calls().state_dict()
    return [save.call_count, refused, seven, list(Calls().state_dict())]


@case
def objects_are_asked_nothing():
    asked = []

    class Watchful(type):
        def __getattribute__(cls, name):
            asked.append(name)
            return type.__getattribute__(cls, name)

    class Table(dict):
        def __len__(self):
            asked.append("len")
            return 1

    class Model(Calls, metaclass=Watchful):
        def __hash__(self):
            asked.append("hash")
            return 0

    model = Model()
    vars(model)["_modules"] = Table()
    asked.clear()
    model(int)
    model.state_dict()
    return asked


@case
def recursion():
    """The job gets exactly as deep, and past its limit it gets the error."""
    model = Calls()

    def depth_of(action):
        def dive(depth):
            try:
                action()
                return dive(depth + 1)
            except RecursionError:
                return depth

        return dive(0)

    return [depth_of(lambda: model(int)), depth_of(model.state_dict), outcome(model, int)]


@case
def signals():
    """Every exception of a handler arrives, with none of the agent's frames."""
    model, armed, results = Calls(), [], set()

    def handler(number, frame):
        if armed:
            raise armed.pop()

    def spin():
        armed.append(kind("from the handler"))
        while armed:
            model(int)
            model.state_dict()

    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    for kind in [KeyboardInterrupt, RuntimeError, TimeoutError] * 100:
        name, _, frames, _ = outcome(spin)
        results.add((name == kind.__name__, any("<gpumemtrace>" in file for file, _ in frames)))
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)
    return [sorted(results), gc.isenabled(), gc.get_threshold()]


@case
def threads_and_forks():
    model, done, statuses = Calls(), threading.Event(), []

    def work():
        while not done.is_set():
            model(inside_save, int)

    def stop():
        done.set()
        for thread in threads:
            thread.join()

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    # Without a GIL, CPython itself can leave the child waiting for an object that another thread had locked.
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        time.sleep(0.05)
        stop()
    for _ in range(5):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            child = os.fork()
        if not child:
            os._exit(model(int, 3) + gc.isenabled() + bool(gc.get_threshold()[0]))
        statuses.append(os.WEXITSTATUS(os.waitpid(child, 0)[1]))
    stop()
    return statuses


@case
def references():
    model, argument = Calls(), Calls()
    model(id, argument)
    model.state_dict()
    alive = weakref.ref(model), weakref.ref(argument)
    del model, argument
    return [reference() is not None for reference in alive]


@case
def start_up_file():
    """site/sitecustomize.py ran once, from its own place, on the job's own path."""
    return [sys.modules["sitecustomize"].__file__, builtins.times_customised, builtins.path_at_start]


@case
def random_state():
    """It was seeded before the agent started."""
    return random.getstate()


def run(cases):
    return {function.__name__: function() for function in cases}
