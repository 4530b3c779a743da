"""What nvidia-smi shows is one sum, whose parts are measured and whose remainder is shown."""

import pytest
from support import MIB, execute, line_of, lines_with, record_source, tool

CONTEXT = 530 * MIB
START = """
    import ctypes, os, time
    import driver
    from driver import MIB, cuda
    from ctypes import byref, c_size_t, c_uint64, c_void_p
"""


def parts_of(total, where="parts"):
    return {part["library"] or part["part"]: part["bytes"] for part in total[where]}


def test_every_part_and_the_remainder(tmp_path):
    source = f"""{START}
    driver.start()
    module, function, address = c_void_p(), c_void_p(), c_uint64()
    assert cuda.cuModuleLoadData(byref(module), b"code") == 0
    assert cuda.cuModuleGetFunction(byref(function), module, b"kernel") == 0
    for _ in range(3):
        assert cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0
    driver.allocate(3 * MIB)
    assert cuda.cuMemAllocManaged(byref(address), c_size_t(100 * MIB), 1) == 0
    assert cuda.cuMemAllocAsync(byref(address), c_size_t(10 * MIB), None) == 0
    assert cuda.cuCtxSynchronize() == 0
    driver.free(driver.allocate(64 * MIB))
    assert cuda.cuModuleUnload(module) == 0
    """
    costs = {"CONTEXT": 300, "MODULE": 6, "KERNEL": 8, "HIDDEN": 14}
    run = record_source(
        tmp_path, source, env={f"GPUMEMTRACE_SIM_{k}": str(v * MIB) for k, v in costs.items()}
    )
    (device,) = run.summary["devices"]
    peak, end = device["sum_at_peak"], device["sum_at_end"]
    assert parts_of(peak) == {
        "your code": 77 * MIB,
        "pool-idle": 22 * MIB,
        "rounding": MIB,
        "context": 300 * MIB,
        "modules": 14 * MIB,
    }
    assert parts_of(peak, "outside") == {"managed": 100 * MIB}
    assert (peak["unexplained_bytes"], peak["process_bytes"]) == (14 * MIB, 428 * MIB)
    assert device["process"]["peak_bytes"] == 428 * MIB
    assert parts_of(end).get("modules", 0) <= 8 * MIB
    assert sum(parts_of(end).values()) + 14 * MIB == end["process_bytes"] == device["process"]["final_bytes"]
    rows = [" ".join(line.split()) for line in run.summary_text.splitlines()]
    assert "unexplained 14.0 MiB 14.0 MiB" in rows
    assert "CUDA's context 300 MiB 300 MiB" in rows


NEIGHBOUR = f"""{START}
    def start_neighbour(size, device=0):
        done, ready = os.pipe(), os.pipe()
        pid = os.fork()
        if not pid:
            os.close(done[1])
            os.environ["GPUMEMTRACE_OUTPUT"] += "../neighbour/"
            del os.environ["GPUMEMTRACE_MANIFEST"]
            driver.start(device)
            driver.allocate(size)
            os.write(ready[1], b"!")
            os.read(done[0], 1)
            os._exit(0)
        os.read(ready[0], 1)
        print(pid)
"""


def test_cards_are_matched_by_uuid(tmp_path):
    source = f"""{NEIGHBOUR}
    start_neighbour(200 * MIB, device=1)
    for device, mib in enumerate((10, 20)):
        driver.start(device)
        driver.allocate(mib * MIB)
    """
    run = record_source(tmp_path, source, gpus="3x4GiB", env={"CUDA_VISIBLE_DEVICES": "2,0"})
    first, second = (device["sum_at_end"] for device in run.summary["devices"])
    assert (first["process_bytes"], first["other_processes"]) == (CONTEXT + 10 * MIB, [])
    assert second["process_bytes"] == CONTEXT + 20 * MIB
    assert second["other_processes"] == [{"pid": run.printed, "bytes": CONTEXT + 200 * MIB, "rank": None}]


