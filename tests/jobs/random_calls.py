"""Takes and releases memory at random on two simulated devices. Arguments: a route, a seed, how many steps.

Prints the calls of each step with the simulator's own totals after it, and NVML's figures at the end.
"""

import contextlib
import ctypes
import json
import os
import random
import struct
import sys
from collections import defaultdict, namedtuple
from ctypes import byref, c_uint, c_uint64, c_void_p, create_string_buffer

from cuda_routes import FUNCTIONS, Route, driver

MIB = 2**20
PAGE = 2 * MIB
MARKER_BYTES = 3 * PAGE  # no other block of pinned memory has this size
ACCOUNTS = [("driver", 0), ("driver", 1), ("imported", 0), ("imported", 1), ("pinned", -1)]

PINNED, FILE_DESCRIPTOR, FABRIC, ON_DEVICE, ON_HOST = 1, 1, 8, 1, 3
LAYERED, CUBEMAP, SPARSE, DEFERRED = 1, 4, 0x40, 0x80
FORMATS = {0x01: (8, 1), 0x09: (16, 0), 0x10: (16, 2), 0x20: (32, 2)}  # the runtime's bits and kind for each
ALLOCATION_NODE, FREE_NODE, RELEASE_THRESHOLD, STACK_SIZE = 10, 11, 4, 0


def by_value(kind, count):
    return type("Structure", (ctypes.Structure,), {"_fields_": [("items", kind * count)]})


Extent, Dim3, Opaque = by_value(c_uint64, 3), by_value(c_uint, 3), by_value(c_uint64, 8)

# Something that the job holds. It ends with its context, if it has one.
Held = namedtuple("Held", "value context detail")


def properties(device, handle_type=FILE_DESCRIPTOR):
    """Of a pool or of physical memory, on the host if there is no device."""
    location = (ON_HOST, 0) if device is None else (ON_DEVICE, device)
    return struct.pack("4i72x", PINNED, handle_type, *location)


