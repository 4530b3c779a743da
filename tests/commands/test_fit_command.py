"""`gpumemtrace fit`. tests/unit/fit_search_test.cpp has the search on many more shapes of peak."""

import os
import shlex
import signal
import subprocess

import pytest
from json_schema import checked
from support import JOBS, MIB, PYTHON, TOOL, execute, figures_in, lines_with, tool, write_job

# It takes the MiB that its first argument works out to.
ALLOCATE = """
    import ctypes, sys, time
    import driver

    driver.start()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    driver.cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    print("the job's own output")
    mib = eval(sys.argv[1], {"free": free.value >> 20, "time": time, "sys": sys})
    driver.allocate(mib * driver.MIB // (2 if "--half" in sys.argv else 1))
    assert "" not in sys.argv and not sys.stdin.read()
"""

DO_WITHOUT = """
    import contextlib, sys
    import driver

    driver.start()
    with contextlib.suppress(AssertionError):
        driver.allocate(int(sys.argv[1]) * 90 * driver.MIB)
    for _ in range(40):
        driver.free(driver.allocate(driver.MIB))
"""

TRAIN = """
    import sys, torch

    batch = int(sys.argv[1])
    net = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096, device="cuda") for _ in range(6)))
    optimizer = torch.optim.AdamW(net.parameters())
    for step in range(10**6):
        net(torch.ones(batch, 1024, 4096, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        print(step, torch.cuda.max_memory_allocated(), file=open("last.txt", "w"))
"""


@pytest.fixture
def fit(tmp_path):
    """Runs in a folder of its own, in which it must leave nothing. Of 4 GiB, the job can have 4,000 MiB."""
    job, scratch = write_job(tmp_path, ALLOCATE), tmp_path / "scratch"
    scratch.mkdir()
    env = {"PYTHONPATH": str(JOBS), "TMPDIR": str(scratch), "GPUMEMTRACE_SIM_CONTEXT": str(96 * MIB)}

    def run(flags, *arguments, gpus="4GiB", status=0):
        words = ["--simulate", gpus, *flags.split(), PYTHON, job, *arguments]
        result = tool("fit", *words, cwd=scratch, env=env, status=status)
        assert list(scratch.iterdir()) == []
        if "--json" in flags:
            result.json = checked("FitScan", result.stdout)
        return result

    run.job, run.scratch, run.env = job, scratch, env
    return run


def on_card(answer):
    return {run["values"]["n"]: run["answer"] for run in answer["runs"] if run["limited"]}


@pytest.mark.parametrize(
    "mib, largest, spare",
    [("1000 + 40 * {n}", 75, 0), ("100 + 2 * {n} ** 2", 44, 28), ("max(3000, 26 * {n})", 153, 22)],
)
def test_the_largest_fitted_and_the_next_failed(fit, mib, largest, spare):
    result = fit("--json --vary n=1..256", mib)
    (best,) = result.json["best"]
    assert (best["values"], best["spare_bytes"]) == ({"n": str(largest)}, spare * MIB)
    assert [on_card(result.json)[str(value)] for value in (largest, largest + 1)] == ["fits", "fails"]
    assert len(result.stderr.splitlines()) == len(result.json["runs"]) <= 8
    assert "own output" not in result.stderr
    assert result.json["need_bytes"] is None


def test_the_ends_of_a_range(fit):
    nothing = fit("--json --vary n=5..9", "1000 * {n}", status=1).json
    assert (nothing["answer"], on_card(nothing)) == ("fails", {"5": "fails"})
    assert [(best["values"], best["spare_bytes"]) for best in nothing["best"]] == [({"n": None}, None)]
    text = fit("--vary n=1..256", "min({n}, 4) * 100").stdout
    assert lines_with(text, "LARGEST", "n=256", "range")
    assert "ignore" in text and "ignore" not in fit("--vary n=1..256", "{n} * 2").stdout


def test_a_job_that_sizes_itself_by_the_card(fit):
    best = fit("--json --vary n=1..256", "free // 2 + 20 * {n}").json["best"]
    assert best[0]["values"] == {"n": "100"}
    text = fit("", "free // 2").stdout
    assert [figures_in(line) for line in lines_with(text, "FITS", "simulated")] == [
        ["1", "4.00 GiB", "1.95 GiB"]
    ]
    assert "sizes itself" in text and "NEEDS" not in text
    assert "NEEDS" in fit("", "2000").stdout


def test_running_out_and_going_on_is_too_large(fit):
    write_job(fit.job.parent, DO_WITHOUT)
    answer = fit("--json --vary n=1..256", "{n}").json
    assert (answer["best"][0]["values"], on_card(answer)["45"]) == ({"n": "44"}, "unknown")


def test_the_need_and_the_cards_that_hold_it(fit):
    answer = fit("--json", "40000", gpus="L4", status=1).json
    assert (answer["answer"], answer["total_need_bytes"]) == ("fails", 40096 * MIB)
    assert answer["cards"] == ["A40", "L40", "L40S", "RTX-A6000", "H100", "A100-80GB", "H200", "B200"]
    assert answer["close_cards"] == ["A100-40GB"]
    assert "A100-40GB" in fit("--json", "40000", gpus="A100-40GB").json["cards"]


