"""For jobs under test: the driver's functions that take or release memory, by every route to them."""

import ctypes
from collections import namedtuple
from ctypes import byref, c_uint64, c_void_p

NEWEST, PER_THREAD_FLAG = 13000, 2

# `forms` gives each symbol's suffix by the version from which the name means it, less the forms with 32-bit
# sizes. `runtime` is the counterpart that takes the same arguments.
Function = namedtuple("Function", "forms runtime per_thread", defaults=[None, False])
FUNCTIONS = {
    "cuMemAlloc": Function({3020: "_v2"}, "cudaMalloc"),
    "cuMemAllocPitch": Function({3020: "_v2"}, "cudaMallocPitch"),
    "cuMemAllocManaged": Function({6000: ""}, "cudaMallocManaged"),
    "cuMemFree": Function({3020: "_v2"}, "cudaFree"),
    "cuMemAllocHost": Function({3020: "_v2"}, "cudaMallocHost"),
    "cuMemHostAlloc": Function({2020: ""}, "cudaHostAlloc"),
    "cuMemFreeHost": Function({2000: ""}, "cudaFreeHost"),
    "cuMemHostRegister": Function({4000: "", 6050: "_v2"}, "cudaHostRegister"),
    "cuMemHostUnregister": Function({4000: ""}, "cudaHostUnregister"),
    "cuArrayCreate": Function({3020: "_v2"}),
    "cuArray3DCreate": Function({3020: "_v2"}),
    "cuMipmappedArrayCreate": Function({5000: ""}),
    "cuArrayDestroy": Function({2000: ""}, "cudaFreeArray"),
    "cuMipmappedArrayDestroy": Function({5000: ""}, "cudaFreeMipmappedArray"),
    "cuMemAllocAsync": Function({11020: ""}, "cudaMallocAsync", True),
    "cuMemAllocFromPoolAsync": Function({11020: ""}, "cudaMallocFromPoolAsync", True),
    "cuMemFreeAsync": Function({11020: ""}, "cudaFreeAsync", True),
    "cuMemPoolCreate": Function({11020: ""}, "cudaMemPoolCreate"),
    "cuMemPoolSetAttribute": Function({11020: ""}, "cudaMemPoolSetAttribute"),
    "cuMemPoolTrimTo": Function({11020: ""}, "cudaMemPoolTrimTo"),
    "cuMemPoolDestroy": Function({11020: ""}, "cudaMemPoolDestroy"),
    "cuDeviceSetMemPool": Function({11020: ""}, "cudaDeviceSetMemPool"),
    "cuStreamSynchronize": Function({2000: ""}, "cudaStreamSynchronize", True),
    "cuMemCreate": Function({10020: ""}),
    "cuMemRetainAllocationHandle": Function({11000: ""}),
    "cuMemRelease": Function({10020: ""}),
    "cuMemAddressReserve": Function({10020: ""}),
    "cuMemAddressFree": Function({10020: ""}),
    "cuMemMap": Function({10020: ""}),
    "cuMemUnmap": Function({10020: ""}),
    "cuMemExportToShareableHandle": Function({10020: ""}),
    "cuMemImportFromShareableHandle": Function({10020: ""}),
    "cuMemPoolExportToShareableHandle": Function({11020: ""}, "cudaMemPoolExportToShareableHandle"),
    "cuMemPoolImportFromShareableHandle": Function({11020: ""}, "cudaMemPoolImportFromShareableHandle"),
    "cuMemPoolExportPointer": Function({11020: ""}, "cudaMemPoolExportPointer"),
    "cuMemPoolImportPointer": Function({11020: ""}, "cudaMemPoolImportPointer"),
    "cuIpcGetMemHandle": Function({4010: ""}, "cudaIpcGetMemHandle"),
    "cuIpcOpenMemHandle": Function({4010: "", 11000: "_v2"}, "cudaIpcOpenMemHandle"),
    "cuIpcCloseMemHandle": Function({4010: ""}, "cudaIpcCloseMemHandle"),
    "cuImportExternalMemory": Function({10000: ""}, "cudaImportExternalMemory"),
    "cuExternalMemoryGetMappedBuffer": Function({10000: ""}, "cudaExternalMemoryGetMappedBuffer"),
    "cuExternalMemoryGetMappedMipmappedArray": Function({10000: ""}),
    "cuDestroyExternalMemory": Function({10000: ""}, "cudaDestroyExternalMemory"),
    "cuGraphCreate": Function({10000: ""}, "cudaGraphCreate"),
    "cuGraphAddMemAllocNode": Function({11040: ""}, "cudaGraphAddMemAllocNode"),
    "cuGraphAddMemFreeNode": Function({11040: ""}, "cudaGraphAddMemFreeNode"),
    "cuGraphAddNode": Function({12020: "", 12030: "_v2"}),
    "cuStreamBeginCapture": Function({10010: "_v2"}, "cudaStreamBeginCapture", True),
    "cuStreamEndCapture": Function({10000: ""}, "cudaStreamEndCapture", True),
    "cuGraphInstantiateWithFlags": Function({11040: ""}, "cudaGraphInstantiateWithFlags"),
    "cuGraphUpload": Function({11010: ""}, "cudaGraphUpload", True),
    "cuGraphLaunch": Function({10000: ""}, "cudaGraphLaunch", True),
    "cuGraphDestroy": Function({10000: ""}, "cudaGraphDestroy"),
    "cuGraphExecDestroy": Function({10000: ""}, "cudaGraphExecDestroy"),
    "cuDeviceGraphMemTrim": Function({11040: ""}, "cudaDeviceGraphMemTrim"),
    "cuCtxCreate": Function({2000: "", 3020: "_v2", 11040: "_v3", 12050: "_v4"}),
    "cuCtxDestroy": Function({2000: "", 4000: "_v2"}),
    "cuDevicePrimaryCtxRetain": Function({7000: ""}),
    "cuDevicePrimaryCtxRelease": Function({7000: "", 11000: "_v2"}),
    "cuDevicePrimaryCtxReset": Function({7000: "", 11000: "_v2"}),
    "cuCtxSetLimit": Function({3010: ""}, "cudaDeviceSetLimit"),
    "cuModuleLoad": Function({2000: ""}),
    "cuModuleLoadData": Function({2000: ""}),
    "cuModuleLoadDataEx": Function({2010: ""}),
    "cuModuleLoadFatBinary": Function({2000: ""}),
    "cuModuleGetFunction": Function({2000: ""}),
    "cuModuleUnload": Function({2000: ""}),
    "cuLibraryLoadData": Function({12000: ""}, "cudaLibraryLoadData"),
    "cuLibraryLoadFromFile": Function({12000: ""}, "cudaLibraryLoadFromFile"),
    "cuLibraryGetKernel": Function({12000: ""}, "cudaLibraryGetKernel"),
    "cuLibraryGetModule": Function({12000: ""}),
    "cuKernelGetFunction": Function({12000: ""}),
    "cuLibraryUnload": Function({12000: ""}, "cudaLibraryUnload"),
    "cuLaunchKernel": Function({4000: ""}, None, True),
    "cuLaunchKernelEx": Function({11060: ""}, None, True),
}

