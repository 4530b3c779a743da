"""What the bare LD_PRELOAD line leaves in the job's own stderr."""

import os

import pytest
from support import LIBRARY, PYTHON, execute, lines_with, on_gpus, summarise, write_job

pytestmark = pytest.mark.gpu

JOB = """
    import torch
    torch.cuda.set_per_process_memory_fraction(2**28 / torch.cuda.get_device_properties(0).total_memory)
    model, kept = torch.nn.Linear(256, 2048).cuda().eval(), []
    while True:
        kept.append(model(torch.randn(1024, 256, device="cuda")).detach())
"""
FINDS_BATCH_SIZE = """
    import torch
    from accelerate.utils import find_executable_batch_size
    torch.cuda.set_per_process_memory_fraction(2**28 / torch.cuda.get_device_properties(0).total_memory)
    model = torch.nn.Linear(256, 2048).cuda()
    optimizer = torch.optim.SGD(model.parameters())

    @find_executable_batch_size(starting_batch_size=10_000)
    def train(batch_size):
        for _ in range(10):
            model(torch.randn(batch_size, 256, device="cuda")).square().mean().backward()
            optimizer.step()

    train()
"""


def log_of(folder, source, status, **variables):
    # The simulator's libraries are there already when it runs `make gpu-check`.
    preload = f"{LIBRARY} {os.environ.get('LD_PRELOAD', '')}".strip()
    command = "env", f"LD_PRELOAD={preload}", *on_gpus(), PYTHON, write_job(folder, source)
    return execute(*command, cwd=folder, env=variables, status=status).stderr.splitlines()


def test_a_job_that_dies_gets_the_verdict(tmp_path):
    lines = log_of(tmp_path, JOB, status=1)
    (trace,) = tmp_path.glob("*.db")
    verdict = next(
        number for number, line in enumerate(lines) if lines_with(line, "LEAK", "GPU 0", "+8.00 MiB", "batch")
    )
    assert any("OutOfMemoryError" in line for line in lines[:verdict])
    assert "  held by    kept[*]" in lines[verdict:]
    assert lines[-1].startswith("gpumemtrace: recorded") and lines[-1].endswith(
        f"gpumemtrace summary {trace.name}"
    )


def test_quiet_adds_nothing(tmp_path):
    lines = log_of(tmp_path, JOB, status=1, GPUMEMTRACE_QUIET="1")
    assert lines[-1].startswith("torch.OutOfMemoryError")
    assert summarise(tmp_path)["findings"][0]["explains_failure"]


def test_failures_that_the_job_survives_are_listed_and_no_alarm(tmp_path):
    (line,) = log_of(tmp_path, FINDS_BATCH_SIZE, status=0)
    assert line.startswith("gpumemtrace: recorded") and "gpumemtrace summary " in line
    summary = summarise(tmp_path)
    assert summary["findings"] == []
    assert len(summary["failures"]) > 1
    assert all(failure["survived"] for failure in summary["failures"])
