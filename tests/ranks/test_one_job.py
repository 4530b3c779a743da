"""Given a folder, each command treats its ranks as one job. They are copies of a few recordings."""

import json
import os
import pty
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from typing import NamedTuple

import pytest
from support import MIB, TOOL, figures_in, lines_with, record_source, summarise, tool

JOB = """
    import sys, driver
    kind = sys.argv[1]
    if kind == "stray":
        driver.start(0)
    driver.start(1)
    kept = [driver.allocate(100 * driver.MIB)]
    if kind == "heavy":
        kept.append(driver.allocate(50 * driver.MIB))
    for _ in range(20):
        driver.free(driver.allocate(driver.MIB))
        if kind == "leaky":
            kept.append(driver.allocate(2 * driver.MIB))
    if kind == "full":
        driver.allocate(2**40)
"""
SECOND = 10**9


class Rank(NamedTuple):
    kind: str
    ends_at: float = 100  # or runs out of memory then
    status: "int | str" = 0  # or "killed"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return {
        kind: record_source(
            tmp_path_factory.mktemp(kind), JOB, kind, gpus="2x2GiB", status=int(kind == "full")
        )
        for kind in ("healthy", "leaky", "heavy", "stray", "full")
    }


@pytest.fixture
def make_job(recordings, tmp_path):
    """Each rank is on a host of its own. One that is None leaves no trace."""

    def make(ranks, name="job"):
        folder = tmp_path / name
        folder.mkdir()
        for number, rank in enumerate(ranks):
            if rank is None:
                continue
            kind, ends_at, status = Rank(rank) if isinstance(rank, str) else rank
            path = shutil.copy(recordings[kind].trace, folder / f"{number}.db")
            with closing(sqlite3.connect(path)) as database:
                database.executescript(f"""
                    PRAGMA synchronous = OFF;
                    UPDATE process SET rank = {number}, local_rank = 1, world_size = {len(ranks)},
                        host = 'node{number}', exited = {status != "killed"},
                        exit_status = {"NULL" if status == "killed" else status},
                        started_ns = {int(ends_at * SECOND)}
                            - coalesce((SELECT time_ns FROM failures), duration_ns)
                """)
        return folder

    return make


def test_the_same_leak_on_64_ranks_is_one_finding(make_job):
    job = make_job(["healthy", *["leaky"] * 63])
    (finding,) = summarise(job)["findings"]
    assert (finding["verdict"], finding["ranks"]) == ("leak", list(range(1, 64)))
    for command, status in [("summary", 0), ("leaks", 1)]:
        text = tool(command, job, status=status).stdout
        assert (text.count("LEAK"), len(lines_with(text, "also on", "GPU 1", "ranks 2-63"))) == (1, 1)
        assert len(text.splitlines()) < 100


def test_the_rank_that_differs_is_named(make_job):
    job = make_job(["heavy" if rank == 11 else "healthy" for rank in range(16)])
    (odd,) = summarise(job)["job"]["peaks"]["odd_ranks"]
    assert (odd["rank"], odd["peak_bytes"]) == (11, 151 * MIB)
    text = tool("summary", job).stdout
    assert [figures_in(line) for line in lines_with(text, " differs")] == [["11", "151 MiB", "101 MiB"]]
    assert re.findall(r"rank (\d+) of 16 on node\1", text) == ["11"]
    assert re.findall(r"rank (\d+) of 16", tool("summary", "--rank", 3, "--rank", 4, job).stdout) == [
        "3",
        "4",
    ]
    assert "rank 16" in tool("summary", "--rank", 16, job, status=2).stderr


