"""What `make demo` runs, and `make gpu-check` where there is no GPU."""

from support import PREFIX, PYTHON, ROOT, execute, lines_with

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def test_demo(tmp_path):
    printed = execute("examples/demo.sh", PREFIX, tmp_path, cwd=ROOT).stdout
    assert ("simulator" in printed.splitlines()[0]) == ("simulated" in printed)
    assert lines_with(printed, "LEAK", "GPU 0", "+32.0 MiB", "batch", "eval")
    failure, leak = printed.partition("REGRESSION\n")[2].splitlines()[:2]
    assert lines_with(failure, "GPU 0", "out of memory") and lines_with(leak, "GPU 0", "new leak")
    assert "model(tokens).logits" in (tmp_path / "report.html").read_text()


def test_gpu_check_without_a_gpu_says_so_and_fails():
    result = execute("tools/gpu-check", PREFIX, PYTHON, cwd=ROOT, env=NO_GPU, status=1)
    assert "no GPU" in result.stderr
