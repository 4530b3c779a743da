"""A job for any Python, on an outline of torch. It prints the plain cases and the agent's own as JSON.

The outline has torch's module and function names, and an extension with the two symbols that start the agent.
"""

import gc
import importlib
import io
import json
import os
import signal
import sys
import threading
import time
import weakref

import driver
import plain_cases
import torch
from introspection import agent_module, is_watched
from plain_cases import Calls


def variables():
    variables_of = agent_module("variables").variables_of
    free = "free"

    def running(argument, captured, *rest):
        local, cell, deleted, empty = "local", "cell", Calls(), None
        closure = lambda: (captured, cell, free, empty)  # noqa: E731, F821, F841
        alive = weakref.ref(deleted)
        del empty
        found = dict(variables_of(sys._getframe()))
        names = {name: value for name, value in found.items() if type(value) in (str, tuple)}
        was_found = found["deleted"] is deleted and "empty" not in found and local == "local"
        del found, deleted
        return [names, was_found, alive() is None]

    def suspended(argument):
        yield

    def finished(argument):
        raise KeyError

    generator = suspended("waits")
    next(generator)
    try:
        finished("failed")
    except KeyError as error:
        frame = error.__traceback__.tb_next.tb_frame
    others = [dict(variables_of(generator.gi_frame)), dict(variables_of(frame))]
    frame.clear()
    return [*running("argument", "captured", 1), *others, dict(variables_of(frame))]


def sources_compile():
    (importer,) = [thing for thing in gc.get_objects() if type(thing).__name__ == "Importer"]
    return all(compile(source, name, "exec") for name, source in importer.sources.items())


def inspections():
    """They run on another thread, one at a time, and a signal waits for their end."""
    native, events = agent_module("native"), []

    def work():
        events.append(threading.get_ident() != threading.main_thread().ident)
        native.run_aside(lambda: events.append("second"), 1)
        os.kill(os.getpid(), signal.SIGUSR1)
        time.sleep(0.02)
        events.append("end")

    signal.signal(signal.SIGUSR1, lambda *_: events.append("signal"))
    native.run_aside(work, 10)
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


def graphs_and_backward():
    """No node is read during a pass, and a pass waits for the node that is being read."""
    unless_in_backward, events = agent_module("native").unless_in_backward, []
    other = threading.Thread(target=torch.autograd.grad, args=[lambda: events.append("pass")])

    def read(node):
        other.start()
        time.sleep(0.05)
        events.append(node)

    during = torch.autograd.backward(lambda: unless_in_backward(str, "read"))
    plain_cases.outcome(torch.autograd.backward, None)
    unless_in_backward(read, "read")
    other.join()
    return [during, events]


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
    own = variables, sources_compile, inspections, fork_during_an_inspection, graphs_and_backward
    results.update(plain_cases.run([*own, reload, counted_calls, agents_error]))
print(json.dumps(results))
