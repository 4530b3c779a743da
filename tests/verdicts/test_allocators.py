"""PyTorch's other allocators get the verdicts of the native one."""

import pytest
from support import MIB, line_of, record_source

FAULTS = """
    import sys
    import torch

    if sys.argv[2] == "fraction":
        torch.cuda.set_per_process_memory_fraction(0.5)
    model = torch.nn.Sequential(*[torch.nn.Linear(1024, 1024) for _ in range(4)]).cuda()

    def leak():
        scores = []
        with torch.no_grad():
            while True:
                scores.append(model(torch.randn(8192, 1024, device="cuda")))  # leak

    def spike():
        optimizer = torch.optim.SGD(model.parameters())
        for rows in [1024] * 12 + [2**17]:
            model(torch.randn(rows, 1024, device="cuda")).sum().backward()  # spike
            optimizer.step()

    globals()[sys.argv[1]]()
"""


@pytest.mark.parametrize(
    ("allocator", "verdict", "limit"),
    [
        ("expandable_segments:True", "leak", "card"),
        ("backend:cudaMallocAsync", "leak", "fraction"),
        ("backend:cudaMallocAsync", "spike", "card"),
    ],
)
def test_failure(tmp_path, allocator, verdict, limit):
    env = {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    run = record_source(tmp_path, FAULTS, verdict, limit, gpus="1x2GiB", env=env, status=1)
    (failure,), (finding,) = run.summary["failures"], run.summary["findings"]
    assert (finding["verdict"], finding["layer"], finding["explains_failure"]) == (verdict, "tensor", True)
    assert finding["locations"][0]["line"] == line_of(tmp_path / "job.py", verdict)
    assert failure["requested_bytes"] == (32 if verdict == "leak" else 512) * MIB
    beside = sum(part["bytes"] for part in failure["sum"]["parts"] if part["part"] in ("context", "library"))
    assert failure["limit_bytes"] == pytest.approx(
        1024 * MIB if limit == "fraction" else 2048 * MIB - beside, abs=6 * MIB
    )
    assert failure["kinds"]["parameters"] == 4 * 1025 * 1024 * 4
    assert failure["sum"]["unexplained_bytes"] == 0
    assert run.summary["processes"][0]["refusals"] == []
    if verdict == "leak":
        assert (finding["bytes_per_iteration"], finding["phase"]) == (32 * MIB, "eval")
        assert finding["holders"][0]["path"] == "leak(): scores[*]"


def test_pinned_tensors_have_a_holder(tmp_path):
    source = """
        import torch
        history = []
        for _ in range(20):
            batch = torch.empty(2**20).pin_memory()
            batch.cuda(non_blocking=True)
            history.append(batch)
    """
    (finding,) = record_source(tmp_path, source).summary["findings"]
    assert (finding["layer"], finding["bytes_per_iteration"]) == ("pinned", 4 * MIB)
    assert finding["holders"][0]["path"].endswith("history[*]")