class Job:
    def __init__(self, route, seed):
        self.random = random.Random(seed)
        self.route = Route(route, self.random)
        self.call, self.make, self.choose = self.route.call, self.route.make, self.random.choice
        self.uses_runtime = route == "runtime"
        self.held = defaultdict(list)
        self.devices, self.primaries, self.context = {}, {}, None  # devices are by live context
        self.stream = c_void_p()
        assert driver.cuInit(0) == driver.cuStreamCreate(byref(self.stream), 0) == 0

    def keep(self, kind, value, detail=None, outlives_context=False):
        if value:
            self.held[kind].append(Held(value, None if outlives_context else self.context, detail))

    def any_of(self, *kinds, remove=False):
        choices = [(kind, item) for kind in kinds for item in self.held[kind]]
        if not choices:
            raise NothingHeld
        kind, item = self.choose(choices)
        if remove:
            self.held[kind].remove(item)
        return item

    def take(self, *kinds):
        return self.any_of(*kinds, remove=True)

    def size(self):
        """Odd, from bytes to more than a device has."""
        return self.random.randrange(self.choose([2**10, 2**20, 2**20, 2**23, 2**23, 2**26, 2**32])) | 1

    def device(self):
        return self.random.randrange(2)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    # Contexts

    def enter_any_context(self):
        if not self.devices:
            self.retain_primary()
        self.context = self.choose(list(self.devices) or [None])
        driver.cuCtxSetCurrent(c_void_p(self.context))

    def forget(self, context):
        self.devices.pop(context, None)
        for items in self.held.values():
            items[:] = [item for item in items if item.context != context]

    def forget_primary_if_ended(self, device):
        active = ctypes.c_int()
        assert driver.cuDevicePrimaryCtxGetState(device, byref(c_uint()), byref(active)) == 0
        if device in self.primaries and not active.value:
            self.forget(self.primaries[device])

    def retain_primary(self):
        device = self.device()
        if self.uses_runtime and self.chance():
            self.call("cudaSetDevice", device)
        context = self.make("cuDevicePrimaryCtxRetain", device)
        if context:
            self.devices[context], self.primaries[device] = device, context

    def release_primary(self):
        device = self.device()
        self.call("cuDevicePrimaryCtxRelease", device)
        self.forget_primary_if_ended(device)

    def reset_primary(self):
        device = self.devices[self.context]
        if self.uses_runtime and self.chance():
            self.call("cudaDeviceReset")
        else:
            self.call("cuDevicePrimaryCtxReset", device)
        self.forget_primary_if_ended(device)

    def create_context(self):
        device, version = self.device(), self.choose(list(FUNCTIONS["cuCtxCreate"].forms))
        extra = {11040: [None, 0], 12050: [None]}.get(version, [])
        context = self.make("cuCtxCreate", *extra, 0, device, version=version)
        if context:
            driver.cuCtxPopCurrent_v2(None)
            self.devices[context] = device
            self.keep("context", context, outlives_context=True)

    def destroy_context(self):
        context = self.take("context").value
        self.call("cuCtxDestroy", context)
        self.forget(context)

    def resize_stacks(self):
        self.call("cuCtxSetLimit", STACK_SIZE, self.choose([1024, 1040, 1100, 65536]))

    # Plain and host memory

    def allocate(self):
        self.keep("plain", self.make("cuMemAlloc", self.size()))

    def allocate_managed(self):
        self.keep("managed", self.make("cuMemAllocManaged", self.size(), 1))

    def allocate_rows(self):
        width, height = self.random.randrange(1, 5000), self.random.randrange(1, 500)
        if self.uses_runtime and self.chance():
            pitched = (c_uint64 * 4)()
            self.call("cudaMalloc3D", pitched, Extent((width, height, 3)))
            self.keep("plain", pitched[0])
        else:
            self.keep("plain", self.make("cuMemAllocPitch", byref(c_uint64()), width, height, 4))

    def free(self):
        self.call("cuMemFree", self.take("plain", "managed", "external buffer").value)

    def free_wrongly(self):
        """Each but the first is refused, and must release nothing."""
        self.call("cuMemFree", 0)
        self.call("cuMemFree", self.any_of("plain").value + 1)
        self.call("cuMemFreeHost", self.any_of("plain").value)
        self.call("cuMemFree", self.any_of("host").value)

    def allocate_host(self):
        self.keep("host", self.make(self.choose(["cuMemAllocHost", "cuMemHostAlloc"]), self.size(), 0))

    def free_host(self):
        self.call("cuMemFreeHost", self.take("host").value)

    def register(self):
        memory = create_string_buffer(self.random.randrange(1, 2**16))
        self.held["buffer"].append(Held(memory, None, None))
        for _ in range(self.choose([1, 2])):  # a second time is refused
            if self.call("cuMemHostRegister", memory, len(memory), 0):
                self.keep("registered", ctypes.addressof(memory))

    def unregister(self):
        self.call("cuMemHostUnregister", self.take("registered").value)

    # Arrays

    def shape(self):
        """The driver's description of an array, then the runtime's format, extent and flags."""
        width, height = self.random.randrange(1, 900), self.choose([0, 1, 77, 640, 60000])
        depth = self.choose([0, 6, 12]) if height else 0
        flags = self.choose([0, 0, 0, SPARSE, DEFERRED] + [LAYERED, LAYERED | CUBEMAP] * bool(depth))
        element, channels = self.choose(list(FORMATS)), self.choose([1, 2, 4])
        bits, kind = FORMATS[element]
        channel_format = struct.pack("5i", *[bits] * channels, *[0] * (4 - channels), kind)
        description = struct.pack("3Q3I4x", width, height, depth, element, channels, flags)
        return description, channel_format, Extent((width, height, depth)), flags

    def create_flat_array(self):
        description, channel_format, extent, _ = self.shape()
        if self.uses_runtime and self.chance():
            self.keep("array", self.make("cudaMallocArray", channel_format, *extent.items[:2], 0))
        else:
            self.keep("array", self.make("cuArrayCreate", description[:16] + description[24:32]))

    def create_array(self):
        description, channel_format, extent, flags = self.shape()
        if self.uses_runtime and self.chance():
            self.keep("array", self.make("cudaMalloc3DArray", channel_format, extent, flags))
        else:
            self.keep("array", self.make("cuArray3DCreate", description))

    def create_mipmap(self):
        (description, channel_format, extent, flags), levels = self.shape(), self.choose([0, 1, 3, 5, 30])
        if self.uses_runtime and self.chance():
            self.keep("mipmap", self.make("cudaMallocMipmappedArray", channel_format, extent, levels, flags))
        else:
            self.keep("mipmap", self.make("cuMipmappedArrayCreate", description, levels))

    def destroy_array(self):
        self.call("cuArrayDestroy", self.take("array").value)

    def destroy_mipmap(self):
        self.call("cuMipmappedArrayDestroy", self.take("mipmap").value)

    # Pools

    def create_pool(self):
        device = self.choose([0, 1, None])
        pool = self.make("cuMemPoolCreate", properties(device))
        self.keep("pool", pool, device, outlives_context=True)
        threshold = c_uint64(self.choose([0, 40 * MIB, 2**64 - 1]))
        self.call("cuMemPoolSetAttribute", pool, RELEASE_THRESHOLD, byref(threshold))
        if device is not None and self.chance():
            self.call("cuDeviceSetMemPool", device, pool)

    def allocate_async(self):
        self.keep("pooled", self.make("cuMemAllocAsync", self.size(), self.stream), outlives_context=True)

    def allocate_from_pool(self):
        address = self.make("cuMemAllocFromPoolAsync", self.size(), self.any_of("pool").value, None)
        self.keep("pooled", address, outlives_context=True)

    def free_async(self):
        address = self.take("pooled", "pool import").value
        self.call(self.choose(["cuMemFreeAsync", "cuMemFree"]), address, self.stream)

    def synchronize(self):
        self.call("cuStreamSynchronize", self.stream)

    def trim_pool(self):
        self.call("cuMemPoolTrimTo", self.any_of("pool").value, self.size())

    def destroy_pool(self):
        self.call("cuMemPoolDestroy", self.take("pool").value)

    # Virtual memory

    def create_physical(self):
        size = self.choose([1, 2, 5, 16, 2000]) * PAGE
        wanted = properties(self.choose([0, 1, None]), FABRIC if self.chance(0.1) else FILE_DESCRIPTOR)
        self.keep("handle", self.make("cuMemCreate", size, wanted, 0), size, outlives_context=True)

    def release_physical(self):
        self.call("cuMemRelease", self.take("handle", "imported handle").value)

    def map(self):
        """One or two handles side by side, which one call will unmap."""
        handles = [self.any_of("handle", "imported handle") for _ in range(self.choose([1, 2]))]
        total = sum(handle.detail for handle in handles)
        address = base = self.make("cuMemAddressReserve", total, 0, 0, 0)
        for handle in handles:
            assert self.call("cuMemMap", address, handle.detail, 0, handle.value, 0)
            address += handle.detail
        kind = "handle" if handles[0] in self.held["handle"] else "imported handle"
        self.keep("mapping", base, (total, kind, handles[0].detail), outlives_context=True)

    def retain_physical(self):
        base, _, (_, kind, size) = self.any_of("mapping")
        self.keep(kind, self.make("cuMemRetainAllocationHandle", base), size, outlives_context=True)

    def unmap(self):
        base, _, (total, _, _) = self.take("mapping")
        self.call("cuMemUnmap", base, total)
        self.call("cuMemAddressFree", base, total)

    # Imports

    def import_physical(self):
        handle, _, size = self.any_of("handle")
        file = self.make("cuMemExportToShareableHandle", handle, FILE_DESCRIPTOR, 0)
        imported = self.make("cuMemImportFromShareableHandle", file, FILE_DESCRIPTOR)
        self.keep("imported handle", imported, size, outlives_context=True)
        os.close(file)

    def import_from_pool(self):
        source, exported = self.any_of("pool").value, Opaque()
        self.call("cuMemPoolExportPointer", byref(exported), self.any_of("pooled").value)
        file = self.make("cuMemPoolExportToShareableHandle", source, FILE_DESCRIPTOR, 0)
        pool = self.make("cuMemPoolImportFromShareableHandle", file, FILE_DESCRIPTOR, 0)
        address = self.make("cuMemPoolImportPointer", pool, byref(exported))
        self.keep("pool import", address, outlives_context=True)
        os.close(file)

    def open_handle(self):
        handle = Opaque()
        self.call("cuIpcGetMemHandle", byref(handle), self.any_of("plain").value)
        for _ in range(self.choose([1, 2])):
            self.keep("opened", self.make("cuIpcOpenMemHandle", handle, 1))

    def close_handle(self):
        self.call("cuIpcCloseMemHandle", self.take("opened").value)

    def import_external(self):
        memory = self.make("cuImportExternalMemory", struct.pack("i20xQ72x", FILE_DESCRIPTOR, 2**40))
        buffer = struct.pack("QQ72x", 0, self.size())
        self.keep("external buffer", self.make("cuExternalMemoryGetMappedBuffer", memory, buffer))
        mipmap = struct.pack("Q40sI68x", 0, self.shape()[0], 3)
        self.keep("mipmap", self.make("cuExternalMemoryGetMappedMipmappedArray", memory, mipmap))
        self.call("cuDestroyExternalMemory", memory)

    # Graphs

    def add_node(self, graph, kind, parameters):
        """Through the general function. Gives the parameters as the call left them."""
        node = create_string_buffer(struct.pack("i12x240s", kind, parameters))
        if self.uses_runtime and self.chance():
            self.make("cudaGraphAddNode_v2", graph, None, None, 0, node)
        elif self.chance():
            self.make("cuGraphAddNode", graph, None, None, 0, node, version=12030)
        else:
            self.make("cuGraphAddNode", graph, None, 0, node, version=12020)
        return node.raw[16:]

    def add_allocation(self, graph):
        parameters = create_string_buffer(properties(self.device(), 0) + struct.pack("16xQ8x", self.size()))
        if self.chance():
            self.make("cuGraphAddMemAllocNode", graph, None, 0, parameters)
        else:
            parameters = self.add_node(graph, ALLOCATION_NODE, parameters.raw)
        return struct.unpack_from("Q", parameters, 112)[0]

    def add_free(self, graph, address):
        if self.chance():
            self.make("cuGraphAddMemFreeNode", graph, None, 0, address)
        else:
            self.add_node(graph, FREE_NODE, struct.pack("Q", address))

    def instantiate(self, graph, unfreed):
        executable = self.make("cuGraphInstantiateWithFlags", graph, self.choose([0, 1]))  # 1 frees at launch
        self.keep("graph", executable, unfreed, outlives_context=True)
        self.call("cuGraphDestroy", graph)

    def build_graph(self):
        graph = self.make("cuGraphCreate", 0)
        addresses = [self.add_allocation(graph) for _ in range(2)]
        self.add_free(graph, addresses.pop())
        if self.held["graph memory"] and self.chance(0.2):
            self.add_free(graph, self.any_of("graph memory").value)
        self.instantiate(graph, addresses)

    def capture_graph(self):
        graph = c_uint64()
        self.call("cuStreamBeginCapture", self.stream, 0)
        addresses = [self.make("cuMemAllocAsync", self.size(), self.stream) for _ in range(2)]
        if self.held["pool"]:
            addresses.append(
                self.make("cuMemAllocFromPoolAsync", MIB, self.any_of("pool").value, self.stream)
            )
        self.call("cuMemFreeAsync", addresses.pop(0), self.stream)
        self.call("cuStreamEndCapture", self.stream, byref(graph))
        self.instantiate(graph.value, addresses)

    def upload_graph(self):
        self.call("cuGraphUpload", self.any_of("graph").value, self.stream)

    def launch_graph(self):
        graph, _, unfreed = self.any_of("graph")
        if self.call("cuGraphLaunch", graph, self.stream):
            for address in unfreed:
                if all(item.value != address for item in self.held["graph memory"]):
                    self.keep("graph memory", address, outlives_context=True)

    def free_graph_memory(self):
        address, kind = self.take("graph memory").value, c_uint()
        # Another graph may have freed it, and its address may have been used again.
        taken = any(item.value == address for items in self.held.values() for item in items)
        if not taken and driver.cuPointerGetAttribute(byref(kind), 2, c_uint64(address)) == 0:
            self.call(self.choose(["cuMemFreeAsync", "cuMemFree"]), address, self.stream)

    def destroy_graph(self):
        self.call("cuGraphExecDestroy", self.take("graph").value)

    def trim_graph_memory(self):
        self.call("cuDeviceGraphMemTrim", self.device())

    # Code

    def launch(self, function):
        if self.chance():
            self.call("cuLaunchKernel", function, 1, 1, 1, 32, 1, 1, 0, self.stream, None, None)
        else:
            self.call("cuLaunchKernelEx", struct.pack("7I28x", 1, 1, 1, 32, 1, 1, 0), function, None, None)

    def load_module(self):
        name = self.choose([name for name in FUNCTIONS if name.startswith("cuModuleLoad")])
        module = self.make(name, b"image", 0, None, None)
        self.keep("module", module)
        if module:
            self.launch(self.make("cuModuleGetFunction", module, b"kernel"))

    def unload_module(self):
        self.call("cuModuleUnload", self.take("module").value)

    def load_library(self):
        name = self.choose(["cuLibraryLoadData", "cuLibraryLoadFromFile"])
        self.keep("library", self.make(name, b"image", *[0] * 6), outlives_context=True)

    def use_library(self):
        library = self.any_of("library").value
        kernel = self.make("cuLibraryGetKernel", library, self.choose([b"first", b"second"]))
        if self.chance(0.3):
            self.make("cuLibraryGetModule", library)
        elif self.uses_runtime and self.chance():
            self.call("cudaLaunchKernel", kernel, Dim3((1, 1, 1)), Dim3((32, 1, 1)), None, 0, self.stream)
        else:
            self.launch(kernel if self.chance() else self.make("cuKernelGetFunction", kernel))

    def unload_library(self):
        self.call("cuLibraryUnload", self.take("library").value)

    def free_pooled_memory(self):
        """A destroyed pool can no longer be asked what it holds, so none must be left with allocations."""
        for item in self.held.pop("pooled", []):
            self.call("cuMemFree", item.value)


