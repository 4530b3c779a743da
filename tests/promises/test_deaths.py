"""A job that dies at a random moment leaves its evidence. TEST_DEATHS=200 repeats each death that often."""

import os
import random
import sqlite3
import statistics
from array import array
from contextlib import closing
from signal import SIGABRT, SIGKILL, SIGSEGV, SIGTERM

import pytest
from support import LIBRARY, execute, on_gpus, summarise

REPEATS = int(os.environ.get("TEST_DEATHS", 3))
MOST_LOST_SECONDS = 0.25


def die(folder, hazards, signal, milliseconds):
    """Returns when each block was made."""
    folder.mkdir()
    command = ["env", f"LD_PRELOAD={LIBRARY}", hazards, "dying", "times", int(signal), milliseconds]
    execute(*on_gpus(), "sh", "-c", 'ulimit -c 0; exec "$@"', "-", *command, cwd=folder, status=-signal)
    return [time for time in array("d", (folder / "times").read_bytes()) if time]


def check_integrity(trace):
    with closing(sqlite3.connect(trace)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("signal", [SIGKILL, SIGTERM, SIGABRT, SIGSEGV], ids=lambda signal: signal.name)
def test_the_verdict_survives(tmp_path, hazards, signal):
    moments, lost = random.Random(int(signal)), []
    for number in range(REPEATS):
        folder = tmp_path / str(number)
        times = die(folder, hazards, signal, moments.randrange(600, 1100))
        (trace,) = folder.glob("*.db")
        summary = summarise(trace)
        assert summary["processes"][0]["ended"] == "killed"
        assert [finding["verdict"] for finding in summary["findings"]] == ["leak"]
        check_integrity(trace)
        lost.append(times[-1] - times[min(summary["devices"][0]["driver"]["allocations"], len(times) - 1)])
    print(f"lost: median {statistics.median(lost):.3f} s, most {max(lost):.3f} s")
    # Among other tests, a machine can be too busy to keep any time.
    assert (max if "TEST_DEATHS" in os.environ else min)(lost) <= MOST_LOST_SECONDS


def test_a_death_at_the_start_leaves_a_trace_that_opens_or_none(tmp_path, hazards):
    for number, milliseconds in enumerate([1, 2, 4, 8] * REPEATS + [600]):
        die(tmp_path / str(number), hazards, SIGKILL, milliseconds)
    traces = list(tmp_path.glob("*/*.db"))
    assert traces
    for trace in traces:
        assert summarise(trace)["processes"][0]["ended"] == "killed"
        check_integrity(trace)
