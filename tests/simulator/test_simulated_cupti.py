"""CUPTI's activity records, and its having room for one client."""

from __future__ import annotations

import ctypes
import struct
import time
from ctypes import POINTER, byref, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

import cuda_bindings as api
import pytest
from on_simulator import MIB, on_simulator
from support import PREFIX

MEMCPY, MEMSET, KERNEL, OVERHEAD, MEMORY2, MEMORY_POOL = 1, 2, 10, 17, 49, 50
ALLOCATION, RELEASE = 1, 2
PINNED, DEVICE, ARRAY, MANAGED, STATIC = 2, 3, 4, 5, 6
MULTIPLE_SUBSCRIBERS = 39

Request = ctypes.CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))
Complete = ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)


class Record(NamedTuple):
    activity: int
    operation: int
    kind: int
    address: int
    size: int
    timestamp: int
    device: int


LAYOUT = struct.Struct("III4xQQQ12xI")


def cupti() -> ctypes.CDLL:
    return ctypes.CDLL("libcupti.so.13")


class Client:
    def __init__(self, buffer_size: int = 4096) -> None:
        self.records: list[Record] = []
        self.buffer = ctypes.create_string_buffer(buffer_size)
        self.callbacks = Request(self.request), Complete(self.complete)
        assert cupti().cuptiActivityRegisterCallbacks(*self.callbacks) == 0
        assert cupti().cuptiActivityEnable(MEMORY2) == 0

    def request(self, buffer: Any, size: Any, max_records: Any) -> None:
        buffer[0], size[0], max_records[0] = ctypes.addressof(self.buffer), len(self.buffer), 0

    def complete(self, context: int, stream: int, buffer: int, size: int, valid: int) -> None:
        record = c_void_p()
        while cupti().cuptiActivityGetNextRecord(c_void_p(buffer), c_size_t(valid), byref(record)) == 0:
            self.records.append(Record(*LAYOUT.unpack(ctypes.string_at(record, LAYOUT.size))))

    def sizes(self) -> list[int]:
        return [record.size for record in self.records]


@on_simulator("2x1GiB")
def test_allocations_and_releases_are_delivered_at_a_flush() -> None:
    client, cuda, start = Client(), api.enter_context(1), time.time_ns()
    device, pinned, managed = api.allocate(1000), c_uint64(), c_uint64()
    assert cuda.cuMemHostAlloc(byref(pinned), c_size_t(2000), 0) == 0
    assert cuda.cuMemAllocManaged(byref(managed), c_size_t(3000), 1) == 0
    assert cuda.cuMemFree_v2(device) == cuda.cuMemFreeHost(pinned) == 0
    assert cupti().cuptiActivityDisable(MEMORY2) == 0
    assert cuda.cuMemFree_v2(managed) == 0
    assert not client.records

    assert cupti().cuptiActivityFlushAll(0) == 0
    assert [record[1:5] for record in client.records] == [
        (ALLOCATION, DEVICE, device.value, 1000),
        (ALLOCATION, PINNED, pinned.value, 2000),
        (ALLOCATION, MANAGED, managed.value, 3000),
        (RELEASE, DEVICE, device.value, 1000),
        (RELEASE, PINNED, pinned.value, 2000),
    ]
    assert {(record.activity, record.device) for record in client.records} == {(MEMORY2, 1)}
    assert all(start <= record.timestamp <= time.time_ns() for record in client.records)


