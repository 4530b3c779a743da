"""`live` on real running jobs, seen through a terminal emulator or a pipe."""

import fcntl
import os
import re
import signal
import subprocess
from contextlib import closing

import pytest
from running_jobs import EVALUATING, HOLDING
from support import MIB, NO_FAULT, TOOL, line_of, lines_with, summarise, tool
from terminal import Terminal

UNREADABLE = "cannot be read"
CHURNING = """
    import os, select, sys, driver
    driver.start()
    print(os.getpid(), flush=True)
    while not select.select([sys.stdin], [], [], 0.002)[0]:
        for block in [driver.allocate(driver.MIB) for _ in range(20)]:
            driver.free(block)
"""


@pytest.fixture
def watch(traces, cleanup):
    def start(*size, **variables):
        terminal = cleanup.enter_context(closing(Terminal(*size, **variables)))
        terminal.start(TOOL, "live", "--interval", "0.1", traces)
        return terminal

    return start


@pytest.fixture
def follow(traces, cleanup):
    """Starts `live` on a pipe."""

    def start():
        command = [TOOL, "live", "--interval", "0.05", traces]
        process = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        cleanup.callback(process.kill)
        return process

    return start


def read_until(process, pattern):
    lines = []
    while len(lines) < 5000 and not (lines and re.search(pattern, lines[-1])):
        lines.append(process.stdout.readline())
    assert re.search(pattern, lines[-1]), "".join(lines[-20:])
    return lines


def test_a_leak_from_before_its_start_to_its_verdict(watch, start_job, tmp_path, traces):
    terminal = watch(140, 40)
    terminal.wait_for("^waiting")
    job = start_job(EVALUATING, gpus="1x16GiB")
    terminal.wait_for(r"16\.0 GiB .* torch\.save$")
    assert lines_with(terminal.text, "No line", "growing")
    assert f"pid {job.pid} running" in terminal.text and "(simulated)" in terminal.text

    job.send()
    tensors, reserved = (int(word) / MIB for word in job.process.stdout.readline().split())
    terminal.wait_for(rf"^ +0 +{tensors:.0f} MiB +{reserved:.0f} MiB .* evaluation loop$")
    terminal.wait_for(r"\+8\.00 MiB .*eval\D+400 MiB\D+50 batches")
    assert f"job.py:{line_of(tmp_path / 'job.py', 'leaks')} in evaluate" in terminal.text
    assert ("red", True) in terminal.styles
    outlook = terminal.wait_for(r"LEAK .*GPU 0\D+([\d.]+) MiB/s\D+(\d+) (s|min)")

    job.send()
    assert job.finish() == 1
    terminal.wait_for("^status 0")
    summary = summarise(traces)
    assert summary["findings"][0]["headline"] in terminal.text
    assert terminal.is_as_found

    # The rate is no more than the job's sleeps allow, and at that rate the time is that of the room it had.
    rate, unit = float(outlook[1]), 60 if outlook[3] == "min" else 1
    room = summary["failures"][0]["reserved_bytes"] / MIB - tensors
    assert rate <= 8 / 0.02
    assert int(outlook[2]) * unit == pytest.approx(room / rate, rel=0.1, abs=unit)


def test_many_ranks_in_a_small_terminal(watch, start_job, traces):
    def start(rank, size):
        return start_job(HOLDING, size, RANK=str(rank), name="\x1b[31m.py")

    jobs = [start(rank, 10) for rank in range(11)]
    (traces / "notes.db").write_text("no trace " * 20)
    terminal = watch(300, 30, NO_COLOR="1")  # room for the whole command
    terminal.wait_for("".join(rf"^rank {rank} +0 +10\.0 MiB.*\n" for rank in range(11)))
    assert r"\x1b[31m.py" in terminal.text and f"1 trace {UNREADABLE}" in terminal.text
    (traces / "notes.db").unlink()

    jobs.append(start(11, 900))
    os.kill(jobs[3].pid, signal.SIGKILL)
    terminal.wait_for(r"^rank 3 .*\(killed\)$")
    terminal.resize(44, 8)
    terminal.wait_for(
        r"^11 of 12 processes.*\nkilled: rank 3\n(.*\n)+rank 11 +0 +900 MiB.*\nand \d+ more GPUs"
    )
    assert terminal.styles == {("default", False)}

    for size in [(1, 1), (3, 2), (9, 4), (100, 30)]:
        terminal.resize(*size)
    terminal.wait_for("^rank 10")
    for job in jobs:
        job.close()
    terminal.wait_for("^status 0")
    assert re.search(rf"killed: rank 0, rank 1, rank 2\D+9 more.*\n{NO_FAULT}", terminal.text)


