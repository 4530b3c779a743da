"""Allocates from awkward places, each a different size, and prints Python's own view of each stack."""

import asyncio
import ctypes
import json
import sys
import threading

import driver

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


driver.start()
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
