"""The warning in a running job's own log. Jobs wait for it, so no test depends on the machine's speed."""

import re

import pytest
from support import JOBS, LIBRARY, PYTHON, execute, on_gpus, write_job

PRELUDE = """
    import os, pathlib, signal, time

    log = pathlib.Path("log")
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)

    def wait_for(count, seconds=60):
        deadline = time.monotonic() + seconds
        while log.read_text().count("warning:") < count and time.monotonic() < deadline:
            time.sleep(0.05)
        print(log.read_text().count("warning:"), flush=True)
"""

# The card has room for about 1,000 blocks.
CARD = "2524MiB"
DRIVER = """
    import driver
    driver.start()
    kept = []

    def leak(blocks):
        for _ in range(blocks):
            kept.append(driver.allocate(2 * driver.MIB))
            driver.free(driver.allocate(2 * driver.MIB))
            time.sleep(0.001)
"""


def run(folder, source, *launcher, gpus=CARD, **env):
    """What the job printed, and the warnings in its log."""
    job = write_job(folder, PRELUDE + source)
    command = "sh", "-c", f'LD_PRELOAD="{LIBRARY} $LD_PRELOAD" "$@"', "sh", PYTHON, job
    result = execute(*on_gpus(gpus), *launcher, *command, cwd=folder, env={"PYTHONPATH": str(JOBS), **env})
    lines = (folder / "log").read_text().splitlines()
    return result.stdout.split(), [line for line in lines if line.startswith("gpumemtrace: warning:")]


@pytest.mark.parametrize("limit", ["card", pytest.param("call", marks=pytest.mark.gpu), "variable"])
def test_a_leak_is_told_before_half_of_the_room_has_gone_and_near_the_end(tmp_path, limit):
    source = """
    import torch

    if os.environ["LIMIT"] == "call":
        torch.cuda.set_per_process_memory_fraction(2000 * 2**20 / torch.cuda.mem_get_info()[1])
    model, kept = torch.nn.Linear(512, 512).cuda().eval(), []
    torch.empty(1900 << 20, dtype=torch.uint8, device="cuda")  # an earlier peak hides nothing
    torch.cuda.empty_cache()
    for step in range(900):
        with torch.no_grad():
            kept.append(model(torch.empty(1024, 512, device="cuda")))
        time.sleep(0.002)
        if step in (150, 450, 700, 899):
            wait_for(*{150: (1, 3), 450: (1,), 700: (2, 1), 899: (2,)}[step])
    """
    conf = {"PYTORCH_ALLOC_CONF": "per_process_memory_fraction:0.25"} if limit == "variable" else {}
    counts, warnings = run(tmp_path, source, gpus=CARD if limit == "card" else "8000MiB", LIMIT=limit, **conf)
    assert counts == ["0", "1", "1", "2"]
    line = (tmp_path / "job.py").read_text().split("kept.append")[0].count("\n") + 1
    for warning in warnings:
        assert f"job.py:{line} " in warning and "kept[*]" in warning
        assert re.search(r"\+[\d.]+ MiB/s, out of memory (in about \d+ (s|min)|at any moment)", warning)


def test_tensors_that_waste_their_segments_are_told_of_before_the_end(tmp_path):
    source = """
    import torch

    model, kept = torch.nn.Linear(512, 512).cuda().eval(), []
    for step in range(185):  # Two of 7 MiB fit in a segment of 20, so the 196th would fail.
        with torch.no_grad():
            kept.append(model(torch.empty(1, 512, device="cuda")).repeat(7 * 512, 1))
        time.sleep(0.002)
        if step in (90, 184):
            wait_for(step // 90)
    """
    assert run(tmp_path, source)[0] == ["1", "2"]