def test_each_card_has_its_own_context(fit):
    """With an H100's context, this would be too close to tell on a T4."""
    del fit.env["GPUMEMTRACE_SIM_CONTEXT"]
    assert fit("--json", "14200", gpus="H100").json["cards"][0] == "T4"


def test_lists_give_a_table(fit):
    flags = "--vary flag=,--half --vary mib=100,9000 --vary n=1..256"
    rows = [line.split()[:3] for line in fit(flags, "{mib} * {n}", "{flag}").stdout.splitlines()[2:7]]
    assert rows == [
        ["flag", "mib", "largest"],
        ["(none)", "100", "40"],
        ["(none)", "9000", "-"],
        ["--half", "100", "80"],
        ["--half", "9000", "-"],
    ]
    best = fit("--json --vary flag=,--half", "6000", "{flag}").json["best"]
    assert [(one["values"], one["answer"], one["spare_bytes"]) for one in best] == [
        ({"flag": ""}, "fails", None),
        ({"flag": "--half"}, "fits", 1000 * MIB),
    ]


def test_another_error_ends_it_at_once(fit):
    result = fit("--json --vary flag=,--half --vary n=1..9", "{n} + mistake", "{flag}", status=2)
    assert lines_with(result.stderr, "NameError", "'mistake'")
    assert (result.json["answer"], result.json["complete"], len(result.json["runs"])) == ("unknown", False, 1)
    # It is not reached on the card.
    source = "1 // 0 if free > 10**5 else 40 * {n}"
    assert fit("--json --vary n=1..256", source).json["best"][0]["values"] == {"n": "100"}


def test_the_command_that_it_prints_can_be_run(fit, tmp_path):
    last = fit("--vary n=1..3", "{n} * 1500 + len('\"$x\"')").stdout.splitlines()[-1]
    _, *words = shlex.split(last.removeprefix("For the rest: "))
    result = execute("sh", "-c", '"$@" < /dev/null', "-", TOOL, *words, cwd=tmp_path, env=fit.env)
    assert lines_with(result.stderr, "FITS", "996 MiB")


def test_what_cannot_be_run_is_refused(fit):
    assert "as in 1..9" in fit("--vary n=9..1", "{n}", status=2).stderr
    assert "no {n}" in fit("--vary n=1..9", "1", status=2).stderr
    assert "cannot run no-such-job" in tool("fit", "--simulate", "L4", "no-such-job", status=2).stderr
    assert "no GPU" in tool("fit", "--simulate", "L4", "true", status=2).stdout


def test_each_run_starts_from_the_users_environment(fit, tmp_path):
    script = f'echo "{{n}} $LD_PRELOAD $LD_LIBRARY_PATH" | tr " :" "\\n\\n" | wc -l >> {tmp_path}/counts'
    tool("fit", "--simulate", "L4", "--vary", "n=1,2,3", "sh", "-c", script, status=2)
    first, *later = (tmp_path / "counts").read_text().split()
    assert later == [first, first]


@pytest.mark.parametrize("number, send", [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)])
def test_a_signal_ends_it_with_what_it_has(fit, tmp_path, number, send):
    os.mkfifo(pipe := tmp_path / "waiting")
    source = f"1000 if {{n}} == 1 else open('{pipe}', 'w').close() or time.sleep(300)"
    with subprocess.Popen(
        [TOOL, "fit", "--simulate", "4GiB", "--json", "--vary", "n=1..256", PYTHON, fit.job, source],
        env={**os.environ, **fit.env},
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        pipe.read_text()
        send(process.pid, number)
        answer = checked("FitScan", process.communicate(timeout=120)[0])
    assert (process.returncode, answer["complete"], on_card(answer)) == (2, False, {"1": "fits"})
    assert (answer["best"][0]["values"], answer["best"][0]["answer"]) == ({"n": "1"}, "unknown")
    assert list(fit.scratch.iterdir()) == []


def test_a_training_job_is_told_its_need_and_its_remedies(tmp_path):
    job = write_job(tmp_path, TRAIN)
    result = tool("fit", "--simulate", "4GiB", "--json", PYTHON, job, 64, cwd=tmp_path, status=1)
    answer = checked("FitScan", result.stdout)
    assert (tmp_path / "last.txt").read_text().split() == ["9", str(answer["need_bytes"])]
    assert [(run["limited"], run["answer"]) for run in answer["runs"]] == [(True, "fails"), (False, "fails")]
    assert "smaller-batch" in [remedy["id"] for remedy in answer["best"][0]["remedies"]]
    assert answer["cards"][0] == "T4"
    assert answer["best"][0]["fit"]["failure"]["location"]["file"] == str(job)


def test_more_gpus_than_can_run_are_played_by_one_rank(fit):
    result = fit("--json", "int(__import__('os').environ['WORLD_SIZE'])", gpus="512x4GiB")
    assert "rank 0 of 512" in result.stderr
    assert result.json["best"][0]["fit"]["played_rank"] == 0
    assert result.json["best"][0]["spare_bytes"] == (4000 - 512) * MIB
    assert fit("--json --as-rank 3", "1", gpus="4x4GiB").json["best"][0]["fit"]["played_rank"] == 3
