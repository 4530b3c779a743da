"""Just enough of the driver and NVML through ctypes, for tests that need not wait for torch to load."""

from __future__ import annotations

import ctypes
import struct
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, NO_DEVICE = 1, 2, 3, 100
INVALID_CONTEXT, NOT_PERMITTED, NOT_SUPPORTED = 201, 800, 801
FILE_DESCRIPTOR, ON_DEVICE, ON_HOST = 1, 1, 3


def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def enter_context(device: int = 0) -> ctypes.CDLL:
    cuda, context = driver(), c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(byref(context), device) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    return cuda


def try_allocate(size: int) -> tuple[int, c_uint64]:
    address = c_uint64()
    return driver().cuMemAlloc_v2(byref(address), c_size_t(size)), address


def allocate(size: int) -> c_uint64:
    status, address = try_allocate(size)
    assert status == 0
    return address


def used_bytes() -> int:
    """Of the current device, by all processes."""
    free, total = c_size_t(), c_size_t()
    assert driver().cuMemGetInfo_v2(byref(free), byref(total)) == 0
    return total.value - free.value


def nvml_device(index: int) -> tuple[ctypes.CDLL, c_void_p]:
    nvml, device = ctypes.CDLL("libnvidia-ml.so.1"), c_void_p()
    assert nvml.nvmlInit_v2() == 0
    assert nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(device)) == 0
    return nvml, device


def nvml_processes(index: int) -> dict[int, int]:
    """Bytes by pid."""
    nvml, device = nvml_device(index)
    entry, count = struct.Struct("IQII"), c_uint(16)
    entries = ctypes.create_string_buffer(entry.size * count.value)
    assert nvml.nvmlDeviceGetComputeRunningProcesses_v3(device, byref(count), entries) == 0
    return {pid: size for pid, size, _, _ in entry.iter_unpack(entries.raw[: entry.size * count.value])}


def device_count() -> int:
    count = c_int()
    assert driver().cuDeviceGetCount(byref(count)) == 0
    return count.value


def make(function: Any, *arguments: object) -> c_uint64:
    """The result of a call that must succeed. Whole numbers are passed as 64 bits."""
    result = c_uint64()
    assert function(byref(result), *(c_uint64(a) if isinstance(a, int) else a for a in arguments)) == 0
    return result


def held_bytes(layer: str, device: int = 0) -> int:
    """By the simulator's own count."""
    function = ctypes.CDLL("libgpumemtrace_machine.so").gpumemtrace_simulator_held_bytes
    function.restype = c_size_t
    return int(function(layer.encode(), device))


def pool_properties(location: int = ON_DEVICE, device: int = 0) -> bytes:
    """They also begin as those of cuMemCreate do."""
    return struct.pack("4i72x", 1, FILE_DESCRIPTOR, location, device)


def array_shape(width: int, height: int, depth: int, flags: int = 0) -> bytes:
    """Of two floats for each element."""
    return struct.pack("3Q3I4x", width, height, depth, 0x20, 2, flags)


def launch(function: c_uint64) -> int:
    return int(driver().cuLaunchKernel(function, 3, 1, 1, 32, 1, 1, 0, None, None, None))