driver = ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
c_library = ctypes.CDLL("libc.so.6")
c_library.dlsym.restype = c_void_p
Call = ctypes.CFUNCTYPE(ctypes.c_int)


def linked(symbol):
    """What the dynamic linker would bind the symbol to: no hook sees the C library's own dlsym."""
    return Call(c_library.dlsym(None, symbol.encode()))


def as_word(argument):
    return c_uint64(argument) if isinstance(argument, int) else argument


class Route:
    """Calls functions by their base names, and keeps the name and status of each call."""

    def __init__(self, name, random):
        self.name, self.random, self.calls = name, random, []

    def call(self, name, *arguments, version=None):
        """Whether it succeeded. Without a version, any of the function's forms is taken."""
        function = self.find(name, version)
        self.calls.append((name, function(*map(as_word, arguments))))
        return self.calls[-1][1] == 0

    def make(self, name, *arguments, version=None):
        """The result that a function writes through its first argument, or None."""
        result = c_uint64()
        return result.value if self.call(name, byref(result), *arguments, version=version) else None

    def find(self, name, version):
        if name.startswith("cuda"):
            return linked(name)
        forms, runtime, per_thread = FUNCTIONS[name]
        version = version or self.random.choice(list(forms))
        twin = "_ptsz" if per_thread and self.random.random() < 0.5 else ""
        if self.name == "runtime" and runtime:
            return linked(runtime + twin)
        if self.name in ("runtime", "linked"):
            return linked(name + forms[version] + twin)
        if self.name == "dlsym":
            return driver[name + forms[version] + twin]
        if version == max(forms):
            version = self.random.choice([version, NEWEST])
        look_up = driver.cuGetProcAddress if self.name == "look-up-11030" else driver.cuGetProcAddress_v2
        address, flags = c_void_p(), c_uint64(PER_THREAD_FLAG if self.name == "per-thread" else 0)
        assert look_up(name.encode(), byref(address), version, flags, None) == 0
        return Call(address.value)
