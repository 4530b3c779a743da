"""A job that dies at a random moment leaves its evidence. TEST_DEATHS=200 repeats each death that often."""

import os
import random
import sqlite3
from array import array
from contextlib import closing
from signal import SIGABRT, SIGKILL, SIGSEGV, SIGTERM

import pytest
from support import LIBRARY, execute, on_gpus, summarise

REPEATS = int(os.environ.get("TEST_DEATHS", 3))


def die(folder, hazards, signal, milliseconds):
    """Returns how many blocks the job had noted. It may have died between making one and noting it."""
    folder.mkdir()
    command = ["env", f"LD_PRELOAD={LIBRARY}", hazards, "dying", "times", int(signal), milliseconds]
    execute(*on_gpus(), "sh", "-c", 'ulimit -c 0; exec "$@"', "-", *command, cwd=folder, status=-signal)
    return sum(map(bool, array("d", (folder / "times").read_bytes())))


def check_integrity(trace):
    with closing(sqlite3.connect(trace)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("signal", [SIGKILL, SIGTERM, SIGABRT, SIGSEGV], ids=lambda signal: signal.name)
def test_the_verdict_survives(tmp_path, hazards, signal):
    moments = random.Random(int(signal))
    for number in range(REPEATS):
        folder = tmp_path / str(number)
        blocks = die(folder, hazards, signal, moments.randrange(600, 1100))
        (trace,) = folder.glob("*.db")
        summary = summarise(trace)
        assert summary["processes"][0]["ended"] == "killed"
        assert [finding["verdict"] for finding in summary["findings"]] == ["leak"]
        check_integrity(trace)
        assert 0 < summary["devices"][0]["driver"]["allocations"] <= blocks + 1


def test_a_death_at_the_start_leaves_a_trace_that_opens_or_none(tmp_path, hazards):
    for number, milliseconds in enumerate([1, 2, 4, 8] * REPEATS + [600]):
        die(tmp_path / str(number), hazards, SIGKILL, milliseconds)
    traces = list(tmp_path.glob("*/*.db"))
    assert traces
    for trace in traces:
        assert summarise(trace)["processes"][0]["ended"] == "killed"
        check_integrity(trace)
