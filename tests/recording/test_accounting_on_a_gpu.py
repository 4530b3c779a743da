"""Whole programs: our driver totals must equal CUPTI's. On a GPU, real and simulated figures are printed."""

import importlib.util
import os
import shutil
import sysconfig
from importlib.metadata import version
from pathlib import Path

import pytest
from support import JOBS, MIB, ON_REAL_GPU, PYTHON, Recording, execute, record, tool, write_job

pytestmark = pytest.mark.gpu

ALLOCATORS = ["expandable_segments:False", "expandable_segments:True", "backend:cudaMallocAsync"]
EVERY_LIBRARY = """
    import json, sys
    import torch
    import torch.distributed as distributed

    torch.cuda._sleep(1)  # CUPTI reports mapped memory only once the context has run a kernel.
    distributed.init_process_group(sys.argv[1], store=distributed.HashStore(), rank=0, world_size=1)
    layers = torch.nn.Conv2d(3, 16, 3), torch.nn.Flatten(), torch.nn.Linear(16 * 62 * 62, 256)
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(8):
        loss = torch.fft.rfft(model(torch.randn(32, 3, 64, 64, device="cuda"))).abs().sum()
        loss.backward()
        distributed.all_reduce(loss.detach())
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()
    print(json.dumps(torch.cuda.max_memory_allocated()))
    distributed.destroy_process_group()
"""
CUPY = """
    import cupy
    kept = [cupy.ones(2**22, dtype="float32") * step for step in range(20)]
    cupy.cuda.Device().synchronize()
    print(cupy.get_default_memory_pool().total_bytes())
"""
JAX = """
    import jax
    assert jax.default_backend() == "gpu"
    square = jax.numpy.ones((1024, 1024))
    (square @ square).block_until_ready()
"""


def show(request, title, lines):
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print("", "", title, *lines, sep="\n")


@pytest.fixture(scope="module", autouse=True)
def table(request):
    rows = [("", "", "tensors", "driver", "context", "code", "nvidia-smi", "unexplained (goal: under 2%)")]
    yield rows
    if ON_REAL_GPU:
        lines = ["{:<26}{:<10}{:>9}{:>9}{:>9}{:>9}{:>12}  {}".format(*row) for row in rows]
        show(request, "MiB, at the highest reading", lines)


def add_row(table, name, run):
    (process,), (device,) = run.summary["processes"], run.summary["devices"]
    total = device["sum_at_peak"]
    parts = {part["part"]: part["bytes"] for part in total["parts"]}
    sizes = [(device[layer] or {}).get("peak_bytes") for layer in ("tensor", "driver")]
    sizes += [parts.get("context"), parts.get("modules"), total["process_bytes"]]
    share = f"NVML: {process['nvml']['state']}"
    if total["process_bytes"]:
        share = f"{total['unexplained_bytes'] / total['process_bytes']:.2%}"
    cells = ["-" if size is None else f"{size / MIB:.1f}" for size in sizes]
    table.append((name, "simulated" if process["simulated"] else "real", *cells, share))


def assert_equal_to_cupti(run):
    cupti = run.summary["processes"][0]["cupti"]
    assert cupti["state"] == "recording"
    theirs = sum(row["allocated_bytes"] for row in cupti["totals"] if row["kind"] in ("device", "managed"))
    ours = """
        SELECT total(allocated_bytes) FROM sites WHERE layer = 'driver' AND backing NOT IN ('array', 'graph')
    """
    ((whole,),), ((without_handles,),) = run.query(ours), run.query(f"{ours} AND api != 'cuMemCreate'")
    # NVIDIA's CUPTI makes a record when a handle is mapped, and the simulator's does not.
    assert theirs == (without_handles if run.summary["processes"][0]["simulated"] else whole) > 0


