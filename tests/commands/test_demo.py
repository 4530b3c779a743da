"""What `make demo` runs, and `make gpu-check` where there is no GPU."""

from support import PREFIX, PYTHON, ROOT, execute

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def test_demo(tmp_path):
    printed = execute("examples/demo.sh", PREFIX, tmp_path, cwd=ROOT).stdout
    assert printed.startswith(
        ("PyTorch finds no GPU here, so this runs on the simulator.", "Running on this machine's GPU.")
    )
    assert "LEAK on GPU 0: +32.0 MiB per batch in eval" in printed
    assert "REGRESSION\n  GPU 0 now runs out of memory\n  a new leak on GPU 0" in printed
    assert "model(tokens).logits" in (tmp_path / "report.html").read_text()


def test_gpu_check_without_a_gpu_says_so_and_fails():
    result = execute("tools/gpu-check", PREFIX, PYTHON, cwd=ROOT, env=NO_GPU, status=1)
    assert "no GPU on this machine, so nothing was checked" in result.stderr
