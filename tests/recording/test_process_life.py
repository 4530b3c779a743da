"""The job behaves as it does without us, and its trace is good however it ends."""

import re
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager

import pytest
from support import (
    JOBS,
    LIBRARY,
    MIB,
    PYTHON,
    ROOT,
    TOOL,
    execute,
    on_gpus,
    record_source,
    summarise,
    write_job,
)

PRELOAD = {"LD_PRELOAD": str(LIBRARY), "PYTHONPATH": str(JOBS)}
ALLOCATE = "import driver, os; driver.start(); driver.allocate(driver.MIB)\n"


def test_only_hooks_and_the_api_are_exported_and_only_libc_is_needed():
    exported = execute("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).stdout.split()
    assert "cudaMalloc" in exported
    hooks = r"(dlsym|_[eE]xit|kill|sigaction|signal|getenv|InitializeInjectionNvtx2)$"
    hooks += "|cu|_ZN2at4cuda|_ZN3c10|_ZN5torch|gpumemtrace_"
    assert [name for name in exported if not re.match(hooks, name)] == []
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", execute("readelf", "-d", LIBRARY).stdout)
    assert "libc" in needed
    assert set(needed) <= {"libc", "libm", "libdl", "libpthread", "librt", "ld-linux-x86-64"}


def test_a_process_without_cuda_is_left_alone(tmp_path):
    source = """
        import ctypes, os, sqlite3
        assert len(os.listdir("/proc/self/task")) == 1
        for name in ("cudaMalloc", "cuMemAlloc_v2", "no_such_symbol"):
            try:
                getattr(ctypes.CDLL(None), name)
            except AttributeError as error:
                print(name in str(error))
    """
    job = execute(PYTHON, write_job(tmp_path, source), cwd=tmp_path, env=PRELOAD)
    assert (job.stdout, job.stderr) == ("True\n" * 3, "")
    assert [path.name for path in tmp_path.iterdir()] == ["job.py"]


def test_dlsym_still_searches_from_its_caller(tmp_path):
    source = "#define _GNU_SOURCE\n#include <dlfcn.h>\nint own(void) { return 7; }\n"
    source += 'int check(void) { return (dlsym(RTLD_DEFAULT, "own") == own) + 2 * !dlsym(RTLD_NEXT, "own")'
    source += ' + 4 * !dlsym(RTLD_NEXT, "Py_GetVersion"); }'
    execute("cc", "-shared", "-fPIC", write_job(tmp_path, source, "local.c"), "-o", tmp_path / "local.so")
    script = f"import ctypes; print(ctypes.CDLL('{tmp_path}/local.so').check())"
    assert execute(PYTHON, "-c", script, env=PRELOAD).stdout == "7\n"


def test_counting_devices_starts_nothing(tmp_path):
    source = """
        import ctypes
        from driver import cuda
        assert cuda.cuInit(0) == cuda.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0
    """
    run = record_source(tmp_path, source)
    assert "no trace" in run.stderr
    assert not run.folder.exists()


@pytest.mark.parametrize(
    ("ending", "status", "ended"),
    [
        ("raise SystemExit(3)", 3, "exit"),
        ("os._exit(4)", 4, "exit"),
        ("import signal; signal.signal(2, signal.default_int_handler); signal.raise_signal(2)", -2, "exit"),
        ("import time; time.sleep(1); os.abort()", -6, "killed"),
    ],
)
def test_endings(tmp_path, ending, status, ended):
    run = record_source(tmp_path, ALLOCATE + ending, status=status)
    assert run.summary["processes"][0]["ended"] == ended
    assert run.summary["devices"][0]["driver"]["final_bytes"] == MIB
    assert ended == "killed" or run.query("SELECT bytes FROM cupti_records") == [(MIB,)]
    assert list(run.folder.iterdir()) == [run.trace]
    assert run.trace.stat().st_mode & 0o777 == 0o600


def test_a_blocked_interrupt_does_not_end_the_recording(tmp_path):
    source = """
        import driver, os, signal

        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        driver.start()
        os.kill(os.getpid(), signal.SIGINT)
        signal.sigwait([signal.SIGINT])
        driver.allocate(500 * driver.MIB)
    """
    assert record_source(tmp_path, source).summary["devices"][0]["driver"]["peak_bytes"] == 500 * MIB


def test_eight_threads_lose_no_event(tmp_path):
    source = """
        import driver
        from concurrent.futures import ThreadPoolExecutor

        def churn(_):
            driver.start()
            for _ in range(5000):
                driver.free(driver.allocate(512))

        list(ThreadPoolExecutor(8).map(churn, range(8)))
    """
    summary = record_source(tmp_path, source).summary
    assert (summary["devices"][0]["driver"]["frees"], summary["processes"][0]["dropped_events"]) == (
        40_000,
        0,
    )


def test_forks_and_subprocesses(tmp_path):
    source = """
        import multiprocessing, os, subprocess, threading
        import driver

        def worker():
            driver.start()
            driver.allocate(2 * driver.MIB)

        early = multiprocessing.get_context("fork").Process(target=worker)
        early.start()
        early.join()

        def churn():
            driver.start()
            for _ in range(3000):
                driver.free(driver.allocate(512))

        driver.start()
        thread = threading.Thread(target=churn)
        thread.start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                raise SystemExit
            assert os.waitpid(child, 0)[1] == 0
            subprocess.run(["true"], check=True)
        thread.join()
    """
    run = record_source(tmp_path, source)
    assert [process["ended"] for process in run.summary["processes"]] == ["exit", "exit"]
    assert sorted(device["driver"]["allocations"] for device in run.summary["devices"]) == [1, 3000]


@contextmanager
def running_job(folder, rest=""):
    """Its first MiB is in the trace. It runs `rest` when it is sent a line."""
    job = write_job(folder, f"{ALLOCATE}input()\n{rest}")
    command = [TOOL, "run", "--simulate", "1x1GiB", "-o", folder / "live.db"]
    command += ["env", f"PYTHONPATH={JOBS}", PYTHON, job]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as process:
        for _ in range(600):
            if "1.00 MiB" in execute(TOOL, "summary", folder, status=None).stdout:
                break
            time.sleep(0.05)
        yield process


def test_a_running_job_can_be_read(tmp_path):
    with running_job(tmp_path) as process:
        assert summarise(tmp_path)["processes"][0]["ended"] == "running"
        process.communicate(b"\n")
    assert summarise(tmp_path)["processes"][0]["ended"] == "exit"


@pytest.mark.parametrize("kind", ["DEFERRED", "IMMEDIATE", "EXCLUSIVE"])
def test_a_users_open_transaction_does_not_end_the_recording(tmp_path, kind):
    with running_job(tmp_path, "driver.allocate(6 * driver.MIB); input()") as process:
        with closing(sqlite3.connect(tmp_path / "live.db", timeout=60)) as database:
            database.execute(f"BEGIN {kind}")
            database.execute("SELECT * FROM process").fetchall()
            process.stdin.write(b"\n")
            # Longer than SQLite is told to wait for a lock.
            time.sleep(4)
        process.communicate(b"\n")
    assert summarise(tmp_path)["processes"][0]["ended"] == "exit"
    assert "7.00 MiB" in execute(TOOL, "summary", tmp_path).stdout


def test_a_job_that_closes_our_descriptors_keeps_its_files(tmp_path):
    source = """
        import os, time, driver
        driver.start()
        time.sleep(1)
        os.closerange(3, 2000)
        files = [open(f"own{number}", "w") for number in range(20)]
    """
    run = record_source(tmp_path, source, cwd=tmp_path)
    assert "file descriptor" in run.stderr
    assert [path.stat().st_size for path in tmp_path.glob("own*")] == [0] * 20


def test_the_library_works_alone_and_says_what_it_lacks(tmp_path):
    alone = tmp_path / LIBRARY.name
    alone.write_bytes(LIBRARY.read_bytes())
    job = write_job(tmp_path, ALLOCATE)
    result = execute(*on_gpus(), PYTHON, job, cwd=tmp_path, env={**PRELOAD, "LD_PRELOAD": str(alone)})
    assert "libunwind" in result.stderr
    assert summarise(tmp_path)["devices"][0]["driver"]["final_bytes"] == MIB


def test_the_documented_queries_run(tmp_path):
    source = """
        import torch
        kept = [torch.empty(2**26, device="cuda") for _ in range(100)]
    """
    run = record_source(tmp_path, source, gpus="1x4GiB", status=1)
    queries = re.findall(
        r"```sql\n(.*?)```", (ROOT / "docs/reference/trace-format.md").read_text(), re.DOTALL
    )
    assert len(queries) >= 3
    for sql in queries:
        assert run.query(sql), sql
