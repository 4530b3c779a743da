"""A trace can be read later and elsewhere: by a newer version, from a read-only folder, and after a kill."""

import json
import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing
from functools import lru_cache

import pytest
from reading import assert_refused, edited, readers_of
from samples.record import SAMPLES, conclusions
from support import JOBS, LIBRARY, PYTHON, ROOT, TOOL, execute, on_gpus, summarise, write_job

FIRST_RELEASED = 4
CURRENT = int(re.search(r"kFormatVersion = (\d+)", (ROOT / "trace/format.h").read_text())[1])
# Root may read and write anywhere, until it gives that up.
GIVEN_UP = "-dac_override,-dac_read_search"
WITHOUT_PRIVILEGE = (
    ["setpriv", f"--inh-caps={GIVEN_UP}", f"--bounding-set={GIVEN_UP}"] if os.getuid() == 0 else []
)
JOB = """
    import pathlib, time, driver

    driver.start()
    driver.allocate(driver.MIB)
    while not any(b"allocate(driver.MIB)" in path.read_bytes() for path in pathlib.Path().glob("trace/*.db")):
        time.sleep(0.01)
    open("armed", "w").close()
    driver.allocate(2 * driver.MIB)
    time.sleep(60)
"""


@pytest.mark.parametrize("version", range(FIRST_RELEASED, CURRENT + 1))
def test_every_format_has_a_sample_that_keeps_its_findings(version):
    sample = SAMPLES / f"format-{version}.db"
    assert sample.exists(), "record one, as docs/reference/trace-format.md says"
    assert int.from_bytes(sample.read_bytes()[60:64], "big") == version
    assert conclusions(sample) == json.loads(sample.with_suffix(".json").read_text())


@pytest.mark.parametrize(("version", "advice"), [(CURRENT + 1, "upgrade"), (FIRST_RELEASED - 1, "record")])
def test_another_format_is_refused_by_name(tmp_path, version, advice):
    path = edited(tmp_path / "other.db", f"PRAGMA user_version = {version}")
    assert_refused(path, rf"format {version}\D+{FIRST_RELEASED}\D+{CURRENT}\D+{advice}")


@pytest.fixture(scope="module")
def killed_at(tmp_path_factory):
    killer = tmp_path_factory.mktemp("killer") / "killer.so"
    execute("cc", "-shared", "-fPIC", JOBS / "killed_in_commit.c", "-o", killer)

    @lru_cache
    def record(step):
        folder = tmp_path_factory.mktemp("killed")
        env = {
            "LD_PRELOAD": f"{LIBRARY}:{killer}",
            "KILL_AT": step,
            "GPUMEMTRACE_OUTPUT": "trace/",
            "PYTHONPATH": str(JOBS),
        }
        execute(*on_gpus(), PYTHON, write_job(folder, JOB), cwd=folder, env=env, status=-signal.SIGKILL)
        (trace,) = folder.glob("trace/*.db")
        assert os.path.exists(f"{trace}-journal")
        return trace

    return record


@pytest.mark.parametrize("step", ["second page", "mark"])
def test_a_torn_trace_needs_its_side_file(tmp_path, killed_at, step):
    trace = killed_at(step)
    before = {file: file.read_bytes() for file in trace.parent.iterdir()}
    assert summarise(trace)["processes"][0]["ended"] == "killed"
    assert {file: file.read_bytes() for file in trace.parent.iterdir()} == before

    copy = shutil.copy2(trace, tmp_path)
    assert_refused(copy, "side file.*missing")
    shutil.copy(f"{trace}-journal", tmp_path)
    assert summarise(copy)["devices"] == summarise(trace)["devices"]
    # Any SQLite that rolls it back leaves a file that needs no other.
    with closing(sqlite3.connect(copy)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert not os.path.exists(f"{copy}-journal")
    assert summarise(copy)["devices"] == summarise(trace)["devices"]


@pytest.mark.parametrize("step", ["first page", "journal"])
def test_before_and_after_the_pages_a_trace_is_whole_without_it(tmp_path, killed_at, step):
    copy = shutil.copy(killed_at(step), tmp_path)
    assert summarise(copy)["processes"][0]["ended"] == "killed"


@pytest.mark.parametrize("ending", ["exit", "killed"])
def test_a_read_only_folder(tmp_path, killed_at, ending):
    folder = tmp_path / "traces"
    if ending == "exit":
        folder.mkdir()
        edited(folder / "job.db")
    else:
        shutil.copytree(killed_at("second page").parent, folder)
    execute("chmod", "-R", "a-w", folder)
    execute(*WITHOUT_PRIVILEGE, "touch", folder / "new", status=1)
    for words in [*readers_of(folder), ["export", "--format", "perfetto", "-o", tmp_path / "out", folder]]:
        result = execute(*WITHOUT_PRIVILEGE, TOOL, *words, status=None)
        assert result.returncode in (0, 1) or (ending == "killed" and "was killed" in result.stderr), words
    summary = json.loads(execute(*WITHOUT_PRIVILEGE, TOOL, "summary", "--json", folder).stdout)
    assert summary["processes"][0]["ended"] == ending
    execute("chmod", "-R", "u+w", folder)


@pytest.mark.parametrize("command", ["summary", "live"])
def test_a_folder_that_cannot_be_listed_is_refused(tmp_path, command):
    folder = tmp_path / "traces"
    folder.mkdir(mode=0)
    refused = execute("timeout", 20, *WITHOUT_PRIVILEGE, TOOL, command, folder, status=2)
    assert f"{folder}: Permission denied" in refused.stderr
    folder.rmdir()