@pytest.mark.parametrize(
    ("pids", "state"), [("host", "reading"), ("hidden", "containers"), ("unavailable", "WSL")]
)
def test_when_pids_do_not_match(tmp_path, pids, state):
    source = f"""{NEIGHBOUR}
    start_neighbour(200 * MIB)
    driver.start()
    driver.allocate(10 * MIB)
    """
    run = record_source(tmp_path, source, env={"GPUMEMTRACE_SIM_PIDS": pids})
    (process,), (device,) = run.summary["processes"], run.summary["devices"]
    total = device["sum_at_end"]
    assert state in process["nvml"]["state"]
    assert parts_of(total) == {"your code": 10 * MIB, "context": CONTEXT}
    assert total["other_bytes"] == CONTEXT + 200 * MIB
    if pids == "host":
        assert (total["process_bytes"], total["unexplained_bytes"]) == (CONTEXT + 10 * MIB, 0)
        assert process["nvml"]["pid"] != process["pid"]
    else:
        assert (device["process"], total["process_bytes"], total["unexplained_bytes"]) == (None, None, None)
        assert "not known" in run.summary_text


def test_entries_of_32_bytes(tmp_path):
    source = f"""{NEIGHBOUR}
    start_neighbour(200 * MIB)
    start_neighbour(300 * MIB)
    driver.start()
    driver.allocate(10 * MIB)
    """
    run = record_source(tmp_path, source, env={"GPUMEMTRACE_SIM_NVML_ENTRY": "32"})
    total = run.summary["devices"][0]["sum_at_end"]
    assert total["process_bytes"] == CONTEXT + 10 * MIB
    others = {other["pid"]: other["bytes"] - CONTEXT for other in total["other_processes"]}
    assert others == dict(zip(map(int, run.stdout.split()), (200 * MIB, 300 * MIB)))


@pytest.mark.parametrize("function", ["nvmlInit", "nvmlDeviceGetComputeRunningProcesses"])
def test_nvml_answers_only_after_the_first_context_in_a_container(tmp_path, function):
    source = f"""{NEIGHBOUR}
    from waiting import stall, trace_has, wait_until
    start_neighbour(200 * MIB)
    stalled = stall("{function}")
    driver.start()
    driver.allocate(10 * MIB)
    wait_until(lambda: stalled.stat().st_size)
    stalled.unlink()
    wait_until(lambda: trace_has("SELECT 1 FROM readings"))
    driver.allocate(20 * MIB)
    """
    env = {"GPUMEMTRACE_SIM_PIDS": "host", "GPUMEMTRACE_SIM_STALLS": str(tmp_path)}
    total = record_source(tmp_path, source, env=env).summary["devices"][0]["sum_at_end"]
    assert total["process_bytes"] == CONTEXT + 30 * MIB
    assert [other["bytes"] for other in total["other_processes"]] == [CONTEXT + 200 * MIB]
    assert (total["unexplained_bytes"], total["unmeasured_loads"]) == (CONTEXT, 1)


def test_green_contexts_keep_their_memory_in_the_primary_one(tmp_path):
    source = f"""{START}
    from driver import make
    def enter_green_context(device):
        green = make(cuda.cuGreenCtxCreate, make(cuda.cuDevResourceGenerateDesc, None, 0), device, 1)
        assert cuda.cuCtxSetCurrent(make(cuda.cuCtxFromGreenCtx, green)) == 0
        driver.allocate(10 * MIB)
        return green
    assert cuda.cuInit(0) == 0
    for device, kept in enumerate((1, 0)):
        for green in [enter_green_context(device), enter_green_context(device)][kept:]:
            assert cuda.cuGreenCtxDestroy(green) == 0
    """
    run = record_source(tmp_path, source, gpus="2x2GiB", env={"GPUMEMTRACE_SIM_GREEN_CONTEXT": str(6 * MIB)})
    first, second = run.summary["devices"]
    assert parts_of(first["sum_at_peak"]) == {"your code": 20 * MIB, "context": CONTEXT + 12 * MIB}
    assert parts_of(first["sum_at_end"]) == {"your code": 20 * MIB, "context": CONTEXT + 6 * MIB}
    assert (first["sum_at_end"]["unexplained_bytes"], first["sum_at_end"]["unmeasured_loads"]) == (0, 0)
    assert (second["driver"]["peak_bytes"], second["driver"]["final_bytes"]) == (20 * MIB, 0)
    assert parts_of(second["sum_at_end"]) == {}


def test_streams_are_part_of_the_context(tmp_path):
    source = f"""{START}
    driver.start()
    streams = [driver.make(cuda.cuStreamCreate, 1) for _ in range(5)]
    assert cuda.cuStreamDestroy_v2(streams.pop()) == 0
    """
    run = record_source(tmp_path, source, env={"GPUMEMTRACE_SIM_STREAM": str(2 * MIB)})
    (device,) = run.summary["devices"]
    assert parts_of(device["sum_at_end"]) == {"context": CONTEXT + 8 * MIB}
    assert device["sum_at_end"]["unexplained_bytes"] == 0


