"""The driver's refusals: failures that PyTorch never reports, crowded cards, and retries."""

import importlib.util
from pathlib import Path

import pytest
from support import MIB, PREFIX, execute, line_of, lines_with, record, record_source, summarise, write_job

FILL_THE_CACHE = """
    import torch
    import torch.distributed as distributed

    square = torch.ones(64, 64, device="cuda")
    torch.empty(torch.cuda.mem_get_info()[0] // 2**21 * 2**21 - 2**22, dtype=torch.uint8, device="cuda")
    group = dict(store=distributed.HashStore(), rank=0, world_size=1)
"""
# PyTorch's versions differ in which of the two calls makes the communicator.
REDUCE = "distributed.init_process_group('nccl', **group); distributed.all_reduce(square)"


@pytest.mark.parametrize(("library", "call"), [("NCCL", REDUCE), ("cuBLAS", "square @ square")])
def test_starved(tmp_path, library, call):
    run = record_source(tmp_path, f"{FILL_THE_CACHE}\n    {call}  # refused", gpus="1x2GiB", status=1)
    (failure,), finding = run.summary["failures"], run.summary["findings"][0]
    assert (failure["library"], failure["layer"], failure["survived"]) == (library, "driver", False)
    assert (finding["verdict"], finding["layer"], finding["library"]) == ("starved", "driver", library)
    assert finding["locations"][0]["line"] == line_of(tmp_path / "job.py", "refused")
    assert (
        finding["figures"]["idle_bytes"]
        == failure["reserved_bytes"] - failure["allocated_bytes"]
        > 1400 * MIB
    )
    assert finding["figures"]["requested_bytes"] == failure["requested_bytes"] >= 2 * MIB
    # PyTorch 2.16 empties its cache for cuBLAS, but by then the workspace lies in the cached segment.
    is_pinned = library == "cuBLAS" and failure["allocated_bytes"] > MIB
    assert ("expandable_segments" if is_pinned else "empty_cache") in finding["advice"]
    assert failure["sum"]["unexplained_bytes"] == 0


def test_starved_in_a_call_that_names_no_size(tmp_path):
    source = """
        import json, os
        import torch

        CALLS = {
            "cuLaunchKernel": lambda: small.add_(1),  # cuLaunchKernel
            "cuStreamCreateWithPriority": lambda: torch.cuda.Stream(),  # cuStreamCreateWithPriority
            "cuEventCreate": lambda: torch.cuda.Event().record(),  # cuEventCreate
            "cuEventSynchronize": lambda: event.synchronize(),  # cuEventSynchronize
            "cuCtxSynchronize": lambda: torch.cuda.synchronize(),  # cuCtxSynchronize
            "a CUDA call": lambda: small.cpu(),  # a CUDA call
        }
        class RefusedAgainAtExit:
            def __del__(self, synchronize=torch._C._cuda_synchronize):
                synchronize()

        pids = {}
        for name, call in CALLS.items():
            pids[name] = os.fork()
            if not pids[name]:
                small, event = torch.ones(8, device="cuda"), torch.cuda.Event()
                event.record()
                last = RefusedAgainAtExit()
                for _ in range(3):
                    small.add_(1)
                torch.empty(torch.cuda.mem_get_info()[0] - 2**23, dtype=torch.uint8, device="cuda")
                call()
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 1
        print(json.dumps(pids))
    """
    run = record_source(tmp_path, source, gpus="1x2GiB", env={"GPUMEMTRACE_SIM_HEADROOM": str(16 * MIB)})
    assert run.stderr.count("in __del__\n") == len(run.printed)
    for name, pid in run.printed.items():
        summary = summarise(*run.folder.glob(f"*.{pid}.db"))
        (failure,), (finding,) = summary["failures"], summary["findings"]
        assert (failure["api"], failure["requested_bytes"], finding["verdict"]) == (name, None, "starved")
        assert finding["locations"][0]["line"] == line_of(tmp_path / "job.py", name)
        assert finding["figures"]["idle_bytes"] > 1400 * MIB
        assert summary["processes"][0]["refusals"] == []


