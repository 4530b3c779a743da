"""For jobs under test: the CUDA driver through ctypes, which starts quickly and in any Python."""

import ctypes

MIB = 2**20
cuda = ctypes.CDLL("libcuda.so.1")


def start(device=0):
    context = ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == 0
    assert cuda.cuCtxSetCurrent(context) == 0


def allocate(size):
    address = ctypes.c_uint64()
    assert cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    return address


def free(address):
    assert cuda.cuMemFree_v2(address) == 0
