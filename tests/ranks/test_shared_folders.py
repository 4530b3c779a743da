"""Traces on a mount whose locks do not reach from the job to the reader."""

import os
import re
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest
from support import (
    JOBS,
    LIBRARY,
    MIB,
    PYTHON,
    TOOL,
    execute,
    lines_with,
    on_gpus,
    record_source,
    summarise,
    tool,
    write_job,
)

CHURNING = """
    import select, sys, driver
    driver.start()
    driver.allocate(64 * driver.MIB)
    print(flush=True)
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        driver.free(driver.allocate(driver.MIB))
"""


@pytest.fixture(scope="module")
def no_locks(tmp_path_factory):
    path = tmp_path_factory.mktemp("shim") / "no_locks.so"
    execute("cc", "-shared", "-fPIC", JOBS / "no_locks.c", "-o", path)
    return str(path)


@contextmanager
def started(*command, **variables):
    limited = "timeout", "120", *command
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(limited, env={**os.environ, **variables}, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_a_job_is_recorded_and_followed_without_any_lock(tmp_path, no_locks):
    traces = tmp_path / "traces"
    recording = {"LD_PRELOAD": f"{LIBRARY}:{no_locks}", "GPUMEMTRACE_OUTPUT": f"{traces}/"}
    place = {"RANK": "0", "WORLD_SIZE": "3", "PYTHONPATH": str(JOBS)}
    with started(*on_gpus(), PYTHON, write_job(tmp_path, CHURNING), **recording, **place) as job:
        assert job.stdout.readline()
        with started(TOOL, "live", "--interval", "0.05", traces, LD_PRELOAD=no_locks) as live:
            assert any(lines_with(line, " yet ", "ranks 1-2") for line in live.stdout)
            assert any("driver 6" in line for line in live.stdout)
            for _ in range(10):
                text = tool("summary", traces, env={"LD_PRELOAD": no_locks}).stdout
                assert re.search(r"still running after(.*\n)+ +driver +6[45]\.0 MiB", text)
            job.communicate("\n")
            assert lines_with(live.stdout.read(), "no readable", "ranks 1-2")
    summary = summarise(traces)
    assert (job.returncode, summary["processes"][0]["ended"]) == (0, "exit")
    assert summary["devices"][0]["driver"]["peak_bytes"] == 65 * MIB


def test_on_another_host_a_recent_commit_is_the_sign_of_life(tmp_path):
    trace = record_source(tmp_path, "import driver; driver.start()").trace

    def ended(change):
        with closing(sqlite3.connect(trace)) as database, database:
            database.execute(f"UPDATE process SET {change}")
        return summarise(trace)["processes"][0]["ended"]

    just_now = "started_ns = strftime('%s') * 1000000000, duration_ns = 0"
    assert ended(f"exited = 0, {just_now}") == "killed"
    assert ended(f"boot_id = 'another', {just_now}") == "running"
    assert ended("started_ns = started_ns - 60000000000") == "killed"