@pytest.mark.parametrize(
    ("ranks", "first", "is_certain"),
    [
        # A launcher kills the rest, whose last commits can be from before the failure.
        ([("healthy", 99, "killed"), ("full", 100, 1), ("healthy", 101, "killed")], 1, True),
        ([("full", 102, 1), ("healthy", 130, 1), ("full", 100, 1)], 2, True),
        ([("healthy", 99, "killed"), ("healthy", 100, 1)], 1, False),
        # Without one they fail by themselves, as their connections break or time out.
        ([("healthy", 700, 1), ("healthy", 100, "killed"), ("full", 130, 1)], 1, True),
        ([("healthy", 100, 1), ("healthy", 96, "killed")], 1, False),
        ([("healthy", 101, 1), ("healthy", 100, 3), ("healthy", 101, 1)], 1, False),
        ([("healthy", 101, 1), ("healthy", 100, "killed"), ("healthy", 101.5, 1)], None, False),
        ([("healthy", 100, "killed"), ("healthy", 101, "killed")], None, False),
    ],
)
def test_the_first_failure_is_told_from_later_deaths(make_job, ranks, first, is_certain):
    job = make_job(ranks)
    (failed,) = summarise(job)["job"]["failed_attempts"]
    assert (failed["first_rank"], failed["certain"]) == (first, is_certain)
    later = sorted(failed["also_out_of_memory"] + failed["also_died"])
    assert later == [rank for rank in range(len(ranks)) if rank != first]
    told = failed["text"].lower()
    assert told in tool("summary", "--brief", job).stdout.lower()
    assert re.findall(r"rank (\d) on node\1", told) == ([] if first is None else [str(first)])
    assert ("probably" in told) == (first is not None and not is_certain)


def test_a_rank_whose_recording_stopped_is_not_taken_for_dead(make_job, tmp_path):
    source = """
        import driver
        driver.start()
        exec("driver.allocate(1024)\\n" * 20000)
    """
    stopped = record_source(tmp_path, source, env={"GPUMEMTRACE_MAX_SIZE": "1MB"}).trace
    job = make_job([("full", 100, 1), None])
    with closing(sqlite3.connect(shutil.copy(stopped, job / "1.db"))) as database, database:
        database.execute("UPDATE process SET rank = 1, world_size = 2, started_ns = ?", [10 * SECOND])
    told = summarise(job)["job"]
    (failed,) = told["failed_attempts"]
    assert (failed["first_rank"], failed["certain"], failed["also_died"]) == (0, False, [])
    assert told["stopped_recordings"] == [1]
    for command in (["summary", "--brief"], ["leaks"], ["live"]):
        text = tool(*command, job, status=None).stdout
        assert lines_with(text, "rank 1", "stopped early") and "killed" not in text


def test_ranks_that_were_all_told_to_stop_have_not_failed(make_job):
    job = make_job([("healthy", 100, 143)] * 2)
    assert json.loads(tool("leaks", "--json", job).stdout)["job"]["failed_attempts"] == []


@pytest.mark.parametrize(("ends_at", "status"), [(101, 0), (90, 2)])
def test_only_a_rank_that_another_brought_down_is_excused(make_job, ends_at, status):
    job = make_job([("full", 100, 1), ("healthy", ends_at, 1)])
    with closing(sqlite3.connect(job / "1.db")) as database, database:
        database.execute("UPDATE process SET duration_ns = duration_ns + started_ns, started_ns = 0")
    tool("leaks", job, status=status)


def add_process_of_rank_0(job, trace, changes, name="other.db"):
    with closing(sqlite3.connect(shutil.copy(trace, job / name))) as database, database:
        database.execute(f"UPDATE process SET rank = 0, world_size = 2, host = 'node0', {changes}")


def test_a_helper_that_its_rank_ends_is_no_failure(make_job):
    job = make_job(["healthy", "healthy"])
    killed = "pid = 1, exited = 0, exit_status = NULL"
    add_process_of_rank_0(
        job, job / "0.db", f"{killed}, started_ns = started_ns + 1, duration_ns = duration_ns - 2"
    )
    assert summarise(job)["job"]["failed_attempts"] == []


def test_helpers_in_turn_are_no_earlier_runs(make_job):
    job = make_job(["healthy", "healthy"])
    for turn in (1, 2):
        changes = f"pid = {turn}, started_ns = started_ns + {turn * 10}, duration_ns = 5"
        add_process_of_rank_0(job, job / "0.db", changes, name=f"helper{turn}.db")
    summary = summarise(job)
    assert (summary["job"]["earlier_runs"], len(summary["processes"])) == ([], 4)


def test_a_helper_that_is_killed_with_its_rank_is_no_second_failure(make_job):
    job = make_job([("healthy", 100, "killed"), ("healthy", 104, 1)])
    add_process_of_rank_0(
        job, job / "0.db", f"pid = 1, started_ns = started_ns + 1, duration_ns = duration_ns + {SECOND // 2}"
    )
    (failed,) = summarise(job)["job"]["failed_attempts"]
    assert (failed["first_rank"], failed["also_died"]) == (0, [1])


