"""`gpumemtrace run`, `simulate` and `lib`."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import JOBS, LIBRARY, PREFIX, PYTHON, TOOL, execute, lines_with, summarise, tool

JOB = ["env", f"PYTHONPATH={JOBS}", PYTHON, "-c", "import driver; driver.start(); driver.allocate(512)"]
RUN = ["run", "--simulate", "1x1GiB"]


@pytest.mark.parametrize(
    "start", [["run"], ["run", "--full", "--"], RUN, ["simulate", "1x1g"], ["simulate", "1x1g", "--"]]
)
def test_the_jobs_arguments_are_its_own(start):
    words = ["--full", "-o", "--", "[1,2]", "", "a b", "--help", "summary", "%%", "++"]
    result = tool(*start, PYTHON, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", *words)
    assert json.loads(result.stdout) == words


def test_exit_status_and_signals_pass_through():
    tool("run", "sh", "-c", "exit 42", status=42)
    tool("run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "no-such-program" in tool("run", "no-such-program", status=127).stderr
    script = "trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done"
    with subprocess.Popen([TOOL, "run", "sh", "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 7


def to_it_and_its_group(pid, number):
    """As `timeout` does."""
    os.kill(pid, number)
    os.killpg(pid, number)


def after_the_witness(pid, number):
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            child, name, _, parent = status.read_text().split()[:4]
            if (name, parent) == ("(cat)", str(pid)):
                os.kill(int(child), number)
                break
    else:
        pytest.fail("there is no witness")
    time.sleep(1)
    os.kill(pid, number)


def test_a_signal_arrives_once_whoever_is_sent_it():
    script = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready", flush=True)
for _ in range(4):
    signal.sigtimedwait([signal.SIGUSR1], 20) or exit()
    print("twice" if signal.sigtimedwait([signal.SIGUSR1], 0.4) else "once", flush=True)
"""
    command = [TOOL, "run", PYTHON, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        answers = [process.stdout.readline()]
        for send in (os.killpg, os.kill, to_it_and_its_group, after_the_witness):
            send(process.pid, signal.SIGUSR1)
            answers.append(process.stdout.readline())
    assert answers == ["ready\n", *["once\n"] * 4]


def test_the_answer_goes_to_stderr(tmp_path):
    result = tool(*RUN, *JOB, cwd=tmp_path)
    assert result.stdout == ""
    assert "simulated" in result.stderr
    assert result.stderr.strip().startswith("FITS")
    rest = result.stderr.splitlines()[-1].removeprefix("For the rest: gpumemtrace ").split()
    assert "What nvidia-smi shows" in tool(*rest, cwd=tmp_path).stdout


def test_output_patterns_and_no_overwriting(tmp_path):
    for _ in range(2):
        tool(*RUN, "-o", "new földer/%h-%r.db", *JOB, cwd=tmp_path, env={"RANK": "3"})
    stem = f"{socket.gethostname()}-3"
    assert {path.name for path in (tmp_path / "new földer").iterdir()} == {f"{stem}.db", f"{stem}.1.db"}
    assert [summarise(path)["processes"][0]["rank"] for path in (tmp_path / "new földer").iterdir()] == [3, 3]


def test_the_working_folders_name_is_no_pattern(tmp_path):
    (folder := tmp_path / "50%pruned").mkdir()
    for flags in (["-o", "new/"], ["-o", "new/"], []):
        tool(*RUN, *flags, *JOB, cwd=folder)
    assert sorted(path.parent for path in tmp_path.rglob("*.db")) == [folder, folder / "new", folder / "new"]


def test_the_journal_of_a_deleted_trace_is_not_taken_over(tmp_path):
    (tmp_path / "job.db-journal").write_text("of another trace")
    tool(*RUN, "-o", "job.db", *JOB, cwd=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"job.db-journal", "job.1.db"}


def test_an_unusable_output_is_refused_before_the_job_runs(tmp_path):
    (tmp_path / "file").touch()
    result = tool("run", "-o", "file/traces/", "echo", "ran", cwd=tmp_path, status=2)
    assert result.stdout == ""
    assert "file" in result.stderr


def test_simulate_records_nothing_and_keeps_a_preload_in_front(tmp_path):
    tool("simulate", "1x1GiB", *JOB, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []
    assert tool(
        "simulate", "1x1GiB", "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"}
    ).stdout.startswith("libm.so.6:")


@pytest.mark.parametrize(
    ("gpus", "cause"),
    [
        ("24", "give a unit"),
        ("", "such as 2x24GiB"),
        ("17x1GiB", "1 to 16"),
        ("1x24", "give a unit"),
        ("1xlarge", "'large'"),
    ],
)
def test_bad_gpus_are_refused(gpus, cause):
    for start in (["simulate"], ["run", "--simulate"]):
        result = tool(*start, gpus, "echo", "ran", status=2)
        assert result.stdout == ""
        assert cause in result.stderr


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["run"],
        ["run", "--"],
        ["simulate", "1x1GiB"],
        ["summary"],
        ["diff", "a"],
        ["run", "--fast", "true"],
    ],
)
def test_wrong_usage(words):
    assert tool(*words, status=2).stderr


@pytest.mark.parametrize(
    "words",
    [
        ["run", "--max-size", "", "echo", "ran"],
        ["run", "-o", "", "echo", "ran"],
        ["diff", "--html", "", "old", "new"],
        ["export", "-o", "", "--format", "folded", "trace"],
    ],
)
def test_an_empty_value_is_not_taken_for_none(words):
    result = tool(*words, status=2)
    assert result.stdout == ""
    assert lines_with(result.stderr, words[1].replace("-o", "--output"), "empty")


def test_an_installation_can_move_to_a_path_with_spaces(tmp_path):
    assert tool("lib").stdout == f"{LIBRARY.resolve()}\n"
    moved = tmp_path / "my tools"
    shutil.copytree(PREFIX / "lib/gpumemtrace", moved / "lib/gpumemtrace")
    shutil.copy(LIBRARY, moved / "lib")
    (moved / "bin").mkdir()
    execute(shutil.copy(TOOL, moved / "bin"), *RUN, *JOB, cwd=tmp_path)
    assert summarise(tmp_path)["processes"][0]["notes"] == []
