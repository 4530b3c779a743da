"""phase(), step() and mark(), from Python and from C, and load(), which reads them back."""

import json

import gpumemtrace
import pandas
import pytest
from support import JOBS, MIB, PREFIX, PYTHON, execute, lines_with, on_gpus, record, record_source, write_job

LABELLED = """
    import json
    import driver
    import gpumemtrace

    @gpumemtrace.phase("warm up")
    def warm_up():
        driver.free(driver.allocate(64 * driver.MIB))

    driver.start()
    warm_up()
    gpumemtrace.mark("ready \\x1b[31m")
    kept = []
    with gpumemtrace.phase("serve"):
        for request in range(30):
            kept.append(driver.allocate(2 * driver.MIB))
            gpumemtrace.step()
    try:
        with gpumemtrace.phase("fails"):
            raise KeyError
    except KeyError:
        driver.free(driver.allocate(4 * driver.MIB))
    own = gpumemtrace.load().marks if gpumemtrace.is_active() else None
    print(json.dumps(own and [mark["name"] for mark in own]))
"""

NATIVE = """
    #include <gpumemtrace.h>
    #include <stdio.h>

    int main(void) {
      void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;
      int (*start)(unsigned), (*retain)(void**, int), (*choose)(void*), (*allocate)(uint64_t*, size_t);
      uint64_t address, phase;
      *(void**)&start = dlsym(cuda, "cuInit");
      *(void**)&retain = dlsym(cuda, "cuDevicePrimaryCtxRetain");
      *(void**)&choose = dlsym(cuda, "cuCtxSetCurrent");
      *(void**)&allocate = dlsym(cuda, "cuMemAlloc_v2");
      if (start(0) || retain(&context, 0) || choose(context)) return 1;
      gpumemtrace_mark("ready");
    #ifdef __cplusplus
      gpumemtrace::ScopedPhase scoped("scoped");
    #endif
      phase = gpumemtrace_begin_phase("serve");
      for (int request = 0; request < 30; ++request) {
        if (allocate(&address, 2 << 20)) return 1;
        gpumemtrace_step();
      }
      gpumemtrace_end_phase(phase);
      return dlerror() != NULL || puts("done") < 0;
    }
"""


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record_source(tmp_path_factory.mktemp("labelled"), LABELLED)


@pytest.fixture(scope="module")
def job(recording):
    return gpumemtrace.load(recording.folder)


def test_growth_is_told_in_the_jobs_own_phase_and_steps(job, recording):
    (leak,) = job.findings
    assert (leak["verdict"], leak["phase_name"], leak["bytes_per_iteration"]) == ("leak", "serve", 2 * MIB)
    assert (leak["file"], leak["function"]) == (str(JOBS / "driver.py"), "allocate")
    assert leak["during"] == "serve" and job.summary == recording.summary
    assert lines_with(job.text(brief=True), leak["headline"], "per step", "serve")


SERVING = """
    import threading
    import gpumemtrace
    import torch

    def upload():
        with gpumemtrace.phase("upload"):
            has_begun.set()
            threading.Event().wait()

    has_begun = threading.Event()
    model, kept = torch.nn.Linear(512, 512).cuda().eval(), []
    with gpumemtrace.phase("whole job"), torch.no_grad():
        with gpumemtrace.phase("warm up"):
            model(torch.empty(8, 512, device="cuda"))
        threading.Thread(target=upload, daemon=True).start()
        has_begun.wait()
        for request in range(1000):
            with gpumemtrace.phase("parse"):
                batch = torch.empty(64, 512, device="cuda")
            with gpumemtrace.phase("serve"), gpumemtrace.phase("odd" if request % 2 else "even"):
                kept.append(model(batch))
            gpumemtrace.step()
"""


def test_a_models_loop_keeps_its_category_and_is_told_with_the_jobs_phase(tmp_path):
    (leak,) = record_source(tmp_path, SERVING).summary["findings"]
    assert (leak["phase"], leak["during"], leak["bytes_per_iteration"]) == ("eval", "serve", MIB // 8)
    assert lines_with(leak["headline"], "+128 KiB", "step", "eval", "serve")


def test_a_phase_ends_with_its_function_or_its_error(job):
    warm_up, serve, fails = (span for span in job.spans if span["name"] != "gpumemtrace.step")
    assert [span["name"] for span in (warm_up, serve, fails)] == ["warm up", "serve", "fails"]
    assert warm_up["end_seconds"] <= job.marks[0]["start_seconds"] <= serve["start_seconds"]
    assert fails["end_seconds"] <= job.timeline[-1]["end_seconds"]


def test_a_job_reads_its_own_trace_while_it_runs(recording):
    (name,) = recording.printed
    assert name.startswith("ready ")


def test_the_tables_go_straight_into_pandas(job):
    timeline = pandas.DataFrame(job.timeline).query("layer == 'driver'")
    assert timeline.greatest_bytes.max() == 64 * MIB
    assert timeline.last_bytes.iloc[-1] == 60 * MIB
    assert pandas.DataFrame(job.findings).verdict.tolist() == ["leak"]


def test_unrecorded_the_calls_do_nothing(tmp_path):
    script = write_job(tmp_path, LABELLED)
    result = execute(*on_gpus(), PYTHON, script, cwd=tmp_path, env={"PYTHONPATH": str(JOBS)})
    assert (json.loads(result.stdout), result.stderr) == (None, "")
    assert list(tmp_path.iterdir()) == [script]


def test_mistakes_are_named(tmp_path):
    with pytest.raises(TypeError, match=r"\bstr\b.*function"):
        gpumemtrace.phase(lambda: None)
    (tmp_path / "notes.db").write_text("not a trace")
    with pytest.raises(gpumemtrace.Error, match=r"notes\.db"):
        gpumemtrace.load(tmp_path / "notes.db")
    with pytest.raises(gpumemtrace.Error, match="trace's path"):
        gpumemtrace.load()


@pytest.mark.parametrize(
    "language", [("cc", "-std=c99", "-xc"), ("c++", "-std=c++11", "-xc++")], ids=["C", "C++"]
)
def test_the_header_gives_native_programs_the_same_calls(tmp_path, language):
    program = tmp_path / "program"
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{PREFIX}/include"]
    execute(*language, *strict, write_job(tmp_path, NATIVE, "program.c"), "-o", program, "-ldl")
    assert execute(*on_gpus(), program).stdout == "done\n"

    job = gpumemtrace.load(record(tmp_path / "trace", program).folder)
    (leak,) = job.findings
    assert (leak["phase_name"], leak["bytes_per_iteration"]) == ("serve", 2 * MIB)
    assert [mark["name"] for mark in job.marks] == ["ready"]
    assert ("scoped" in {span["name"] for span in job.spans}) == (language[0] == "c++")