class NothingHeld(Exception):
    """The step needs something that the job does not have at present."""


# Each kind is released about as often as it is taken, so that the devices are seldom full or empty.
STEPS = {
    1: "reset_primary create_context resize_stacks free_wrongly",
    2: """retain_primary destroy_context allocate_managed allocate_rows allocate_host free_host register
        unregister create_flat_array create_array create_mipmap create_pool synchronize trim_pool destroy_pool
        retain_physical import_physical import_from_pool open_handle import_external build_graph capture_graph
        upload_graph trim_graph_memory unload_module load_library unload_library""",
    3: "release_primary allocate_async allocate_from_pool create_physical map unmap close_handle load_module",
    4: "destroy_array destroy_mipmap launch_graph free_graph_memory destroy_graph use_library",
    7: "allocate free free_async release_physical",
}


def mark_end_of_step():
    """Host memory from cuMemCreate needs no context, and the step may have ended the last one."""
    handle = c_uint64()
    assert driver.cuMemCreate(byref(handle), c_uint64(MARKER_BYTES), properties(None), c_uint64(0)) == 0
    assert driver.cuMemRelease(handle) == 0


def nvml_bytes(index):
    nvml, device, count = ctypes.CDLL("libnvidia-ml.so.1"), c_void_p(), c_uint(1)
    entry = (c_uint64 * 3)()
    assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(device)) == 0
    assert nvml.nvmlDeviceGetComputeRunningProcesses_v3(device, byref(count), entry) == 0
    return entry[1]


def main(route, seed, count):
    job, steps = Job(route, int(seed)), []
    held_bytes = ctypes.CDLL("libgpumemtrace_machine.so").gpumemtrace_simulator_held_bytes
    held_bytes.restype = ctypes.c_size_t
    names = [name for weight, names in STEPS.items() for name in names.split() * weight]
    for name in [*job.random.choices(names, k=int(count)), "free_pooled_memory"]:
        job.enter_any_context()
        with contextlib.suppress(NothingHeld):
            getattr(job, name)()
        mark_end_of_step()
        totals = [held_bytes(layer.encode(), device) for layer, device in ACCOUNTS]
        steps.append({"name": name, "calls": job.route.calls, "totals": totals})
        job.route.calls = []
    result = {
        "accounts": ACCOUNTS,
        "marker_bytes": MARKER_BYTES,
        "functions": list(FUNCTIONS),
        "steps": steps,
    }
    print(json.dumps({**result, "nvml": [nvml_bytes(0), nvml_bytes(1)]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
