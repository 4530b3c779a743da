"""The driver's rules for memory, which a profiler's hooks have to follow."""

from __future__ import annotations

import ctypes
import struct
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Callable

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


@on_simulator("1x1GiB", says=("cuTexObjectCreate", "cudaCreateTextureObject"))
def test_an_unimplemented_function_fails_and_is_named_once() -> None:
    for _ in range(2):
        assert api.enter_context().cuTexObjectCreate() == api.NOT_SUPPORTED
        assert ctypes.CDLL("libcudart.so.13").cudaCreateTextureObject() == api.NOT_SUPPORTED


def beyond_context() -> int:
    return api.used_bytes() - CONTEXT_COST


@on_simulator("1x1GiB")
def test_allocations_pay_for_the_pages_that_they_touch() -> None:
    cuda = api.enter_context()
    first, second = api.allocate(1), api.allocate(MIB)
    assert beyond_context() == 2 * MIB
    straddling = api.allocate(MIB)
    api.allocate(2 * MIB + 1)
    assert (beyond_context(), api.held_bytes("driver")) == (8 * MIB, 4 * MIB + 2)
    assert cuda.cuMemFree_v2(first) == cuda.cuMemFree_v2(second) == 0
    assert beyond_context() == 8 * MIB
    assert cuda.cuMemFree_v2(straddling) == 0
    assert beyond_context() == 4 * MIB


@on_simulator("1x1GiB")
def test_arrays_cost_their_elements() -> None:
    cuda, layered, sparse = api.enter_context(), 1, 0x40
    for shape, levels, elements in [
        ((100, 0, 0), 1, 100),
        ((8, 2, 4), 3, 64 + 8 + 2),
        ((8, 2, 4, layered), 3, (16 + 4 + 2) * 4),
        ((4, 4, 0), 99, 16 + 4 + 1),
        ((8, 2, 4, sparse), 1, 0),
    ]:
        array = api.make(cuda.cuMipmappedArrayCreate, api.array_shape(*shape), levels)
        assert beyond_context() == api.held_bytes("driver") == 8 * elements
        assert cuda.cuMipmappedArrayDestroy(array) == 0
    assert cuda.cuArray3DCreate_v2(byref(array), api.array_shape(2**14, 2**14, 0)) == api.OUT_OF_MEMORY


@on_simulator("1x1GiB")
def test_imports_cost_nothing() -> None:
    class Handle(ctypes.Structure):
        _fields_ = [("words", c_uint64 * 8)]

    cuda, handle, size = api.enter_context(), Handle(), c_size_t()
    assert cuda.cuIpcGetMemHandle(byref(handle), api.allocate(6 * MIB)) == 0
    opened, again = (api.make(cuda.cuIpcOpenMemHandle_v2, handle, 1) for _ in range(2))
    assert opened.value == again.value
    assert cuda.cuMemGetAddressRange_v2(None, byref(size), opened) == 0
    assert size.value == beyond_context() == 6 * MIB
    for expected in 6 * MIB, 0:
        assert cuda.cuIpcCloseMemHandle(opened) == 0
        assert api.held_bytes("imported") == expected

    physical = api.make(cuda.cuMemCreate, 2 * MIB, api.pool_properties(), 0)
    file = api.make(cuda.cuMemExportToShareableHandle, physical, api.FILE_DESCRIPTOR, 0)
    imported = api.make(cuda.cuMemImportFromShareableHandle, file, api.FILE_DESCRIPTOR)
    base = api.make(cuda.cuMemAddressReserve, 2 * MIB, 0, 0, 0)
    assert cuda.cuMemMap(base, c_size_t(2 * MIB), c_size_t(0), imported, NO_FLAGS) == 0
    assert (beyond_context(), api.held_bytes("imported")) == (8 * MIB, 2 * MIB)


@on_simulator("2x1GiB")
def test_a_destroyed_pool_lasts_until_its_last_allocation_is_freed() -> None:
    cuda, memory_type, ordinal, pool_handle = api.enter_context(1), 2, 9, 17
    for location, answers, cost in (api.ON_DEVICE, [2, 1], 32 * MIB), (api.ON_HOST, [1, 0], 0):
        pool = api.make(cuda.cuMemPoolCreate, api.pool_properties(location, 1))
        address = api.make(cuda.cuMemAllocFromPoolAsync, 1000, pool, None)
        values = [c_uint64() for _ in range(3)]
        places = (c_void_p * 3)(*map(ctypes.addressof, values))
        assert (
            cuda.cuPointerGetAttributes(3, (c_int * 3)(memory_type, ordinal, pool_handle), places, address)
            == 0
        )
        assert [value.value for value in values] == [*answers, pool.value]
        assert cuda.cuMemPoolDestroy(pool) == 0
        assert (beyond_context(), api.held_bytes("driver" if cost else "pinned", 1)) == (cost, 1000)
        assert cuda.cuMemFreeAsync(address, None) == 0
        assert beyond_context() == 0


@on_simulator("1x1GiB")
def test_a_graph_has_memory_from_its_launch_until_a_trim() -> None:
    cuda, graph = api.enter_context(), c_uint64()
    stream = api.make(cuda.cuStreamCreate, 0)
    assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0
    assert cuda.cuMemFreeAsync(api.make(cuda.cuMemAllocAsync, 9 * MIB, stream), stream) == 0
    kept = api.make(cuda.cuMemAllocAsync, 4 * MIB, stream)
    assert cuda.cuStreamEndCapture(stream, byref(graph)) == 0
    plain, auto_free = (api.make(cuda.cuGraphInstantiateWithFlags, graph, flags) for flags in (0, 1))
    assert beyond_context() == 0

    assert ctypes.CDLL("libcudart.so.13").cudaGraphLaunch(plain, stream) == 0
    assert cuda.cuGraphLaunch(plain, stream) == api.INVALID_VALUE
    assert cuda.cuGraphLaunch(auto_free, stream) == 0
    assert beyond_context() == api.held_bytes("driver") == 10 * MIB
    assert cuda.cuDeviceGraphMemTrim(0) == cuda.cuMemFree_v2(kept) == 0
    assert beyond_context() == 4 * MIB
    assert cuda.cuDeviceGraphMemTrim(0) == beyond_context() == 0
    assert cuda.cuGraphUpload(plain, stream) == 0
    assert beyond_context() == 10 * MIB