def test_memory_in_a_locality_domain_is_its_devices(tmp_path):
    source = f"""{START}
    import struct
    from driver import make
    driver.start(1)
    location = struct.pack("i2B2x", 6, 1, 1)  # the second domain of the second device
    properties = struct.pack("2i8s72x", 1, 0, location)
    make(cuda.cuMemCreate, 64 * MIB, properties, 0)
    make(cuda.cuMemAllocFromPoolAsync, 32 * MIB, make(cuda.cuMemPoolCreate, properties), None)
    graph, node = make(cuda.cuGraphCreate, 0), properties + struct.pack("4Q", 0, 0, 16 * MIB, 0)
    make(cuda.cuGraphAddMemAllocNode, graph, None, 0, ctypes.create_string_buffer(node))
    assert cuda.cuGraphLaunch(make(cuda.cuGraphInstantiateWithFlags, graph, 0), None) == 0
    """
    run = record_source(tmp_path, source, gpus="2x2GiB")
    (process,), (device,) = run.summary["processes"], run.summary["devices"]
    assert parts_of(device["sum_at_end"]) == {"your code": 96 * MIB, "graphs": 16 * MIB, "context": CONTEXT}
    assert (device["sum_at_end"]["unexplained_bytes"], process["pinned"]) == (0, None)


def test_without_nvml_the_context_is_not_guessed(tmp_path):
    (tmp_path / "libnvidia-ml.so.1").write_text("no library")
    source = f"""{START}
    import sys
    if "again" not in sys.argv:
        kept = [path for path in os.environ["LD_PRELOAD"].split(":") if "nvidia-ml" not in path]
        os.environ["LD_PRELOAD"] = ":".join(kept)
        os.environ["LD_LIBRARY_PATH"] = os.path.dirname(sys.argv[0]) + ":" + os.environ["LD_LIBRARY_PATH"]
        os.execv(sys.executable, [sys.executable, sys.argv[0], "again"])
    driver.start()
    driver.allocate(10 * MIB)
    """
    run = record_source(tmp_path, source)
    total = run.summary["devices"][0]["sum_at_end"]
    assert "libnvidia-ml" in run.summary["processes"][0]["nvml"]["state"]
    assert (parts_of(total), total["process_bytes"]) == ({"your code": 10 * MIB}, None)


def test_a_pool_taken_at_start_up_is_shown_as_one(tmp_path):
    source = f"""{START}
    driver.start()
    driver.allocate(3072 * MIB)
    for _ in range(20):
        driver.free(driver.allocate(MIB))
    """
    run = record_source(tmp_path, source, gpus="1x4GiB")
    assert run.summary["devices"][0]["sum_at_end"]["parts"][0]["pool_bytes"] == 3072 * MIB
    assert lines_with(run.summary_text, "3.00 GiB", " pool")
    assert run.summary["findings"] == []


def test_other_threads_do_not_spoil_a_measurement(tmp_path):
    source = f"""{START}
    import threading
    def churn():
        driver.start()
        while not done.is_set():
            driver.free(driver.allocate(64 * MIB))
            time.sleep(0.0002)
    driver.start()
    done = threading.Event()
    thread = threading.Thread(target=churn)
    thread.start()
    for _ in range(50):
        assert cuda.cuModuleLoadData(byref(c_void_p()), b"code") == 0
    done.set()
    thread.join()
    """
    (device,) = record_source(tmp_path, source).summary["devices"]
    total = device["sum_at_end"]
    assert total["unexplained_bytes"] == total["unmeasured_loads"] * 2 * MIB
    assert parts_of(total)["modules"] + total["unexplained_bytes"] == 100 * MIB


