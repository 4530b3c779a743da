"""What CUPTI 12 and 13 add to the summary, and whose library is used."""

import pytest
from support import JOBS, MIB, PREFIX, PYTHON, execute, lines_with, record, record_source, tool, write_job

SIMULATOR = PREFIX / "lib/gpumemtrace/simulator"
LIBRARIES = {12: SIMULATOR / "cupti12/libcupti.so.12", 13: SIMULATOR / "preload/libcupti.so.13"}
WORK = [PYTHON, JOBS / "gpu_work.py"]

# The simulator preloads its CUPTI 13.
WITHOUT_CUPTI = [
    "sh",
    "-c",
    'LD_PRELOAD=$(echo "$LD_PRELOAD" | sed "s/:[^:]*libcupti[^:]*//") exec "$@"',
    "sh",
]


def cupti_of(run):
    return run.summary["processes"][0]["cupti"]


def work_of(run):
    return {total["kind"]: (total["count"], total["bytes"]) for total in cupti_of(run)["work"]["totals"]}


@pytest.mark.parametrize("major", LIBRARIES)
def test_records_of_each_revision(tmp_path, major):
    command = [*WITHOUT_CUPTI, *WORK, 3, LIBRARIES[major]]
    module_cost = {"GPUMEMTRACE_SIM_MODULE": str(8 * MIB)}
    run = record(tmp_path, *command, flags=["--kernels", "--full"], env=module_cost)
    cupti = cupti_of(run)
    assert (cupti["state"], cupti["library"], cupti["jobs_own"]) == ("recording", str(LIBRARIES[major]), True)
    (pool,) = cupti["pools"]
    assert pool["peak_bytes"] >= pool["peak_used_bytes"] == 48 * MIB
    assert cupti["static"] == {
        "devices": [{"device": 0, "bytes": 4 * MIB}],
        "largest": [{"device": 0, "name": "simulated_variables", "bytes": 4 * MIB}],
    }
    assert {loads["kind"]: loads["count"] for loads in cupti["loads"]} == {"module": 1, "function": 2}
    assert work_of(run) == {"kernel": (4, 0), "to-device": (3, 3 * 4096), "to-host": (1, 1024)}
    assert cupti["work"]["longest_kernels"][0]["name"] == "scale(float*, int)"
    assert cupti["work"]["note"] is None
    listed = "SELECT count(*) FROM cupti_work, process WHERE start_ns BETWEEN 0 AND duration_ns"
    assert run.query(listed) == [(8,)]
    text = tool("summary", run.folder).stdout
    for terms in ("pool", "48.0 MiB"), ("static", "GPU 0", "4.00 MiB"), ("1 module",), ("kernels: 4",):
        assert lines_with(text, *terms)


def test_a_long_job_is_folded_and_still_counted(tmp_path):
    run = record(tmp_path, *WORK, 40_000, flags=["--kernels"])
    assert work_of(run) == {"kernel": (40_001, 0), "to-device": (40_000, 40_000 * 4096), "to-host": (1, 1024)}
    assert run.query("SELECT max(position) < 1024 FROM cupti_windows") == [(1,)]
    assert run.query("SELECT count(*) FROM cupti_work") == [(0,)]


def test_kernels_are_recorded_only_on_request(tmp_path):
    run = record(tmp_path, *WORK, 3)
    assert cupti_of(run)["work"] is None
    assert run.query("SELECT count(*) FROM cupti_windows") == [(0,)]


def test_missing_kernels_are_explained(tmp_path):
    off = record(tmp_path / "off", *WORK, 3, flags=["--kernels"], env={"GPUMEMTRACE_CUPTI": "0"})
    assert "GPUMEMTRACE_CUPTI" in cupti_of(off)["state"]
    assert lines_with(off.summary_text, "not recorded", cupti_of(off)["state"])
    source = """
        import ctypes, gpu_work

        ctypes.CDLL(None).cuptiActivityEnable(0)
        gpu_work.scale()
    """
    cut = record_source(tmp_path, source, 3, flags=["--kernels"])
    assert work_of(cut)["kernel"] == (4, 0)
    assert lines_with(cupti_of(cut)["work"]["note"], "only", "another profiler")


def test_a_cupti_is_loaded_only_where_the_job_will_bring_none(tmp_path):
    source = """
        int cuInit(int), cuDevicePrimaryCtxRetain(void**, int);
        int main(void) { void* context; return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0); }
    """
    program = tmp_path / "program"
    link = [SIMULATOR / "driver/libcuda.so.1", "-Wl,--allow-shlib-undefined"]
    execute("cc", write_job(tmp_path, source, "program.c"), *link, "-o", program)

    def recorded(name, *command, flags=()):
        env = {"LD_LIBRARY_PATH": str(LIBRARIES[13].parent)}
        cupti = cupti_of(record(tmp_path / name, *WITHOUT_CUPTI, *command, flags=flags, env=env))
        return cupti["state"], cupti["jobs_own"]

    assert recorded("native", program) == ("recording", False)
    state, is_jobs_own = recorded("python", *WORK, 1)
    assert lines_with(state, "not loaded", "libcupti") and is_jobs_own is None
    assert recorded("asked", *WORK, 1, flags=["--kernels"]) == ("recording", False)
