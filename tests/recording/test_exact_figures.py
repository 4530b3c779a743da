"""The trace's figures are PyTorch's own, to the byte."""

import json
import os

import pytest
from support import (
    JOBS,
    LIBRARY,
    MIB,
    ON_REAL_GPU,
    PYTHON,
    execute,
    line_of,
    on_gpus,
    record,
    record_source,
    summarise,
    write_job,
)

TRAINING = """
    import torch
    from figures import print_figures

    model = torch.nn.Sequential(torch.nn.Linear(256, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 8)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(30):
        model(torch.randn(64 + 37 * (step % 7), 256, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    spike = torch.empty(300 * 2**20, dtype=torch.uint8, device="cuda")  # spike
    del spike
    torch.cuda.empty_cache()
    print_figures()
"""


def assert_equal_to_pytorch(device, printed):
    for layer, figures in printed.items():
        assert {name: device[layer][name] for name in figures} == figures, layer


@pytest.mark.gpu
@pytest.mark.parametrize("allocator", ["expandable_segments:False", "expandable_segments:True"])
def test_training(tmp_path, allocator):
    run = record_source(tmp_path, TRAINING, env={"PYTORCH_CUDA_ALLOC_CONF": allocator})
    (device,) = run.summary["devices"]
    assert_equal_to_pytorch(device, run.printed)
    assert run.summary["findings"] == []

    tensor = device["tensor"]
    assert sum(line["bytes"] for line in tensor["lines_at_peak"]) == tensor["peak_bytes"]
    assert sum(line["bytes"] for line in tensor["lines_at_end"]) == tensor["final_bytes"]
    largest = tensor["lines_at_peak"][0]
    assert (largest["location"]["line"], largest["bytes"]) == (
        line_of(tmp_path / "job.py", "spike"),
        300 * MIB,
    )
    # A segment is one allocation, whether it was seen in the runtime, in the driver or in both.
    assert run.query("SELECT sum(live_bytes) FROM sites WHERE in_cache AND layer = 'driver'") == [
        (run.printed["reserved"]["final_bytes"],)
    ]


@pytest.mark.gpu
def test_pretrained_model_through_accelerate(tmp_path):
    job = JOBS / "flan_t5.py"
    run = record(tmp_path, PYTHON, job, *(["--from-config"] if ON_REAL_GPU else []))
    (device,) = run.summary["devices"]
    assert run.printed["tensor"]["allocations"] > 10_000
    assert_equal_to_pytorch(device, run.printed)
    assert run.summary["findings"] == []
    held = [line["location"]["line"] for line in device["tensor"]["lines_at_end"]]
    assert held[:2] == [line_of(job, "state"), line_of(job, "weights")]


@pytest.mark.gpu
def test_bare_preload_line(tmp_path):
    write_job(tmp_path, TRAINING, "train.py")
    environment = {
        "LD_LIBRARY_PATH": f"{LIBRARY.parent}:{os.environ.get('LD_LIBRARY_PATH', '/lib')}",
        "PYTHONPATH": str(JOBS),
    }
    # The shell's own LD_PRELOAD is the simulator's libraries, or nothing.
    line = 'LD_PRELOAD="libgpumemtrace.so $LD_PRELOAD" "$0" train.py'
    job = execute(*on_gpus(), "sh", "-c", line, PYTHON, cwd=tmp_path, env=environment)

    (trace,) = tmp_path.glob("gpumemtrace.*")
    summary = summarise(trace)
    (process,) = summary["processes"]
    assert trace.name == f"gpumemtrace.{process['pid']}.db"
    assert job.stderr.endswith(f"Next: gpumemtrace summary {trace.name}\n")
    assert (process["ended"], process["dropped_events"], process["notes"]) == ("exit", 0, [])
    assert_equal_to_pytorch(summary["devices"][0], json.loads(job.stdout))