# The job would fail at step 585, or in fixed segments, of which more is idle, at step 213.
@pytest.mark.parametrize(("is_expandable", "steps"), [(True, 560), (False, 210)])
def test_the_room_leaves_out_a_peak_early_in_the_backward_pass(tmp_path, is_expandable, steps):
    source = """
    import torch

    model, kept = torch.nn.Linear(16, 32768).cuda(), []
    tokens = torch.zeros(3200, dtype=torch.long, device="cuda")
    steps = int(os.environ["STEPS"])
    for step in range(1, steps + 1):
        torch.nn.functional.cross_entropy(model(torch.empty(3200, 16, device="cuda")), tokens).backward()
        kept.append(torch.empty(1 << 20, dtype=torch.uint8, device="cuda"))
        if step in (steps // 2, steps):
            wait_for(2 if step == steps else 1)
    """
    # Those steps are for a PyTorch that keeps its workspaces, which 2.16 does only on request.
    env = {"PYTORCH_ALLOC_CONF": f"expandable_segments:{is_expandable}", "TORCH_CUBLAS_WORKSPACE_CACHE": "1"}
    assert run(tmp_path, source, STEPS=str(steps), **env)[0] == ["1", "2"]


def test_a_job_that_is_full_and_steady_gets_none(tmp_path):
    source = """
    import torch

    model = torch.nn.Linear(512, 512).cuda().eval()
    cache = [torch.empty(58 << 20, dtype=torch.uint8, device="cuda") for _ in range(32)]
    for step in range(400):
        with torch.no_grad():
            model(torch.empty(1 + step * 37 % 4096, 512, device="cuda"))
        time.sleep(0.01)
    """
    assert run(tmp_path, source) == ([], [])


def test_a_graph_that_waits_for_its_first_backward_pass_gets_none(tmp_path):
    source = """
    import torch

    model, state = torch.nn.Linear(512, 512).cuda(), torch.ones(1024, 512, device="cuda")
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(500):
        state = model(state).tanh()
        time.sleep(0.008)
    """
    assert run(tmp_path, source) == ([], [])


def test_loading_weights_gets_none(tmp_path):
    source = """
    import torch

    weights = {}
    for index in range(300):
        weights[index] = torch.empty(1 + index % 7, 1 << 18, device="cuda")
        time.sleep(0.012)
    """
    assert run(tmp_path, source) == ([], [])


def test_quiet_turns_it_off(tmp_path):
    assert run(tmp_path, DRIVER + "    leak(450); wait_for(1, 4)", GPUMEMTRACE_QUIET="1") == (["0"], [])


def test_the_job_sees_no_child_and_no_signal(tmp_path):
    source = """
    signal.signal(signal.SIGCHLD, lambda *_: print("signal"))
    leak(450)
    deadline = time.monotonic() + 60
    while "warning:" not in log.read_text() and time.monotonic() < deadline:
        try:
            print("child", os.waitpid(-1, os.WNOHANG))
        except ChildProcessError:
            time.sleep(0.0005)
    """
    printed, warnings = run(tmp_path, DRIVER + source)
    assert (printed, len(warnings)) == ([], 1)


def test_a_job_that_ignores_its_children_is_warned(tmp_path):
    source = "    signal.signal(signal.SIGCHLD, signal.SIG_IGN); leak(450); wait_for(1)"
    assert run(tmp_path, DRIVER + source)[0] == ["1"]


def test_a_host_says_it_once_for_each_job(tmp_path):
    ranks = (
        "for i in 0 1 2 3 4 5; do CUDA_VISIBLE_DEVICES=$i "
        'RANK=$((i % 3)) WORLD_SIZE=3 MASTER_PORT=$(($$ * 2 + i / 3)) "$@" & done; wait'
    )
    source = DRIVER + "    leak(450); wait_for(2); wait_for(3, 2)"
    _, warnings = run(tmp_path, source, "sh", "-c", ranks, "sh", gpus=f"6x{CARD}")
    assert len(warnings) == 2
    assert all(" of rank " in warning for warning in warnings)