def with_cupti():
    """For a job that does not load CUPTI itself: PyTorch's, or else the toolkit's."""
    folders = [*Path(sysconfig.get_path("platlib")).glob("nvidia/*/lib"), Path("/usr/local/cuda/lib64")]
    found = [path for folder in folders for path in sorted(folder.glob("libcupti.so.*"))]
    return {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {found[0]}"} if found else {}


def needs_hardware(what, is_there):
    if not ON_REAL_GPU or "GPUMEMTRACE_SIM_DEVICES" in os.environ:
        pytest.skip(f"{what} needs NVIDIA's real driver")
    if not is_there:
        pytest.skip(f"this machine has no {what}")


def library_bytes(run, library):
    totals = run.summary["devices"][0]["driver"]["libraries"]
    return sum(row["bytes_at_peak"] for row in totals if row["library"] == library)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_pytorch_with_every_library(tmp_path, table, allocator):
    job = write_job(tmp_path, EVERY_LIBRARY)
    env = {"PYTORCH_CUDA_ALLOC_CONF": allocator, "NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}
    # PyTorch 2.16 aborts when it starts NCCL with this allocator, of which it asks a snapshot.
    backend = "gloo" if "cudaMallocAsync" in allocator and version("torch").startswith("2.16.") else "nccl"
    run = record(tmp_path / "trace", PYTHON, job, backend, env=env)
    add_row(table, allocator, run)
    if ON_REAL_GPU:
        simulated = Recording(tmp_path / "simulated", "", "")
        tool(
            "run", "--simulate", "1x80GiB", "-o", f"{simulated.folder}/", "--", PYTHON, job, backend, env=env
        )
        add_row(table, "", simulated)
    (device,) = run.summary["devices"]
    assert_equal_to_cupti(run)
    assert device["tensor"]["peak_bytes"] == run.printed
    assert (library_bytes(run, "NCCL") > 0) == (backend == "nccl")
    assert (run.summary["findings"], run.summary["failures"]) == ([], [])
    share = 0 if run.summary["processes"][0]["simulated"] else 0.02
    for total in (device["sum_at_peak"], device["sum_at_end"]):
        assert abs(total["unexplained_bytes"]) <= share * total["process_bytes"]


def test_cupy(tmp_path, table):
    needs_hardware("CuPy", importlib.util.find_spec("cupy"))
    run = record(tmp_path / "trace", PYTHON, write_job(tmp_path, CUPY), env=with_cupti())
    add_row(table, "CuPy", run)
    assert_equal_to_cupti(run)
    assert library_bytes(run, "CuPy") == run.printed


def test_jax(tmp_path, table):
    needs_hardware("JAX", importlib.util.find_spec("jax"))
    run = record(tmp_path / "trace", PYTHON, write_job(tmp_path, JAX), env=with_cupti())
    add_row(table, "JAX", run)
    assert_equal_to_cupti(run)
    (device,) = run.summary["devices"]
    (pool,) = [part for part in device["sum_at_peak"]["parts"] if part["pool_bytes"]]
    assert pool["library"] == "XLA"
    assert run.summary["findings"] == []


def test_program_with_the_static_runtime(tmp_path, table):
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    needs_hardware("nvcc", nvcc)
    execute(nvcc, "-g", "-arch=native", JOBS / "nvcc_leak.cu", "-o", tmp_path / "program")
    run = record(tmp_path / "trace", tmp_path / "program", env=with_cupti())
    add_row(table, "nvcc, static runtime", run)
    assert_equal_to_cupti(run)
    (finding,) = run.summary["findings"]
    assert (finding["library"], finding["bytes_per_iteration"]) == ("your code", 3 * MIB)
    assert finding["locations"][0]["source"].endswith("// leaks")


SMALL_STEPS = """
    import statistics, time
    import torch

    model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(32))).cuda()
    optimizer, batch = torch.optim.SGD(model.parameters()), torch.ones(8, 64, device="cuda")
    seconds = []
    for _ in range(300):
        began = time.perf_counter()
        model(batch).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    print(statistics.median(seconds))
"""


def test_time_of_a_step_with_and_without_cupti(tmp_path, request):
    """An attached CUPTI may slow every launch, and this step is all launches. The times are only printed."""
    if not ON_REAL_GPU:
        pytest.skip("the simulator's CUPTI costs nothing, so this is for `make gpu-check`")
    job, times = write_job(tmp_path, SMALL_STEPS), {}
    for attempt in range(3):
        times.setdefault("unrecorded", []).append(float(execute(PYTHON, job).stdout))
        for name, flag in (("recorded without CUPTI", "0"), ("recorded with CUPTI", "1")):
            run = record(tmp_path / f"{attempt}-{flag}", PYTHON, job, env={"GPUMEMTRACE_CUPTI": flag})
            assert (run.summary["processes"][0]["cupti"]["state"] == "recording") == (flag == "1")
            times.setdefault(name, []).append(run.printed)
    rows = [
        f"{name:<26}{min(medians) * 1000:>9.3f} ms{min(medians) / min(times['unrecorded']) - 1:>+9.1%}"
        for name, medians in times.items()
    ]
    show(request, "A step of small kernels: the median of 300, in the best of 3 runs", rows)
