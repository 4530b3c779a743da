"""Each of PyTorch's allocations and failures gets the line that a user would blame."""

import pytest
from support import MIB, PYTHON, ROOT, line_of, record, record_source

pytestmark = pytest.mark.gpu

BACKWARD = """
    import threading
    import torch
    from torch.utils.checkpoint import checkpoint

    def weights(mib):
        return torch.ones(mib * 2**18, device="cuda", requires_grad=True)

    def first():
        for _ in range(50):
            one.grad = None
            one.square().sum().backward()  # first

    def second():
        for _ in range(50):
            two.grad = None
            two.square().sum().backward()  # second

    class Keeping(torch.autograd.Function):
        @staticmethod
        def forward(context, value):
            return value.clone()

        @staticmethod
        def backward(context, gradient):
            kept.append(torch.empty(16 * 2**18, device="cuda"))  # inside
            return gradient

    one, two, three, kept = weights(12), weights(14), weights(18), []
    threads = [threading.Thread(target=first), threading.Thread(target=second)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    loss = checkpoint(lambda value: Keeping.apply(value * three), weights(18), use_reentrant=True).sum()
    loss.backward()  # nested
"""

CALLERS = """
    WITH RECURSIVE path(stack) AS (
        SELECT stack FROM sites WHERE layer = 'tensor' AND live_bytes = ? AND stack NOT IN (
            SELECT stacks.id FROM stacks JOIN frames ON frames.id = frame WHERE function = 'weights')
        UNION ALL SELECT parent FROM stacks JOIN path ON id = stack)
    SELECT line FROM path JOIN stacks ON stacks.id = stack JOIN frames ON frames.id = frame
    WHERE file LIKE '%job.py'
"""


def test_autograd_threads_work_for_the_line_that_called_backward(tmp_path):
    run = record_source(tmp_path, BACKWARD)
    job = tmp_path / "job.py"
    assert run.query("SELECT count(*) FROM sites WHERE stack = 0") == [(0,)]
    for mib, marker in [(12, "first"), (14, "second")]:
        assert run.query(CALLERS, mib * MIB) == [(line_of(job, marker),)]
    assert run.query(CALLERS, 16 * MIB) == [(line_of(job, "inside"),), (line_of(job, "nested"),)]


def test_failure_is_in_the_trace_before_the_job_hears_of_it(tmp_path):
    source = """
        import os, signal
        import torch

        torch.cuda.set_per_process_memory_fraction(2**28 / torch.cuda.get_device_properties(0).total_memory)
        kept = torch.empty(100 * 2**20, dtype=torch.uint8, device="cuda")  # holds
        try:
            torch.empty(200 * 2**20, dtype=torch.uint8, device="cuda")  # asks
        except torch.cuda.OutOfMemoryError:
            os.kill(os.getpid(), signal.SIGKILL)
    """
    run = record_source(tmp_path, source, status=-9)
    assert run.summary["processes"][0]["ended"] == "killed"
    (failure,) = run.summary["failures"]
    assert (failure["requested_bytes"], failure["allocated_bytes"]) == (200 * MIB, 100 * MIB)
    assert failure["location"]["line"] == line_of(tmp_path / "job.py", "asks")
    (held,) = failure["lines"]
    assert (held["location"]["line"], held["bytes"]) == (line_of(tmp_path / "job.py", "holds"), 100 * MIB)
    assert "OUT OF MEMORY" in run.stderr


def test_native_and_full_recording(tmp_path):
    source = """
        import torch
        for _ in range(500):
            torch.empty(1000, device="cuda")
        pinned = torch.empty(8 * 2**20, dtype=torch.uint8, pin_memory=True)  # pins
    """
    run = record_source(tmp_path, source, flags=["--native", "--full"])
    tensors = "FROM events JOIN sites ON sites.id = site WHERE layer = 'tensor'"
    assert run.query(f"SELECT bytes {tensors} ORDER BY events.id") == [(4096,), (-4096,)] * 500
    assert run.query(f"SELECT min(native_stack) > 0 {tensors}") == [(1,)]
    assert run.query("SELECT 1 FROM frames WHERE file LIKE '%libtorch_python.so' AND module_offset > 0")
    (line,) = run.summary["processes"][0]["pinned"]["lines_at_end"]
    assert (line["location"]["line"], line["bytes"]) == (line_of(tmp_path / "job.py", "pins"), 8 * MIB)


def test_the_example_leaks_at_its_evaluation_line(tmp_path):
    run = record(tmp_path, PYTHON, ROOT / "examples" / "eval_leak.py", status=1)
    (finding,) = run.summary["findings"]
    assert (finding["verdict"], finding["layer"], finding["bytes_per_iteration"]) == (
        "leak",
        "tensor",
        32 * MIB,
    )
    assert finding["locations"][0]["source"] == "logits = model(tokens).logits"
    assert finding["inside"][0]["package"] == "transformers"
    assert len(run.summary["failures"]) == 1
