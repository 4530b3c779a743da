"""Real PyTorch on the stand-ins. Loading it takes seconds, so each test covers a lot."""

from __future__ import annotations

import json
import os

import cuda_bindings as api
import pytest
from on_simulator import CONTEXT_COST, GIB, HERE, MIB, on_simulator, simulate
from support import PYTHON


@pytest.mark.parametrize(
    ("configuration", "reserved"),
    [
        ("backend:native", 90 * MIB),
        ("expandable_segments:True", 100 * MIB),
        ("backend:cudaMallocAsync", 96 * MIB),
    ],
)
@on_simulator("3x2GiB")
def test_each_allocator_takes_memory_runs_out_and_gives_it_back(configuration: str, reserved: int) -> None:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = configuration
    import torch

    assert torch.cuda.device_count() == 3
    assert torch.cuda.get_device_name(2).startswith("Simulated")
    assert torch.cuda.get_device_properties(2).total_memory == 2 * GIB
    torch.cuda.set_device(2)

    block = torch.empty(90 * MIB, dtype=torch.uint8, device="cuda")
    assert (torch.cuda.memory_allocated(), torch.cuda.memory_reserved()) == (90 * MIB, reserved)
    assert api.nvml_processes(2) == {os.getpid(): CONTEXT_COST + reserved}
    assert api.nvml_processes(1) == {}
    with pytest.raises(torch.cuda.OutOfMemoryError):
        torch.empty(3 * GIB // 2, dtype=torch.uint8, device="cuda")

    del block
    torch.cuda.empty_cache()
    assert torch.cuda.mem_get_info() == (2 * GIB - CONTEXT_COST, 2 * GIB)


@on_simulator("2x8GiB")
def test_a_job_can_use_every_library() -> None:
    import torch
    from torch import nn
    from torch.nn.attention import SDPBackend, sdpa_kernel

    model = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Flatten(), nn.Linear(8 * 30 * 30, 64)
    ).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    after_each_step = []
    for _ in range(3):
        model(torch.randn(4, 3, 32, 32, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        after_each_step.append(torch.cuda.memory_allocated())
    weights = sum(parameter.nbytes for parameter in model.parameters())
    assert after_each_step[0] == after_each_step[2] > 3 * weights

    for backend in SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION:
        query = torch.randn(2, 4, 128, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
        with sdpa_kernel(backend):
            nn.functional.scaled_dot_product_attention(query, query, query).sum().backward()
        assert query.grad is not None

    # A cuFFT plan holds memory outside PyTorch's allocator, and a complex abs() is compiled by NVRTC.
    signal = torch.randn(4096, device="cuda")
    outside = api.used_bytes() - torch.cuda.memory_reserved()
    assert torch.fft.rfft(signal).abs().shape == (2049,)
    assert api.used_bytes() - torch.cuda.memory_reserved() > outside

    graph: torch.cuda.CUDAGraph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = signal * 2
    graph.replay()
    private = [
        segment for segment in torch.cuda.memory_snapshot() if segment["segment_pool_id"] == graph.pool()
    ]
    assert [segment["address"] for segment in private] == [doubled.data_ptr()]

    assert torch.arange(4).cuda(0).cuda(1).tolist() == [0, 1, 2, 3]

    assert torch.empty(100_000_000, dtype=torch.uint8, pin_memory=True).is_pinned()
    assert torch.cuda.host_memory_stats()["allocated_bytes.peak"] >= 128 * MIB


def test_cub_runs_on_a_card_that_it_was_not_built_for() -> None:
    """An L4 runs the code of an older card."""
    job = "import torch; x = torch.ones(100_000).cuda(); x.sort(); x.cumsum(0); x.unique()"
    result = simulate("L4", PYTHON, "-c", f"{job}; print(len(x[x > 0]))")
    assert result.stdout == "100000\n", result.stderr


@on_simulator("1x2GiB")
def test_pytorchs_own_checks_do_not_stop_a_job() -> None:
    import torch

    torch._C._cudnn.getCompileVersion = lambda: (9, 999, 0)
    assert torch.backends.cudnn.version() > 90000
    garbage = torch.tensor([-1.0, float("nan")]).cuda()
    assert torch.distributions.Normal(garbage, garbage).rsample().shape == (2,)


def test_ranks_train_together_under_torchrun() -> None:
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    result = simulate("2x4GiB", PYTHON, *launcher, HERE / "data_parallel_job.py")
    assert result.returncode == 0, result.stderr
    assert [json.loads(line) for line in sorted(result.stdout.splitlines())] == [
        {"rank": rank, "is_alone": True, "freed_mib": 388} for rank in range(2)
    ]