# What PyTorch 2.16 throws under throw_on_cudamalloc_oom:True, with no report and no call to the driver.
REJECTION = """
    #include <c10/util/Exception.h>
    extern "C" void reject() {
      c10::OutOfMemoryError({"malloc", "CUDACachingAllocator.cpp", 1},
                            "CUDA out of memory. Allocation was preemptively rejected because it would "
                            "exceed per_process_memory_fraction limit. Requested size: 1.25 GiB");
    }
"""


def test_a_request_that_pytorch_rejects_beforehand(tmp_path):
    torch, library = Path(importlib.util.find_spec("torch").origin).parent, tmp_path / "reject.so"
    flags = ["-std=c++17", "-shared", "-fPIC", f"-I{torch}/include", torch / "lib/libc10.so"]
    execute("c++", write_job(tmp_path, REJECTION, "reject.cpp"), *flags, "-o", library)
    source = f"""
        import ctypes, torch
        torch.empty(2**30, dtype=torch.uint8, device="cuda")
        ctypes.CDLL("{library}").reject()  # rejected
        raise torch.OutOfMemoryError
    """
    run = record_source(tmp_path, source, gpus="1x2GiB", status=1)
    (failure,), finding = run.summary["failures"], run.summary["findings"][0]
    sizes = [failure[f"{name}_bytes"] // MIB for name in ("requested", "reserved", "shortfall")]
    assert sizes == [1280, 1024, 1280 + 1024 + 530 - 2048]
    assert failure["location"]["line"] == line_of(tmp_path / "job.py", "rejected")
    assert (finding["verdict"], finding["explains_failure"]) == ("fragmentation", True)
    assert "throw_on_cudamalloc_oom" in finding["evidence"][0]
    assert "empty_cache" in finding["advice"]


def test_pytorchs_retries_are_counted_for_each_step(tmp_path):
    source = """
        import json, torch
        weight = torch.ones(8, device="cuda", requires_grad=True)
        optimizer = torch.optim.SGD([weight])
        for step in range(10):
            torch.empty((800 + 4 * step) * 2**20, dtype=torch.uint8, device="cuda")  # retries
            weight.sum().backward()
            optimizer.step()
        try:
            torch.empty(2**40, device="cuda")
        except torch.OutOfMemoryError:
            print(torch.cuda.memory_stats()["num_alloc_retries"] - 1)
    """
    run = record_source(tmp_path, source, gpus="1x2GiB")
    (refusal,) = run.summary["processes"][0]["refusals"]
    assert refusal["count"] == refusal["steps_with_any"] == run.printed == 9
    assert (refusal["per_step"], refusal["most_in_a_step"]) == (0.9, 1)
    assert refusal["location"]["line"] == line_of(tmp_path / "job.py", "retries")
    assert lines_with(run.stderr, " 0.9 ", "10 steps")


NATIVE = """
    import ctypes, os, sys
    import driver
    from driver import MIB, cuda

    def is_given(mib):
        return cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(mib * MIB)) == 0
"""


def test_backing_off_is_no_failure(tmp_path):
    source = f"""{NATIVE}
    driver.start()
    next(mib for mib in (8192, 4096, 2048, 1024) if is_given(mib))
    sys.exit(1)
    """
    run = record_source(tmp_path, source, gpus="1x2GiB", status=1)
    assert (run.summary["failures"], run.summary["findings"]) == ([], [])
    (refusal,) = run.summary["processes"][0]["refusals"]
    assert (refusal["count"], refusal["largest_bytes"], refusal["per_step"]) == (3, 8192 * MIB, None)


@pytest.mark.parametrize(("mib", "verdict"), [(32, "leak"), (4096, "does-not-fit")])
def test_a_program_that_aborts_at_a_refusal(tmp_path, mib, verdict):
    source = f"""{NATIVE}
    driver.start()
    while is_given({mib}):
        pass
    os.abort()
    """
    run = record_source(tmp_path, source, gpus="1x2GiB", status=-6)
    (failure,), (finding,) = run.summary["failures"], run.summary["findings"]
    assert (finding["verdict"], finding["layer"], finding["explains_failure"]) == (verdict, "driver", True)
    free = 2048 * MIB - failure["sum"]["process_bytes"]
    assert (failure["requested_bytes"], failure["shortfall_bytes"]) == (mib * MIB, mib * MIB - free)


BESIDE_A_NEIGHBOUR = """
    import os, subprocess, sys
    hog = "import driver; driver.start(); driver.allocate({mib} * 2**20); print(flush=True); input()"
    unrecorded = os.environ["LD_PRELOAD"].split(":", 1)[1]
    neighbour = subprocess.Popen(
        [sys.executable, "-c", hog],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={{**os.environ, "LD_PRELOAD": unrecorded}},
    )
    neighbour.stdout.readline()
    print(neighbour.pid, flush=True)
"""


@pytest.mark.parametrize(
    ("work", "verdict"),
    [
        ("torch.empty(2**29, device='cuda')", "crowded-out"),
        ("torch.empty(2**32, device='cuda')", "does-not-fit"),
        (
            "torch.cuda.set_per_process_memory_fraction(0.01); torch.empty(2**25, device='cuda')",
            "does-not-fit",
        ),
    ],
)
def test_crowded_out(tmp_path, work, verdict):
    source = BESIDE_A_NEIGHBOUR.format(mib=2000) + f"    import torch; {work}"
    run = record_source(tmp_path, source, gpus="1x4GiB", status=1)
    (finding,) = run.summary["findings"]
    assert finding["verdict"] == verdict
    if verdict == "crowded-out":
        assert finding["other_processes"] == [{"pid": run.printed, "bytes": 2530 * MIB}]
        assert f"pid {run.printed} held 2.47 GiB" in run.stderr


@pytest.mark.parametrize("pids", ["own", "hidden"])
def test_no_room_for_a_context(tmp_path, pids):
    source = BESIDE_A_NEIGHBOUR.format(mib=3400) + "    import driver; driver.start()"
    run = record_source(tmp_path, source, gpus="1x4GiB", status=1, env={"GPUMEMTRACE_SIM_PIDS": pids})
    (failure,), (finding,) = run.summary["failures"], run.summary["findings"]
    assert (failure["api"], failure["requested_bytes"]) == ("cuDevicePrimaryCtxRetain", None)
    assert (finding["verdict"], finding["bytes"]) == ("crowded-out", 3930 * MIB)
    assert ("containers" in finding["evidence"][0]) == (pids == "hidden")
    assert lines_with(run.stderr, "refused", "your code", "CUDA context")


@pytest.mark.parametrize(
    ("before", "mib", "verdict"),
    [("", 4000, "does-not-fit"), ("kept = torch.empty(2**20, device='cuda')", 500, "starved")],
)
def test_emptying_the_cache_is_advised_only_if_it_helps(tmp_path, before, mib, verdict):
    source = f"""{NATIVE}
    import torch
    torch.empty(1400 * 2**20, dtype=torch.uint8, device="cuda")
    {before}
    sys.exit(not is_given({mib}))
    """
    (finding,) = record_source(tmp_path, source, gpus="1x2GiB", status=1).summary["findings"]
    assert finding["verdict"] == verdict
    assert not any("empty_cache" in remedy["text"] for remedy in finding["remedies"])


def test_pytorch_without_its_cache_fails_too(tmp_path):
    source = "import torch; torch.empty(2**30, device='cuda')"
    run = record_source(
        tmp_path, source, gpus="1x2GiB", status=1, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    )
    assert [failure["requested_bytes"] for failure in run.summary["failures"]] == [4096 * MIB]


def test_other_work_is_no_recovery(tmp_path):
    (tmp_path / "job.cpp").write_text("""
        #include <thread>
        extern "C" int cudaMalloc(void**, size_t);
        int main() {
          void* block;
          cudaMalloc(&block, 1);
          const bool has_failed = cudaMalloc(&block, 1UL << 40);
          cudaMalloc(&block, 4);
          std::thread([&] { for (int step = 0; step < 50; ++step) cudaMalloc(&block, 4); }).join();
          return has_failed;
        }
    """)
    runtime = PREFIX / "lib/gpumemtrace/simulator/preload/libcudart.so.13"
    execute("c++", tmp_path / "job.cpp", runtime, "-Wl,--allow-shlib-undefined", "-o", tmp_path / "job")
    (failure,) = record(tmp_path / "trace", tmp_path / "job", status=1).summary["failures"]
    assert (failure["requested_bytes"], failure["survived"]) == (2**40, False)
