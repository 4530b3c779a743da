"""`leaks` and `diff` pass only a job that did its work, and was recorded to its end."""

import gzip
import json
import shutil
import signal
import subprocess

import pytest
from support import (
    JOBS,
    LIBRARY,
    NO_LEAK,
    PREFIX,
    PYTHON,
    TOOL,
    execute,
    lines_with,
    on_gpus,
    record,
    summarise,
    tool,
    write_job,
)

ENDING = """
    import ctypes, os, signal, sys, time
    import driver

    driver.start()
    for _ in range(20):
        driver.free(driver.allocate(driver.MIB))
    ctypes.CDLL(None).gpumemtrace_python_commit()
    exec(sys.argv[1])
"""
SERVE = "print(os.getpid(), flush=True); time.sleep(100)"
ENVIRONMENT = {"PYTHONPATH": str(JOBS)}
NO_REGRESSION = "No regression"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job"), ENDING)


@pytest.fixture(scope="module")
def healthy(job):
    return record(job.parent / "healthy", *launch(job.parent / "healthy", job, ""), env=ENVIRONMENT).folder


def launch(folder, job, ending):
    folder.mkdir()
    return PYTHON, job, ending


def preloading(folder):
    return "env", f"PYTHONPATH={JOBS}", f"LD_PRELOAD={LIBRARY}", f"GPUMEMTRACE_OUTPUT={folder}"


def under_run(folder):
    return "env", f"PYTHONPATH={JOBS}", TOOL, "run", "-o", folder, "--"


def check_refused(healthy, folder, cause):
    for words in (["leaks", folder], ["diff", healthy, folder], ["diff", folder, healthy]):
        result = tool(*words, status=2)
        assert cause in result.stdout and cause in result.stderr
        assert NO_REGRESSION not in result.stdout and NO_LEAK not in result.stdout
    told = json.loads(tool("leaks", "--json", "--allow-missing-ranks", folder, status=2).stdout)["job"]
    assert not told["complete"] and cause in told["gaps"][0]


@pytest.mark.parametrize(
    ("recorder", "ending", "cause", "ended"),
    [
        (preloading, "typo", "status 1", "exit"),
        (preloading, "os._exit(3)", "status 3", "exit"),
        (preloading, "os.kill(os.getpid(), signal.SIGKILL)", "was killed", "killed"),
        (under_run, "os.kill(os.getpid(), signal.SIGKILL)", "signal 9", "killed"),
        (preloading, "os.closerange(3, 2000)", "job closed", "stopped"),
        (under_run, "os.execlp('true', 'true')", "its end", "stopped"),
    ],
)
def test_a_run_that_is_cut_short_does_not_pass(job, healthy, tmp_path, recorder, ending, cause, ended):
    folder = tmp_path / "run"
    execute(*on_gpus(), *recorder(folder), *launch(folder, job, ending), status=None)
    check_refused(healthy, folder, cause)
    assert summarise(folder)["processes"][0]["ended"] == ended
    for command in ("summary", "live"):
        assert ("killed" in tool(command, folder).stdout.replace(str(tmp_path), "")) == (ended == "killed")


def test_a_failure_of_what_started_the_process_counts(job, healthy, tmp_path):
    folder = tmp_path / "run"
    script = "sh", "-c", '"$@"; exit 4', "-"
    execute(*on_gpus(), *under_run(folder), *script, *launch(folder, job, ""), status=4)
    check_refused(healthy, folder, "job exited with status 4")


def test_running_out_of_memory_is_judged(job, healthy, tmp_path):
    folder = tmp_path / "run"
    execute(*on_gpus(), *under_run(folder), *launch(folder, job, "driver.allocate(2**40)"), status=1)
    assert tool("leaks", folder).stdout.startswith(NO_LEAK)
    tool("diff", healthy, folder, status=1)