@pytest.mark.parametrize(
    ("path", "version", "memory_size"),
    [("cupti12/libcupti.so.12", 22, 120), ("preload/libcupti.so.13", 130000, 128)],
)
@on_simulator("1x1GiB")
def test_every_kind_of_record(path: str, version: int, memory_size: int) -> None:
    library, buffer = (
        ctypes.CDLL(str(PREFIX / "lib/gpumemtrace/simulator" / path)),
        ctypes.create_string_buffer(9999),
    )
    starts: list[int] = []

    def request(address: Any, size: Any, max_records: Any) -> None:
        address[0], size[0], max_records[0] = ctypes.addressof(buffer), len(buffer), 0

    def complete(context: int, stream: int, address: int, size: int, valid: int) -> None:
        record = c_uint64()
        while library.cuptiActivityGetNextRecord(buffer, c_size_t(valid), byref(record)) == 0:
            starts.append(record.value - address)

    def read(kind: int, layout: str) -> list[tuple[int, ...]]:
        return [struct.unpack_from(layout, buffer, start) for start in starts if buffer.raw[start] == kind]

    callbacks = Request(request), Complete(complete)
    assert library.cuptiActivityRegisterCallbacks(*callbacks) == 0
    assert api.make(library.cuptiGetVersion).value // 10 == version // 10
    for kind in MEMCPY, MEMSET, KERNEL, OVERHEAD, MEMORY2, MEMORY_POOL:
        assert library.cuptiActivityEnable(kind) == 0

    cuda = api.enter_context()
    array = api.make(cuda.cuArray3DCreate_v2, api.array_shape(10, 10, 0))
    assert cuda.cuArrayDestroy(array) == 0
    pool = api.make(cuda.cuMemPoolCreate, api.pool_properties())
    block = api.make(cuda.cuMemAllocFromPoolAsync, 64, pool, None)
    assert (
        cuda.cuMemcpyHtoD_v2(block, b"12345", c_size_t(5)) == cuda.cuMemsetD32_v2(block, 9, c_size_t(4)) == 0
    )
    assert cuda.cuMemFreeAsync(block, None) == cuda.cuCtxSynchronize() == cuda.cuMemPoolDestroy(pool) == 0
    code = api.make(cuda.cuLibraryLoadData, b"image", *[0] * 6)
    kernel = api.make(cuda.cuLibraryGetKernel, code, b"scale")
    assert api.launch(kernel) == api.launch(kernel) == cuda.cuLibraryUnload(code) == 0
    assert library.cuptiActivityFlushAll(0) == 0

    assert starts[1] == memory_size
    assert read(MEMORY2, "4xII12xQ72xQQ") == [  # with the pool's size and use
        (ALLOCATION, ARRAY, 800, 0, 0),
        (RELEASE, ARRAY, 800, 0, 0),
        (ALLOCATION, DEVICE, 64, 32 * MIB, 64),
        (RELEASE, DEVICE, 64, 32 * MIB, 0),
        (ALLOCATION, STATIC, MIB, 0, 0),
        (RELEASE, STATIC, MIB, 0, 0),
    ]
    created, destroyed, trimmed = 1, 2, 3
    assert read(MEMORY_POOL, "4xI") == [(created,), (trimmed,), (destroyed,)]
    assert (read(MEMCPY, "4xB3xQ"), read(MEMSET, "4xIQ")) == ([(1, 5)], [(9, 16)])
    assert read(OVERHEAD, "4xI") == [(4 << 16,), (5 << 16,)]  # the module's loading, then the function's
    kernels = read(KERNEL, "16xQQ20xi48xQ")
    assert [(end > start, grid, ctypes.string_at(name)) for start, end, grid, name in kernels] == 2 * [
        (True, 3, b"scale")
    ]


@on_simulator("1x1GiB")
def test_a_full_buffer_is_delivered_without_a_flush() -> None:
    client = Client(buffer_size=300)  # room for two records
    api.enter_context()
    for size in range(1, 6):
        api.allocate(size)
    assert client.sizes() == [1, 2, 3, 4]


@on_simulator("1x1GiB")
def test_records_without_room_are_counted_once() -> None:
    client, dropped = Client(buffer_size=8), c_size_t()
    api.enter_context()
    for size in range(1, 4):
        api.allocate(size)
    for expected in 3, 0:
        assert cupti().cuptiActivityGetNumDroppedRecords(None, 0, byref(dropped)) == 0
        assert dropped.value == expected
    assert not client.records


@on_simulator("1x1GiB")
def test_a_later_client_silently_takes_over_the_buffers() -> None:
    api.enter_context()
    first = Client()
    api.allocate(1)
    second = Client()
    api.allocate(2)
    assert cupti().cuptiActivityFlushAll(0) == 0
    assert (first.sizes(), second.sizes()) == ([], [2])


@on_simulator("1x1GiB")
def test_there_is_one_subscriber_at_a_time() -> None:
    first, second, name = c_void_p(), c_void_p(), ctypes.c_char_p()
    assert cupti().cuptiSubscribe(byref(first), None, None) == 0
    assert cupti().cuptiSubscribe(byref(second), None, None) == MULTIPLE_SUBSCRIBERS
    assert cupti().cuptiGetResultString(MULTIPLE_SUBSCRIBERS, byref(name)) == 0
    assert name.value == b"CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"
    assert cupti().cuptiUnsubscribe(first) == 0
    assert cupti().cuptiSubscribe(byref(second), None, None) == 0


@pytest.mark.parametrize(("subscribe_first", "kernels"), [(False, 3), (True, 0)])
@on_simulator("1x1GiB")
def test_torch_profiler_sees_kernels_unless_another_client_subscribed(
    subscribe_first: bool, kernels: int
) -> None:
    client = Client()
    if subscribe_first:
        assert cupti().cuptiSubscribe(byref(c_void_p()), None, None) == 0
    import torch
    from torch.profiler import ProfilerActivity, profile

    tensor = torch.empty(100, device="cuda")
    assert cupti().cuptiActivityFlushAll(0) == 0
    assert client.sizes() == [torch.cuda.memory_reserved()]
    assert cupti().cuptiActivityDisable(MEMORY2) == 0

    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        for _ in range(3):
            tensor.add_(1)
    names = [event.name for event in profiler.events() or []]
    assert names.count("aten::add_") == 3
    found = sum("elementwise_kernel" in name for name in names)
    # The profiler of PyTorch 2.16 goes on without a subscription.
    assert found == kernels or (found == 3 and not torch.__version__.startswith("2.11."))