def test_libraries_a_cache_pool_and_unmapped_tensors(tmp_path):
    source = """
        import ctypes
        import torch
        import torch.distributed as distributed
        from driver import cuda

        # One line has both calls, since PyTorch's versions differ in which makes the communicator.
        group, data = dict(store=distributed.HashStore(), rank=0, world_size=1), torch.ones(8, device="cuda")
        distributed.init_process_group("nccl", **group); distributed.all_reduce(data)  # reduces
        torch.fft.rfft(torch.ones(2**20, device="cuda"))
        cache = [torch.empty(100 * 2**20, dtype=torch.uint8, device="cuda") for _ in range(24)]  # pool
        square = torch.ones(64, 64, device="cuda")
        torch.nn.functional.conv2d(square[None, None], square[None, None, :3, :3])
        for _ in range(100):
            square @ square
        # As a server that goes to sleep: the tensor stays, and its memory goes.
        assert cuda.cuMemFree_v2(ctypes.c_uint64(cache[0].data_ptr())) == 0
    """
    run = record_source(tmp_path, source, gpus="1x3500MiB")
    (device,) = run.summary["devices"]
    peak, end = device["sum_at_peak"], device["sum_at_end"]
    assert (peak["unexplained_bytes"], end["unexplained_bytes"]) == (0, 0)
    assert {name: parts_of(peak)[name] // MIB for name in ("NCCL", "cuBLAS", "cuDNN")} == {
        "NCCL": 388,
        "cuBLAS": 64,
        "cuDNN": 8,
    }
    assert parts_of(peak)["cuFFT"] > 0
    assert parts_of(peak)["tensors"] + parts_of(peak)["cache"] == device["reserved"]["peak_bytes"]
    places = {part["library"] or part["part"]: part for part in peak["parts"]}
    assert places["NCCL"]["location"]["line"] == line_of(tmp_path / "job.py", "reduces")
    assert places["tensors"]["location"]["line"] == line_of(tmp_path / "job.py", "pool")
    assert places["tensors"]["pool_bytes"] == 2400 * MIB
    assert parts_of(end, "outside") == {"unmapped": 100 * MIB}
    assert parts_of(end)["tensors"] == device["tensor"]["final_bytes"] - 100 * MIB
    assert run.summary["findings"] == []
    assert tool("diff", run.folder, run.folder).returncode == 0


def build_library(folder, source):
    (folder / "library.c").write_text(source)
    execute(
        "cc", "-shared", "-fPIC", "-Wl,-z,relro,-z,now", folder / "library.c", "-o", folder / "library.so"
    )
    return f"import ctypes; ctypes.CDLL('{folder}/library.so')"


def test_a_library_that_loads_cuda_into_variables_in_its_constructor(tmp_path):
    source = """
        #include <dlfcn.h>
        int (*cuInit)(int), (*cuDevicePrimaryCtxRetain)(void**, int), (*cuCtxSetCurrent)(void*);
        int (*cuMemAlloc_v2)(void**, long);
        #define LOAD(name) (name = dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))
        __attribute__((constructor)) static void start(void) {
          void *context, *block;
          LOAD(cuInit), LOAD(cuDevicePrimaryCtxRetain), LOAD(cuCtxSetCurrent), LOAD(cuMemAlloc_v2);
          cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
          cuMemAlloc_v2(&block, 4 << 20);
        }
    """
    total = record_source(tmp_path, build_library(tmp_path, source)).summary["devices"][0]["sum_at_end"]
    assert parts_of(total) == {"your code": 4 * MIB, "context": CONTEXT}


def test_without_time_code_is_unexplained_and_each_kernel_counts_once(tmp_path):
    source = f"""{START}
    driver.start()
    module, function, other = c_void_p(), c_void_p(), c_void_p()
    assert cuda.cuModuleLoadData(byref(module), b"code") == 0
    assert cuda.cuModuleGetFunction(byref(function), module, b"kernel") == 0
    for _ in range(50):
        assert cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0
        assert cuda.cuLibraryLoadData(byref(other), b"code", None, None, 0, None, None, 0) == 0
        assert cuda.cuLibraryUnload(other) == 0
    """
    run = record_source(tmp_path, source, env={"GPUMEMTRACE_NVML_SECONDS": "0"})
    total = run.summary["devices"][0]["sum_at_end"]
    assert (parts_of(total), total["unexplained_bytes"]) == ({"context": CONTEXT}, 2 * MIB)
    assert 0 < total["unmeasured_loads"] <= 3 + 50
    assert lines_with(run.summary_text, total["unmeasured_loads"], " measured")


@pytest.mark.parametrize(("value", "is_refused"), [(" 2.5 ", False), ("2s", True), ("-1", True)])
def test_the_time_for_nvml_as_typed(tmp_path, value, is_refused):
    run = record_source(tmp_path, "import driver; driver.start()", env={"GPUMEMTRACE_NVML_SECONDS": value})
    assert ("GPUMEMTRACE_NVML_SECONDS" in run.stderr) == is_refused
    assert parts_of(run.summary["devices"][0]["sum_at_end"]) == {"context": CONTEXT}
