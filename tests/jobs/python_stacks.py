"""Allocates from awkward places, each a different size, and prints Python's own view of each stack."""

import asyncio
import ctypes
import importlib.util
import json
import sys
import threading

import driver
import torch

expected = {}


def allocate():
    size, address, frames = 512 * (len(expected) + 1), ctypes.c_uint64(), []
    frame = sys._getframe(1)
    while frame:
        frames.append([frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno])
        frame = frame.f_back
    expected[size] = frames
    assert driver.cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0


def recurse(depth):
    return recurse(depth - 1) if depth else allocate()


def generate():
    yield allocate()
    yield allocate()


async def wait_then_allocate():
    await asyncio.sleep(0)
    allocate()


class Größe:
    def __init__(self):
        self.测量()

    def 测量(self):
        allocate()


def in_thread():
    driver.start()
    for _ in range(3):
        recurse(2)


class Calls(torch.nn.Module):
    """The agent watches its calls, and the frames around those are read only once."""

    def forward(self, *works):
        for work in works:
            work()


def nested():
    Calls()(allocate, allocate)
    Calls()(allocate)
    allocate()
    allocate()


def generate_in_calls():
    while True:
        yield Calls()(allocate)


class Finalized:
    __del__ = Calls.__call__

    def forward(self):
        nested()


def in_greenlets():
    """They leave watched calls in any order, and then come back to the same places by other ways."""
    from greenlet import getcurrent, greenlet

    pause = getcurrent().switch

    def task():
        Calls()(allocate, pause, allocate)
        for _ in range(4):
            pause()
            Calls()(allocate, pause, nested)

    def resume(task):
        Calls()(task.switch, allocate)
        task.switch()
        allocate()
        allocate()

    tasks = [greenlet(task) for _ in range(3)]
    for each in tasks * 2:
        resume(each)
        resume(each)
        nested()


Calls()(driver.start, allocate, nested)
for _ in range(2):
    Calls()(nested, allocate)
    Calls()(nested, allocate)
generator = generate_in_calls()
next(generator)
next(generator)
Finalized()
Finalized()
if importlib.util.find_spec("greenlet"):
    in_greenlets()
recurse(100)
list(generate())
asyncio.run(wait_then_allocate())
[allocate() for _ in range(2)]
sorted([1], key=lambda _: allocate())
print(
    end="",
    flush=allocate(),
)
for _ in range(100):  # enough for the interpreter to specialise the calls
    Größe()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
for number in range(200):  # each code object takes the address of the one before
    exec(compile("\n" * (number % 7) + "allocate()", f"cell-{number:03}-\U0001f600", "exec"))
print(json.dumps(expected))
