"""Trouble with the trace's file system costs one line and a count, and the job runs on."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import JOBS, LIBRARY, MIB, PREFIX, PYTHON, execute, on_gpus, summarise, tool, write_job

START = """
import driver, glob, os, shutil, time

def work():
    for _ in range(1000):
        driver.free(driver.allocate(512))

def await_trace():
    while not any(os.path.realpath(link).endswith(".db") for link in glob.glob("/proc/self/fd/???")):
        time.sleep(0.02)
    time.sleep(0.1)

def switch_on(trouble):
    open(trouble, "w").close()
"""
RECORDED = "driver.start(); driver.allocate(driver.MIB); await_trace()"


@pytest.fixture(scope="module")
def bad_disk(tmp_path_factory):
    path = tmp_path_factory.mktemp("shim") / "bad_disk.so"
    execute("cc", "-shared", "-fPIC", JOBS / "bad_disk.c", "-o", path)
    return path


def run(folder, bad_disk, *lines):
    """Returns the lines on stderr."""
    job = write_job(folder, "\n".join([START, *lines, "print('done'); raise SystemExit(3)"]))
    variables = {
        "LD_PRELOAD": f"{LIBRARY} {bad_disk}",
        "PYTHONPATH": str(JOBS),
        "GPUMEMTRACE_OUTPUT": "traces/",
    }
    result = execute(*on_gpus(), PYTHON, job, cwd=folder, env=variables, status=3)
    assert result.stdout == "done\n"
    return result.stderr.splitlines()


def lost_in(line):
    return int(re.search(r"Events lost: (\d+)", line)[1])


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("switch_on('full'); driver.start()", "disk is full"),
        ("switch_on('traces'); driver.start()", "Not a directory"),
        ("os.symlink('/sys', 'traces'); driver.start()", "(Permission denied|Read-only file system)"),
        (
            f"{RECORDED}; os.rename('traces', 'gone'); shutil.rmtree('gone', ignore_errors=True)",
            "it was (deleted|moved)",
        ),
    ],
)
def test_no_trace_is_left(tmp_path, bad_disk, trouble, cause):
    (line,) = run(tmp_path, bad_disk, trouble, "work()")
    assert re.match(f"gpumemtrace: cannot write {tmp_path}/traces/.*{cause}", line)
    assert 2000 <= lost_in(line) < 2100
    assert not list(tmp_path.glob("traces/*gpumemtrace*"))


def test_run_adds_no_false_cause_to_that_line(tmp_path):
    job = write_job(tmp_path, f"{START}os.symlink('/sys', 'traces'); driver.start(); work()")
    recorded = [PREFIX / "bin/gpumemtrace", "run", "-o", "traces/", PYTHON, job]
    (line,) = execute(*on_gpus(), *recorded, cwd=tmp_path, env={"PYTHONPATH": str(JOBS)}).stderr.splitlines()
    assert line.startswith("gpumemtrace: cannot write")


def test_run_names_a_temporary_folder_that_it_cannot_use(tmp_path):
    result = tool("run", "-o", tmp_path, "echo", "ran", env={"TMPDIR": str(tmp_path / "gone")}, status=2)
    assert result.stdout == "" and "TMPDIR" in result.stderr and str(tmp_path / "gone") in result.stderr


def test_run_takes_its_temporary_folder_from_tmp_too(tmp_path):
    job = [PREFIX / "bin/gpumemtrace", "run", "-o", tmp_path, "printenv", "GPUMEMTRACE_MANIFEST"]
    result = execute("env", "-u", "TMPDIR", f"TMP={tmp_path}", *job)
    assert result.stdout.startswith(f"{tmp_path}/gpumemtrace.")


def test_a_deleted_trace_counts_as_lost_whole(tmp_path, bad_disk):
    delete = "os.remove(*glob.glob('traces/*.db'))"
    (line,) = run(tmp_path, bad_disk, RECORDED, "work(); time.sleep(0.4)", delete)
    assert "it was deleted" in line and lost_in(line) >= 2000


def test_a_trace_on_a_full_disk_tells_what_it_lacks(tmp_path, bad_disk):
    (line,) = run(tmp_path, bad_disk, RECORDED, "switch_on('full'); work()")
    assert 2000 <= lost_in(line) < 2100
    (process,) = summarise(tmp_path / "traces")["processes"]
    assert (process["ended"], process["exit_status"], process["dropped_events"]) == ("exit", 3, lost_in(line))
    assert not summarise(tmp_path / "traces")["job"]["complete"]
    assert "whole job" in tool("summary", tmp_path / "traces").stdout.splitlines()[0]


@pytest.mark.parametrize("trouble", ["full", "stuck"])
@pytest.mark.parametrize("start", [RECORDED, ""], ids=["later", "at first"])
def test_trouble_that_passes_loses_nothing(tmp_path, bad_disk, trouble, start):
    rest = "driver.start(); work(); time.sleep(0.4); driver.allocate(2 * driver.MIB); time.sleep(0.3)"
    (line,) = run(tmp_path, bad_disk, start, f"switch_on('{trouble}')", rest, f"os.remove('{trouble}')")
    assert line.startswith("gpumemtrace: recorded")
    summary = summarise(tmp_path / "traces")
    figures = summary["devices"][0]["driver"]
    assert (figures["frees"], figures["final_bytes"]) == (1000, (3 if start else 2) * MIB)
    assert summary["processes"][0]["dropped_events"] == 0
    assert len(list((tmp_path / "traces").iterdir())) == 1


def test_a_child_starts_while_the_disk_is_stuck(tmp_path, bad_disk):
    stall = "switch_on('stuck'); work(); time.sleep(2)"
    fork = "if os.fork() == 0: os.remove('stuck'); os._exit(0)"
    (line,) = run(tmp_path, bad_disk, RECORDED, stall, fork, "os.wait()")
    assert line.startswith("gpumemtrace: recorded")


def test_trouble_that_lasts(tmp_path, bad_disk):
    def suffer(trouble, seconds):
        (folder := tmp_path / f"{trouble}{seconds}").mkdir()
        # More events than the queue holds.
        rest = f"switch_on('{trouble}'); [work() for _ in range(20)]; time.sleep({seconds})"
        return run(folder, bad_disk, RECORDED, rest)

    with ThreadPoolExecutor(3) as pool:
        short, stuck, full = pool.map(suffer, ["stuck", "stuck", "full"], [0, 12.5, 12.5])
    for lines, count, cause in [
        (short, 1, "not answer"),
        (stuck, 2, "not answer"),
        (full, 2, "disk is full"),
    ]:
        assert [cause in line for line in lines] == [True] * count
        assert 40_000 <= lost_in(lines[-1]) < 40_100
    assert re.search(r"lost\D+400\d\d\b", full[0])