@pytest.mark.parametrize(
    ("recorder", "number", "handler"),
    [
        (under_run, signal.SIGTERM, "signal.SIG_DFL"),
        (under_run, signal.SIGTERM, "lambda *_: sys.exit(1)"),
        (preloading, signal.SIGTERM, "signal.SIG_DFL"),
        (preloading, signal.SIGTERM, "lambda *_: sys.exit(143)"),
        # As uvicorn does, once it has shut down.
        (
            preloading,
            signal.SIGTERM,
            "lambda n, _: (signal.signal(n, signal.SIG_DFL), signal.raise_signal(n))",
        ),
        (preloading, signal.SIGINT, "signal.default_int_handler"),
    ],
)
def test_a_server_is_judged_on_what_it_has(job, healthy, tmp_path, recorder, number, handler):
    folder = tmp_path / "run"
    serving = launch(folder, job, f"signal.signal({int(number)}, {handler}); {SERVE}")
    with subprocess.Popen([*on_gpus(), *recorder(folder), *serving], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline()
            tool("leaks", folder)
        finally:
            server.send_signal(number)
    assert tool("leaks", folder).stdout.startswith(NO_LEAK)
    assert tool("diff", healthy, folder).stdout.startswith(f"{NO_REGRESSION}.")
    assert summarise(folder)["processes"][0]["told_to_stop"]


def test_a_worker_that_its_pool_ends_has_not_failed(tmp_path):
    source = """
        import multiprocessing, driver
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.apply(driver.start)
            pool.apply_async(exec, ["while True: pass"]).wait(0.1)
    """
    run = record(tmp_path / "run", PYTHON, write_job(tmp_path, source), env=ENVIRONMENT)
    assert run.summary["processes"][0]["told_to_stop"]
    tool("leaks", run.folder)


LOOPS = """
    import driver

    def work():
        driver.free(driver.allocate(driver.MIB))

    def evaluate(batches):
        for batch in range(batches):
            work()
            if batch >= 0:
                kept.append(driver.allocate(2 * driver.MIB))

    driver.start()
    kept, batches = [], 30
    for epoch in range(8):
        for step in range(50):
            driver.free(driver.allocate(3 * driver.MIB))
            work()
        evaluate(batches)
"""
LEAK = "kept.append(driver.allocate(2 * driver.MIB))"
LATE = {"batch >= 0": "batch >= 15", "range(8)": "range(1)"}


@pytest.mark.parametrize(
    ("both", "edits", "change"),
    [
        ({}, {LEAK: "pass"}, "gone"),
        ({}, {LEAK: "pass", "[], 30": "[], 4", "range(8)": "range(1)"}, "gone"),
        ({}, {LEAK: "pass", "evaluate": "validate"}, "gone"),
        ({}, {LEAK: "pass", "work()\n            if": "[work() for _ in 'ab']\n            if"}, "gone"),
        ({}, {"[], 30": "[], 0"}, "untested"),
        ({}, {"[], 30": "[], 1", "range(8)": "range(1)"}, "untested"),
        ({}, {"    evaluate(batches)\n": "    pass\n"}, "untested"),
        (LATE, {LEAK: "pass"}, "gone"),
        (LATE, {"[], 30": "[], 12"}, "untested"),
    ],
)
def test_a_leak_is_gone_only_if_its_loop_ran(tmp_path, both, edits, change):
    source = LOOPS
    for name, replacements in (("old", both), ("new", edits)):
        for before, after in replacements.items():
            assert before in source
            source = source.replace(before, after)
        record(tmp_path / name, PYTHON, write_job(tmp_path, source), env=ENVIRONMENT)
    runs = tmp_path / "old", tmp_path / "new"
    assert [one["change"] for one in json.loads(tool("diff", "--json", *runs).stdout)["findings"]] == [change]
    text = tool("diff", *runs).stdout
    assert ("LEAK GONE" in text, text.startswith(f"{NO_REGRESSION}.")) == (change == "gone",) * 2


NATIVE_LOOPS = """
    int cuInit(int), cuDevicePrimaryCtxRetain(void**, int), cuCtxSetCurrent(void*);
    int cuMemAlloc_v2(void**, long), cuMemFree_v2(void*), atoi(const char*);

    int main(int count, char** words) {
      void *context, *block;
      cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
      for (int step = 0; step < 30; ++step) cuMemAlloc_v2(&block, 5 << 20), cuMemFree_v2(block);
      for (int batch = 0; batch < atoi(words[1]); ++batch) {
        cuMemAlloc_v2(&block, 1 << 20), cuMemFree_v2(block);
        if (count > 2) cuMemAlloc_v2(&block, 2 << 20);
      }
    }
"""


def test_so_is_a_leak_in_native_code(tmp_path):
    program, driver = tmp_path / "job", PREFIX / "lib/gpumemtrace/simulator/driver/libcuda.so.1"
    execute(
        "cc",
        "-g",
        write_job(tmp_path, NATIVE_LOOPS, "job.c"),
        driver,
        "-Wl,--allow-shlib-undefined",
        "-o",
        program,
    )
    old = record(tmp_path / "old", program, 30, "leak").folder
    for batches, title in ((30, "LEAK GONE"), (0, "UNTESTED LEAK")):
        assert title in tool("diff", old, record(tmp_path / title, program, batches).folder).stdout


def test_a_failure_is_not_gone_from_a_run_that_died_sooner(job, tmp_path):
    for name, ending in (("old", "driver.allocate(2**40)"), ("new", "typo")):
        execute(*on_gpus(), *preloading(tmp_path / name), *launch(tmp_path / name, job, ending), status=1)
    changes = json.loads(tool("diff", "--json", tmp_path / "old", tmp_path / "new", status=2).stdout)
    assert ([one["change"] for one in changes["findings"]], changes["complete"]) == (["untested"], False)


def test_an_output_replaces_only_its_own_kind(job, healthy, tmp_path):
    writers = [("page", ["report", healthy, "-o"]), ("page", ["diff", healthy, healthy, "--html"])]
    writers += [
        (kind, ["export", healthy, "--format", kind, "-o"]) for kind in ("perfetto", "snapshot", "folded")
    ]
    files = {"script": job.read_bytes(), "site": b"<!doctype html><title>Results</title>", "empty": b""}
    files["trace"] = next(healthy.iterdir()).read_bytes()
    for kind, words in writers:
        tool(*words, tmp_path / kind)
        files[kind] = (tmp_path / kind).read_bytes()
    for kind, words in writers:
        for other, content in files.items():
            (tmp_path / "out").write_bytes(content)
            if other in (kind, "empty"):
                tool(*words, tmp_path / "out")
            else:
                assert lines_with(
                    tool(*words, tmp_path / "out", status=2).stderr, tmp_path / "out", "not replace"
                )
                assert (tmp_path / "out").read_bytes() == content


def test_a_compressed_trace_is_not_passed_over(healthy, tmp_path):
    trace = next(healthy.iterdir())
    shutil.copy(trace, tmp_path / "a.db")
    (tmp_path / "b.db.gz").write_bytes(gzip.compress(trace.read_bytes()))
    assert lines_with(tool("leaks", tmp_path, status=2).stdout, "b.db.gz", "gzip")


def test_the_files_that_macos_adds_are_passed_over(healthy, tmp_path):
    trace = shutil.copy(next(healthy.iterdir()), tmp_path / "a.db")
    (tmp_path / "._a.db").write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X        ".ljust(4096, b"\0"))
    tool("leaks", tmp_path)
    tool("leaks", tmp_path / "._a.db", trace)
    assert "macOS" in tool("leaks", tmp_path / "._a.db", status=2).stderr
