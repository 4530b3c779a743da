"""The pages under a host tensor. Those that were never written read as zeros, and take no memory."""

from __future__ import annotations

import ctypes
import mmap

import torch

SAMPLES = 32
MADV_FREE = 8  # some builds of Python lack the name

libc = ctypes.CDLL(None)
libc.madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
libc.memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether its elements fill one stretch of memory, in any order."""
    expected = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size > 1 and stride != expected:
            return False
        expected *= size
    return True


def clear(tensor: torch.Tensor) -> bool:
    """Makes it zeros by giving its pages back, if that can be done."""
    start, end = tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes
    first, last = start + -start % mmap.PAGESIZE, end - end % mmap.PAGESIZE
    if first >= last or not is_dense(tensor):
        return False
    # The first is refused for a file or shared memory, whose contents the second would leave.
    if any(libc.madvise(first, last - first, advice) for advice in (MADV_FREE, mmap.MADV_DONTNEED)):
        return False
    for address, size in (start, first - start), (last, end - last):
        if not are_zeros(address, size):
            ctypes.memset(address, 0, size)
    return True


def are_zeros(address: int, size: int) -> bool:
    return size == 0 or (ctypes.string_at(address, 1) == b"\0" and not libc.memcmp(address, address + 1, size - 1))


def is_zeros(tensor: torch.Tensor) -> bool:
    return is_dense(tensor) and are_zeros(tensor.data_ptr(), tensor.nbytes)


def is_mostly_zeros(storage: torch.UntypedStorage) -> bool:
    step = storage.nbytes() // SAMPLES
    starts = (storage.data_ptr() + number * step for number in range(SAMPLES))
    return sum(are_zeros(start, min(step, mmap.PAGESIZE)) for start in starts) >= SAMPLES * 3 // 4