def test_keys_give_the_terminal_back(watch, start_job, traces):
    job, terminal = start_job(HOLDING, 10), watch()
    terminal.wait_for(r"10\.0 MiB")
    assert not terminal.is_as_found

    terminal.press("\x1a")
    terminal.wait_for(f"status {128 + signal.SIGTSTP}")
    assert terminal.is_as_found
    job.send(20)
    terminal.press("fg\n")
    terminal.wait_for(r"30\.0 MiB")
    assert not terminal.is_as_found

    terminal.press("\x03")
    terminal.wait_for("ready>$")
    assert terminal.is_as_found

    job.send(20)
    terminal.start(TOOL, "live", traces)
    terminal.wait_for(r"50\.0 MiB")
    terminal.press("q")
    terminal.wait_for("^status 0")
    assert terminal.is_as_found
    assert job.finish() == 0


def test_plain_lines_on_a_pipe(follow, start_job):
    live = follow()
    assert "waiting" in live.stdout.readline()
    job = start_job(HOLDING, 10)
    lines = read_until(live, r"^\d\d:\d\d:\d\d GPU 0, driver 10\.0 MiB, .*card 2\.00 GiB, used \d+%")
    assert job.finish() == 0
    rest = live.stdout.read()
    assert live.wait() == 0
    assert re.search(rf"ended\D+\d+ s.*\n{NO_FAULT}", rest)
    assert "\x1b" not in "".join(lines) + rest and "waiting" not in "".join(lines)


def test_it_waits_for_the_launchers_restart(follow, start_job):
    def attempt(number, size):
        return start_job(HOLDING, size, TORCHELASTIC_RESTART_COUNT=str(number), TORCHELASTIC_MAX_RESTARTS="2")

    live, first = follow(), attempt(0, 10)
    read_until(live, r"driver 10\.0 MiB")
    first.send("not a number")
    assert first.finish() == 1
    read_until(live, "waiting.*restart")
    second = attempt(1, 20)
    read_until(live, r"driver 20\.0 MiB")
    assert second.finish() == 0
    assert "The job ended" in live.communicate(timeout=60)[0]


def test_a_stopped_reader_holds_up_no_commit(follow, start_job, traces):
    job, live = start_job(CHURNING, GPUMEMTRACE_FULL="1"), follow()
    for _ in range(20):
        assert UNREADABLE not in "".join(read_until(live, "GPU 0"))
    live.send_signal(signal.SIGSTOP)
    job.send()
    assert job.finish() == 0
    assert summarise(traces)["processes"][0]["ended"] == "exit"
    live.send_signal(signal.SIGCONT)
    assert NO_FAULT in live.stdout.read()


def test_no_lock_is_taken(watch, start_job, traces):
    """Wherever it is stopped, then. SQLite lets no reader that locks begin while its PENDING byte is held."""
    source = """
        import os, driver
        driver.start()
        kept = [driver.allocate(4 * driver.MIB) for _ in range(50)]
        print(os.getpid(), flush=True)
        input()
    """
    start_job(source)
    everything = r"200 MiB(.*\n)+.*in allocate"
    watch().wait_for(everything)
    (trace,) = traces.glob("*.db")
    with open(trace, "r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX, 1, 0x40000000)
        assert "200 MiB" in tool("summary", trace).stdout
        watch().wait_for(everything)


def test_wrong_usage(tmp_path):
    path = tmp_path / "notes.db"
    path.write_text("no trace " * 20)
    assert "SQLite" in tool("live", path, status=2).stderr
    for interval in ["0", "nan", "soon"]:
        assert "--interval" in tool("live", "--interval", interval, path, status=2).stderr
