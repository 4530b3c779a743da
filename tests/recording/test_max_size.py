"""--max-size bounds a trace at every moment, and costs only old detail."""

import json

import pytest
from support import MIB, record_source, tool

LIMIT = 10**6
# The first argument is the number of lines that allocate in each step.
JOB = """
    import ctypes, glob, os, random, sys, time
    from driver import MIB, allocate, cuda, free, start

    start()
    step = compile("blocks.append(allocate(size()))\\n" * int(sys.argv[1]), "model.py", "exec")
    sizes, kept, largest = random.Random(0), [], 0
    for number in range(int(sys.argv[2])):
        blocks = []
        exec(step, {"blocks": blocks, "allocate": allocate, "size": lambda: sizes.randrange(1, 64) << 10})
        kept.append(allocate(2 * MIB))
        if number == 7:
            free(allocate(3000 * MIB))
        for block in blocks:
            free(block)
        largest = max([largest, *map(os.path.getsize, glob.glob(os.environ["GPUMEMTRACE_OUTPUT"] + "/*.db"))])
    print(largest)
    sys.exit(cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(1 << 40)))
"""


def run(folder, lines, steps, *flags, **variables):
    folder.mkdir()
    env = {"GPUMEMTRACE_NVML": "0", "GPUMEMTRACE_CUPTI": "0", **variables}
    return record_source(folder, JOB, lines, steps, flags=flags, env=env, status=2)


def exact_figures(recording):
    summary = recording.summary
    (device,), (failure,) = summary["devices"], summary["failures"]
    return {
        "totals": {name: value for name, value in device["driver"].items() if "seconds" not in name},
        "failure": failure["requested_bytes"],
        "findings": [
            (one["verdict"], one["bytes"], one["locations"][0]["line"]) for one in summary["findings"]
        ],
        "sites": recording.query("SELECT allocations, live_bytes, bytes_at_peak FROM sites ORDER BY id"),
        "timeline": recording.query("SELECT max(greatest_bytes) FROM timeline WHERE device = 0"),
        "slices": recording.query("SELECT max(highest_bytes) FROM slices"),
    }


@pytest.mark.parametrize(("lines", "steps", "flags"), [(1000, 64, []), (100, 400, ["--full"])])
def test_a_bounded_trace_has_the_same_figures(tmp_path, lines, steps, flags):
    whole = run(tmp_path / "whole", lines, steps, *flags)
    bounded = run(tmp_path / "bounded", lines, steps, *flags, "--max-size", "1 MB")
    assert whole.trace.stat().st_size > 1.5 * LIMIT
    assert LIMIT / 4 < bounded.trace.stat().st_size <= LIMIT
    assert bounded.printed <= LIMIT
    figures = exact_figures(bounded)
    assert figures == exact_figures(whole)
    assert figures["totals"]["peak_bytes"] > 3000 * MIB
    assert "leak" in [verdict for verdict, *_ in figures["findings"]]
    assert "--max-size" in json.dumps(bounded.summary["processes"])
    assert "--max-size" not in json.dumps(whole.summary["processes"])
    for name in ("perfetto", "snapshot"):
        assert "--max-size" in tool("export", "--format", name, "-o", tmp_path / name, bounded.trace).stderr


def test_the_latest_events_stay_and_the_rest_are_counted(tmp_path):
    bounded = run(tmp_path / "job", 100, 400, "--full", GPUMEMTRACE_MAX_SIZE="1MB")
    ((first, last, count),) = bounded.query("SELECT min(id), max(id), count(*) FROM events")
    assert last == 400 * 201 + 2
    assert count == last - first + 1
    assert bounded.query("SELECT unlisted_events FROM process") == [(first - 1,)]


def test_the_events_before_an_old_failure_stay(tmp_path):
    source = """
        import torch
        for number in range(40_000):
            torch.empty(512, device="cuda")
            if number == 1000:
                try:
                    torch.empty(1 << 40, device="cuda")
                except torch.OutOfMemoryError:
                    pass
    """
    bounded = record_source(tmp_path, source, flags=["--full", "--max-size", "1MB"])
    before = "SELECT count(*) FROM events WHERE time_ns < (SELECT time_ns FROM failures)"
    assert bounded.query(before) == [(256,)]


def test_stacks_that_cannot_fit_end_the_recording_and_not_the_job(tmp_path):
    bounded = run(tmp_path / "job", 20_000, 2, "--max-size", "1MB")
    assert bounded.trace.stat().st_size <= LIMIT
    assert bounded.printed <= LIMIT
    assert "--max-size" in json.dumps(bounded.summary["processes"])


@pytest.mark.parametrize(("size", "cause"), [("lots", "is not a size"), ("100", "less than the 1 MB")])
def test_a_bad_size_is_refused_before_the_job_starts(tmp_path, size, cause):
    result = tool("run", "--max-size", size, "--", "touch", tmp_path / "ran", status=2, cwd=tmp_path)
    assert cause in result.stderr
    assert not (tmp_path / "ran").exists()
