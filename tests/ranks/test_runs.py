"""The traces in one folder are told apart by run, and a job's own processes stay together."""

import json
import sqlite3
from contextlib import closing

import gpumemtrace
import pytest
from support import JOBS, LIBRARY, PYTHON, TOOL, execute, on_gpus, summarise, tool, write_job

TRAIN = """
    import multiprocessing, sys, time
    import driver

    def train(leaks=False):
        driver.start()
        for _ in range(20):
            driver.free(driver.allocate(driver.MIB))
            if leaks:
                driver.allocate(2 * driver.MIB)

    if __name__ == "__main__":
        if sys.argv[1] in ("fork", "spawn"):
            for _ in range(2):
                worker = multiprocessing.get_context(sys.argv[1]).Process(target=train)
                worker.start()
                worker.join()
        else:
            if sys.argv[1] == "waits":
                open("begun", "w").close()
                sys.stdin.read()
            train(sys.argv[1] == "leak")
            sys.exit(sys.argv[1] == "fails")
"""
RUN = f"'{TOOL}' run -o traces/"
BARE = f"env LD_PRELOAD='{LIBRARY}' GPUMEMTRACE_OUTPUT=traces/"
RANK = "RANK={} WORLD_SIZE=2".format


def record_script(folder, script):
    for name in ("train.py", "prepare.py"):
        write_job(folder, TRAIN, name)
    execute(
        *on_gpus(),
        "sh",
        "-c",
        script.replace("python ", f"'{PYTHON}' "),
        cwd=folder,
        env={"PYTHONPATH": str(JOBS)},
    )
    return folder / "traces"


def sizes_of_runs(traces):
    summary = summarise(traces)
    return [len(run["traces"]) for run in summary["job"]["earlier_runs"]] + [len(summary["processes"])]


def forget_launches(traces):
    for trace in traces.glob("*.db"):
        with closing(sqlite3.connect(trace)) as database, database:
            database.execute("DELETE FROM facts WHERE name IN ('run', 'launcher', 'launch_delay_ns')")


@pytest.mark.parametrize(
    ("script", "sizes"),
    [
        (f"{RUN} python prepare.py a; {RUN} python train.py a", [1, 1]),
        (f"{RUN} sh -c 'python train.py a; python train.py b'", [2]),
        (f"{BARE} sh -c 'python train.py a; python -u -m train b'", [1, 1]),
        (f"{BARE} sh -c 'for _ in 1 2; do python prepare.py a; python train.py a; done'", [2, 2]),
        (f"{BARE} python train.py fork; {BARE} python train.py fork", [2, 2]),
        (f"{BARE} python train.py spawn", [2]),
        (f"{BARE} python train.py a; {RUN} python prepare.py a", [1, 1]),
        # The second is launched, and ends, before the first uses its GPU.
        (f"(until [ -e begun ]; do :; done; {RUN} python train.py a) | {RUN} python train.py waits", [2]),
        (
            f"for _ in 1 2; do {RANK(0)} {RUN} python train.py a; {RANK(1)} {RUN} python train.py a; done",
            [2, 2],
        ),
    ],
)
def test_what_is_one_run(tmp_path, script, sizes):
    assert sizes_of_runs(record_script(tmp_path, script)) == sizes


@pytest.mark.parametrize(
    ("script", "sizes"),
    [
        (f"{BARE} sh -c 'python prepare.py a; python train.py a; python train.py b'", [2, 1]),
        (f"{BARE} python train.py spawn", [2]),
        (f"for _ in 1 2; do {RUN} --simulate 1x16GiB python train.py fork; done", [2, 2]),
    ],
)
def test_traces_that_name_no_launch(tmp_path, script, sizes):
    traces = record_script(tmp_path, script)
    forget_launches(traces)
    assert sizes_of_runs(traces) == sizes


def test_a_requeued_job_is_one_and_is_judged_by_its_last_attempt(tmp_path):
    attempt = f"SLURM_PROCID=0 SLURM_RESTART_COUNT={{}} {RUN} python train.py {{}}".format
    traces = record_script(tmp_path, f"{attempt(0, 'fails')}; {attempt(1, 'a')}")
    told = json.loads(tool("leaks", "--json", traces).stdout)["job"]
    assert (told["attempts"], told["earlier_runs"]) == (2, [])


@pytest.mark.parametrize(("first", "second"), [("leak", "fixed"), ("fixed", "leak")])
def test_the_newest_is_shown_and_the_gates_name_them_all(tmp_path, first, second):
    traces = record_script(tmp_path, f"{BARE} python train.py {first}; {BARE} python train.py {second}")
    files, told = sorted(traces.iterdir()), summarise(traces)["job"]
    assert len(told["earlier_runs"]) == 1 and "2 runs" in told["runs_text"]
    for words in (
        ["summary", *files],
        ["live", traces],
        ["report", "-o", tmp_path / "page.html", traces],
        ["export", "--format", "folded", traces],
    ):
        result = tool(*words)
        assert (result.stdout + result.stderr).lower().count(told["runs_text"]) == 1
    assert f"train.py {first}" not in tool("summary", traces).stdout
    assert len(summarise(traces)["findings"]) == (second == "leak")
    for words in (["leaks", traces], ["diff", files[0], traces], ["diff", traces, files[0]]):
        refusal = tool(*words, status=2).stderr
        assert all(str(name) in refusal for name in [*files, f"train.py {first}", f"train.py {second}"])
    assert tool("symbolize", traces).stderr.count("native names") == 2
    with pytest.warns(UserWarning, match="of 2 runs"):
        assert len(gpumemtrace.load(traces).findings) == (second == "leak")