@pytest.mark.gpu
def test_allocator_that_reports_no_tensors(tmp_path):
    source = TRAINING.replace("    print_figures()", "")
    run = record_source(tmp_path, source, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
    (device,) = run.summary["devices"]
    assert device["tensor"] is None
    assert "reported no tensors" in run.summary["processes"][0]["notes"][0]
    largest = device["driver"]["lines_at_peak"][0]
    assert (largest["location"]["line"], largest["bytes"]) == (
        line_of(tmp_path / "job.py", "spike"),
        300 * MIB,
    )


def test_segments_are_known_when_the_runtime_is_reached_past_us(tmp_path):
    line = f'LD_PRELOAD="$LD_PRELOAD {LIBRARY}" "$0" "$1"'
    job = write_job(tmp_path, TRAINING)
    result = execute(*on_gpus(), "sh", "-c", line, PYTHON, job, cwd=tmp_path, env={"PYTHONPATH": str(JOBS)})
    assert_equal_to_pytorch(summarise(tmp_path)["devices"][0], json.loads(result.stdout))


def test_devices_and_threads_are_kept_apart(tmp_path):
    source = """
        import threading
        import torch
        from figures import print_figures

        def work(device):
            for step in range(20_000):
                torch.empty(128 * (1 + step % 50) * (device + 1), device=f"cuda:{device}")

        threads = [threading.Thread(target=work, args=(number % 3,)) for number in range(6)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        [print_figures(device) for device in range(3)]
    """
    run = record_source(tmp_path, source, gpus="3x8GiB")
    assert run.summary["processes"][0]["simulated"]
    assert [device["capacity_bytes"] for device in run.summary["devices"]] == [8 * 2**30] * 3
    for device, printed in zip(run.summary["devices"], run.stdout.splitlines()):
        assert device["tensor"]["allocations"] == 40_000
        assert_equal_to_pytorch(device, json.loads(printed))
    assert run.trace.stat().st_size < 400_000


@pytest.mark.gpu
def test_a_new_workspace_at_the_old_address_is_a_workspace(tmp_path):
    source = """
        import torch

        model, batch = torch.nn.Linear(64, 64, bias=False).cuda(), torch.ones(64, 64, device="cuda")
        model(batch)
        with_workspace = torch.cuda.memory_allocated()
        torch._C._cuda_clearCublasWorkspaces()
        print(with_workspace - torch.cuda.memory_allocated())
        model(batch)
        peak = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    """
    # Without this, PyTorch 2.16 frees the workspace after each product.
    run = record_source(tmp_path, source, env={"TORCH_CUBLAS_WORKSPACE_CACHE": "1"})
    assert run.summary["devices"][0]["kinds_at_peak"]["workspace"] == int(run.stdout) > 0


def test_the_workspace_of_a_product_with_a_bias_is_a_workspace(tmp_path):
    """Such a product goes to cuBLASLt."""
    source = """
        import torch

        model, batch = torch.nn.Linear(64, 64).cuda(), torch.ones(64, 64, device="cuda")
        before = torch.cuda.memory_allocated()
        output = model(batch)
        print(torch.cuda.max_memory_allocated() - before - output.nbytes)
    """
    run = record_source(tmp_path, source)
    assert run.summary["devices"][0]["kinds_at_peak"]["workspace"] == run.printed > 0


def test_a_workspace_that_lasts_one_call_does_not_hide_a_leak_on_its_line(tmp_path):
    source = """
        import torch

        model, batch = torch.nn.Linear(512, 512, bias=False).cuda(), torch.ones(512, 512, device="cuda")
        outputs = []
        with torch.no_grad():
            for _ in range(40):
                outputs.append(model(batch))
                torch._C._cuda_clearCublasWorkspaces()  # as later versions of PyTorch do by themselves
    """
    (finding,) = record_source(tmp_path, source).summary["findings"]
    assert (finding["verdict"], finding["bytes_per_iteration"], finding["bytes"]) == ("leak", MIB, 40 * MIB)