@pytest.mark.parametrize(("status", "attempts"), [(0, 1), (1, 2)])
def test_a_step_on_one_rank_before_the_job_is_no_attempt(make_job, recordings, status, attempts):
    job = make_job([("full", 100, 1), ("healthy", 101, "killed")])
    add_process_of_rank_0(job, recordings["healthy"].trace, f"started_ns = 0, exit_status = {status}")
    told = summarise(job)["job"]
    assert (told["attempts"], told["failed_attempts"][-1]["first_rank"]) == (attempts, 0)


def test_a_note_on_many_ranks_is_told_once(make_job):
    old = make_job(["healthy"] * 12, "old")
    new = make_job([("healthy", 100, "killed")] * 11 + [("full", 99, 1)], "new")
    outputs = [
        tool("summary", new).stdout,
        tool("diff", old, new, status=1).stdout,
        tool("export", "--format", "folded", new).stderr,
    ]
    (failed,) = summarise(new)["job"]["failed_attempts"]
    assert (failed["first_rank"], failed["certain"], failed["also_died"]) == (11, True, list(range(11)))
    assert lines_with(failed["text"], "node11", "GPU memory", "ranks 0-10")
    for text in outputs:
        assert failed["text"].lower() in text.lower()
        assert re.search("ranks [01]-10: .*no end", text)
        assert text.count("no end") <= 2


def test_a_stray_context_on_gpu_0(make_job, recordings):
    (finding,) = summarise(make_job(["healthy", "stray", "stray"]))["findings"]
    assert (finding["verdict"], finding["device"], finding["ranks"]) == ("misplacement", 0, [1, 2])
    assert (finding["layer"], finding["bytes"]) == ("process", finding["figures"]["context_bytes"])
    assert "context" in finding["headline"]
    # A process that is no rank may use any GPU.
    assert recordings["stray"].summary["findings"] == []


def test_missing_and_unreadable_ranks_are_reported_and_the_rest_analysed(make_job, tmp_path):
    whole = make_job(["healthy"] * 6, "whole")
    job = make_job(["healthy", None, "healthy", "leaky", "healthy", "healthy"])
    os.truncate(job / "2.db", 9000)
    # Only a reading of all its tables shows this.
    with closing(sqlite3.connect(job / "5.db")) as database:
        database.executescript("DELETE FROM frames")
    summary = summarise(job)
    assert summary["job"]["missing_ranks"] == [1, 2, 5]
    assert [file["trace"] for file in summary["job"]["unreadable"]] == [str(job / "2.db"), str(job / "5.db")]
    assert [finding["ranks"] for finding in summary["findings"]] == [[3]]
    leak = "LEAK", "GPU 1", "rank 3"
    for words, status, sign in [
        (["summary"], 0, leak),
        (["leaks"], 1, leak),
        (["live"], 0, leak),
        (["diff", whole], 1, ("NEW", *leak)),
        (["export", "--format", "folded"], 0, ("rank 4;",)),
        (["report", "-o", tmp_path / "report.html"], 0, ("wrote",)),
    ]:
        result = tool(*words, job, status=status)
        text = result.stdout + result.stderr
        assert lines_with(text, *sign) and lines_with(text, "ranks 1-2, 5", "of 6")
        assert len(lines_with(text, job / "2.db", " damaged")) == 1


def test_part_of_a_job_does_not_pass_for_the_whole(make_job):
    whole, part = make_job(["healthy"] * 3, "whole"), make_job(["healthy", None, "healthy"])
    for gate in (["leaks"], ["diff", whole]):
        assert "without rank 1" in tool(*gate, part, status=2).stderr
        tool(*gate, "--allow-missing-ranks", part)
    assert json.loads(tool("diff", "--json", whole, part, status=2).stdout)["new_job"]["missing_ranks"] == [1]
    tool("leaks", part / "0.db")
    (part / "1.db").touch()
    assert "1.db" in tool("leaks", "--allow-missing-ranks", part, status=2).stderr


def test_a_progress_bar_on_a_terminal_only(make_job):
    job = make_job(["healthy"] * 40)
    ours, theirs = pty.openpty()
    command, shown = [TOOL, "summary", "--json", job], b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env={"TERM": "xterm"}):
        os.close(theirs)
        with suppress(OSError):
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    percents = [int(percent) for percent in re.findall(rb"reading 40 traces \[[# ]+\] +(\d+)%\r", shown)]
    assert percents == sorted(percents) and percents[0] < 10 and percents[-1] > 90
    assert shown.endswith(b"\r\x1b[K")
    assert tool("summary", job).stderr == ""
