"""The driver's rules for memory, which a profiler's hooks have to follow."""

from __future__ import annotations

import ctypes
import struct
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import cuda_bindings as api
from on_simulator import CONTEXT_COST, GIB, KIB, MIB, on_simulator

FABRIC_HANDLE = 8
NO_FLAGS = c_uint64(0)


def create_physical(size: int, handle_type: int = 0) -> tuple[int, c_uint64]:
    pinned, on_device, handle = 1, 1, c_uint64()
    properties = struct.pack("iiii16x", pinned, handle_type, on_device, 0)
    return api.driver().cuMemCreate(byref(handle), c_size_t(size), properties, NO_FLAGS), handle


@on_simulator("1x1GiB")
def test_nothing_works_before_initialization() -> None:
    assert api.driver().cuDeviceGetCount(byref(c_int())) == api.NOT_INITIALIZED
    assert api.driver().cuDevicePrimaryCtxRetain(byref(c_void_p()), 0) == api.NOT_INITIALIZED


@on_simulator("2x1GiB")
def test_each_device_fills_to_the_byte() -> None:
    for device in range(2):
        cuda = api.enter_context(device)
        everything = api.allocate(GIB - CONTEXT_COST)
        assert api.try_allocate(1)[0] == api.OUT_OF_MEMORY
    assert cuda.cuMemFree_v2(everything) == 0
    assert cuda.cuMemFree_v2(everything) == api.INVALID_VALUE
    assert api.try_allocate(2**64 - 1)[0] == api.OUT_OF_MEMORY
    assert api.used_bytes() == CONTEXT_COST


@on_simulator("1x1GiB")
def test_addresses_rise_and_the_lowest_gap_is_reused() -> None:
    cuda = api.enter_context()
    first, second, third = (api.allocate(20 * MIB) for _ in range(3))
    assert first.value < second.value < third.value
    assert cuda.cuMemFree_v2(second) == cuda.cuMemFree_v2(first) == 0
    assert api.allocate(40 * MIB).value == first.value


@on_simulator("1x1GiB")
def test_short_copies_are_made_and_long_ones_skipped() -> None:
    cuda = api.enter_context()
    for size, expected in (256 * KIB, b"x"), (256 * KIB + 1, b"\0"):
        address, result = api.allocate(size), ctypes.create_string_buffer(1)
        assert cuda.cuMemcpyHtoD_v2(address, b"x" * size, c_size_t(size)) == 0
        assert cuda.cuMemcpyDtoH_v2(result, address, c_size_t(1)) == 0
        assert result.raw == expected


@on_simulator("1x1GiB")
def test_physical_memory_lasts_until_its_last_handle_and_mapping_are_gone() -> None:
    cuda, base, again, size = api.enter_context(), c_uint64(), c_uint64(), c_size_t(64 * MIB)
    assert create_physical(size.value, FABRIC_HANDLE)[0] == api.NOT_PERMITTED
    status, handle = create_physical(size.value)
    assert status == 0
    assert cuda.cuMemAddressReserve(byref(base), size, c_size_t(0), c_uint64(0), NO_FLAGS) == 0
    assert cuda.cuMemMap(base, size, c_size_t(0), handle, NO_FLAGS) == 0
    assert cuda.cuMemRetainAllocationHandle(byref(again), base) == 0
    assert cuda.cuMemRelease(handle) == cuda.cuMemRelease(again) == 0
    assert api.used_bytes() == CONTEXT_COST + size.value
    assert cuda.cuMemUnmap(base, size) == 0
    assert api.used_bytes() == CONTEXT_COST


@on_simulator("1x1GiB")
def test_a_pool_shrinks_only_at_a_synchronization() -> None:
    cuda, address = api.enter_context(), c_uint64()
    assert cuda.cuMemAllocAsync_ptsz(byref(address), c_size_t(64 * MIB), None) == 0
    assert cuda.cuMemFreeAsync(address, None) == 0
    assert api.used_bytes() == CONTEXT_COST + 64 * MIB
    assert cuda.cuCtxSynchronize() == 0
    assert api.used_bytes() == CONTEXT_COST


@on_simulator("1x2GiB")
def test_destroying_a_context_frees_its_plain_memory_only() -> None:
    cuda, context = api.enter_context(), c_void_p()
    assert cuda.cuCtxCreate_v2(byref(context), 0, 0) == 0
    api.allocate(100 * MIB)
    assert create_physical(2 * MIB)[0] == 0
    assert api.used_bytes() == 2 * CONTEXT_COST + 102 * MIB
    assert cuda.cuCtxDestroy_v2(context) == 0
    assert api.used_bytes() == CONTEXT_COST + 2 * MIB


@on_simulator(
    "1x1GiB", says=("cuTexObjectCreate is not implemented", "cudaCreateTextureObject is not implemented")
)
def test_an_unimplemented_function_fails_and_is_named_once() -> None:
    for _ in range(2):
        assert api.enter_context().cuTexObjectCreate() == api.NOT_SUPPORTED
        assert ctypes.CDLL("libcudart.so.13").cudaCreateTextureObject() == api.NOT_SUPPORTED