@on_simulator("1x1GiB")
def test_a_reset_ends_the_context_until_the_runtime_needs_it_again() -> None:
    runtime, cuda, active = ctypes.CDLL("libcudart.so.13"), api.driver(), c_int()
    api.make(runtime.cudaMalloc, MIB)
    api.make(runtime.cudaMallocHost, MIB)
    api.make(runtime.cudaMallocAsync, MIB, None)
    api.make(cuda.cuArray3DCreate_v2, api.array_shape(9, 9, 9))
    api.make(cuda.cuModuleLoadData, b"image")
    assert runtime.cudaDeviceReset() == 0
    assert cuda.cuDevicePrimaryCtxGetState(0, None, byref(active)) == active.value == 0
    assert list(api.nvml_processes(0).values()) == [32 * MIB]
    assert (api.held_bytes("driver"), api.held_bytes("pinned")) == (MIB, 0)
    assert api.try_allocate(1)[0] == api.INVALID_CONTEXT
    assert runtime.cudaFree(None) == 0
    assert beyond_context() == 32 * MIB


@on_simulator("1x1GiB", module=4 * MIB, kernel=MIB, hidden=7)
def test_code_stacks_and_hidden_memory_are_charged_without_an_allocation() -> None:
    cuda = api.enter_context()
    library = api.make(cuda.cuLibraryLoadData, b"image", *[0] * 6)
    kernel = api.make(cuda.cuLibraryGetKernel, library, b"kernel")
    assert beyond_context() == 0
    assert api.launch(kernel) == api.launch(api.make(cuda.cuKernelGetFunction, kernel)) == 0
    assert beyond_context() == 5 * MIB
    assert cuda.cuLibraryUnload(library) == beyond_context() == 0

    assert cuda.cuCtxSetLimit(0, c_size_t(2 * KIB)) == cuda.cuCtxSynchronize() == cuda.cuCtxSynchronize() == 0
    assert beyond_context() == 132 * 2048 * KIB + 7
    assert cuda.cuCtxSetLimit(0, c_size_t(4 * KIB)) == api.OUT_OF_MEMORY
    api.allocate(GIB - api.used_bytes() - 2 * MIB)
    assert cuda.cuModuleLoadData(byref(c_void_p()), b"image") == api.OUT_OF_MEMORY
    assert api.held_bytes("driver") == GIB - CONTEXT_COST - 132 * 2048 * KIB - 7 - 2 * MIB


@on_simulator("2x1GiB")
def test_a_refused_library_says_so_and_keeps_nothing() -> None:
    api.enter_context(1)
    api.allocate(GIB - CONTEXT_COST - 2 * MIB)
    handles = (c_void_p * 2)()
    assert ctypes.CDLL("libcublas.so.13").cublasCreate_v2(handles) == 3
    assert ctypes.CDLL("libcufft.so.12").cufftPlan1d(handles, 1024, 0x29, 1024) == 2
    assert ctypes.CDLL("libnccl.so.2").ncclCommInitAll(handles, 2, None) == 1
    assert ctypes.CDLL("libcudnn.so.9").cudnnCreate(handles) != 0
    assert ctypes.CDLL("libcusolver.so.12").cusolverDnCreate(handles) == 2
    assert (api.nvml_processes(0), api.used_bytes()) == ({}, GIB - 2 * MIB)


@on_simulator("1x1GiB")
def test_forbidden_calls_invalidate_a_capture() -> None:
    cuda, everywhere, this_thread, relaxed = api.enter_context(), 0, 1, 2
    stream, pool = api.make(cuda.cuStreamCreate, 1), api.make(cuda.cuDeviceGetDefaultMemPool, 0)

    def is_spoiled(mode: int, call: Callable[[], object]) -> bool:
        assert cuda.cuStreamBeginCapture_v2(stream, mode) == 0
        call()
        return bool(cuda.cuStreamEndCapture(stream, byref(c_void_p())) == 901)

    def on_another_thread(call: Callable[[], object], mode: int = everywhere) -> None:
        with ThreadPoolExecutor(initializer=api.enter_context) as thread:
            thread.submit(
                lambda: (cuda.cuThreadExchangeStreamCaptureMode(byref(c_int(mode))), call())
            ).result()

    for unsafe in (
        lambda: api.try_allocate(MIB),
        lambda: cuda.cuStreamSynchronize(None),
        lambda: cuda.cuMemPoolGetAttribute(pool, 5, byref(c_uint64())),
        lambda: cuda.cuDeviceGetGraphMemAttribute(0, 2, byref(c_uint64())),
    ):
        modes, elsewhere = (everywhere, this_thread, relaxed), partial(on_another_thread, unsafe)
        assert [is_spoiled(mode, unsafe) for mode in modes] == [True, True, False]
        assert [is_spoiled(mode, elsewhere) for mode in modes] == [True, False, False]
        assert not is_spoiled(everywhere, partial(elsewhere, relaxed))
    assert is_spoiled(relaxed, cuda.cuCtxSynchronize)
    assert is_spoiled(relaxed, lambda: cuda.cuStreamSynchronize(stream))
