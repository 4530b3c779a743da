"""Uses a pool, a module, kernels and copies. Arguments: how many rounds, and a libcupti to load first."""

import ctypes
import sys
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p

import driver
from driver import MIB, cuda


def call(name, *arguments):
    assert getattr(cuda, name)(*arguments) == 0, name


def kernel_named(name, module=None):
    """Without a module, the simulator takes it for the program's own, whose name must last."""
    strdup = ctypes.CDLL(None).strdup
    strdup.restype = c_void_p
    kernel = c_void_p()
    call("cuModuleGetFunction", byref(kernel), module, c_void_p(strdup(name)))
    return lambda: call("cuLaunchKernel", kernel, 1, 1, 1, 32, 1, 1, 0, None, None, None)


rounds = int(sys.argv[1])
libraries = [ctypes.CDLL(path) for path in sys.argv[2:]]
driver.start()

module = c_void_p()
call("cuModuleLoadData", byref(module), b"")
kernel_named(b"<img src=x onerror=reportError(1)>")()

first, second = c_uint64(), c_uint64()
call("cuMemAllocAsync", byref(first), c_size_t(40 * MIB), None)
call("cuMemAllocAsync", byref(second), c_size_t(8 * MIB), None)
call("cuMemFreeAsync", first, None)

host = ctypes.create_string_buffer(4096)
time.sleep(0.1)
scale = kernel_named(b"_Z5scalePfi", module)
for _ in range(rounds):
    call("cuMemcpyHtoD_v2", second, host, c_size_t(4096))
    scale()
time.sleep(0.1)
call("cuMemcpyDtoH_v2", host, second, c_size_t(1024))
