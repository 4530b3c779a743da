"""`gpumemtrace diff` on recordings of one job with different faults."""

import json
import shutil

import pytest
from support import MIB, record_source, tool

JOB = """
    import ctypes, sys
    import driver

    def allocate(mib):
        return driver.cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(mib * driver.MIB))

    steps, leak, weights = map(int, sys.argv[1:])
    address = ctypes.c_uint64()
    driver.start()
    driver.cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(weights * driver.MIB))
    for step in range(steps):
        driver.free(driver.allocate(driver.MIB))
        allocate(leak)
"""


@pytest.fixture
def run(tmp_path_factory):
    def record(steps=20, leak=0, weights=100, source=JOB):
        return record_source(tmp_path_factory.mktemp("run"), source, steps, leak, weights).folder

    return record


def compare(old, new, *flags):
    result = tool("diff", "--json", *flags, old, new, status=None)
    changes = json.loads(result.stdout)
    assert result.returncode == changes["regression"]
    return changes


def test_a_healthy_job_equals_a_longer_run_of_itself_with_moved_lines(run):
    changes = compare(run(), run(steps=200, source="\n\n" + JOB))
    assert (changes["regression"], changes["findings"], changes["sites"]) == (False, [], [])
    assert changes["simulated"]


def test_a_leak_that_begins_and_stops(run):
    healthy, leaking = run(), run(leak=2)
    changes = compare(healthy, leaking)
    assert changes["regression"]
    assert [(finding["change"], finding["bytes_per_iteration"]) for finding in changes["findings"]] == [
        ("new", 2 * MIB)
    ]
    assert [(peak["layer"], peak["old_bytes"], peak["new_bytes"]) for peak in changes["peaks"]] == [
        ("driver", 101 * MIB, 140 * MIB),
        ("process", 632 * MIB, 670 * MIB),
    ]
    site = changes["sites"][0]
    assert (site["location"]["function"], site["old_bytes_at_peak"], site["new_bytes_at_peak"]) == (
        "allocate",
        0,
        40 * MIB,
    )
    assert "NEW LEAK on GPU 0: +2.00 MiB" in tool("diff", healthy, leaking, status=1).stdout

    mended = compare(leaking, healthy)
    assert (mended["regression"], mended["findings"][0]["change"]) == (False, "gone")


@pytest.mark.parametrize(("steps", "leak", "change"), [(10, 4, "worse"), (15, 2, "same"), (30, 1, "better")])
def test_leaks_compare_by_rate(run, steps, leak, change):
    changes = compare(run(leak=2), run(steps=steps, leak=leak, source="\n" + JOB))
    assert [finding["change"] for finding in changes["findings"]] == [change]
    assert changes["regression"] == (change == "worse")


def test_tolerance(run):
    old, new = run(), run(weights=110)
    assert not compare(old, run(weights=104))["regression"]
    assert compare(old, new)["regression"]
    tolerances = {"9%": True, "10 %": False, "9MiB": True, "10 mib": False}
    assert {text: compare(old, new, "--tolerance", text)["regression"] for text in tolerances} == tolerances
    assert "'lots' is not a size" in tool("diff", "--tolerance", "lots", old, new, status=2).stderr


def test_a_new_failure_is_a_regression_though_no_peak_rose(tmp_path_factory):
    source = """
        import sys, torch
        kept = torch.empty(8, device="cuda")
        torch.empty(int(sys.argv[1]), device="cuda")
    """
    old = record_source(tmp_path_factory.mktemp("old"), source, 0)
    new = record_source(tmp_path_factory.mktemp("new"), source, 2**40, status=1)
    assert compare(old.folder, new.folder)["reasons"] == [
        "GPU 0 now runs out of memory",
        "a new shortfall on GPU 0",
    ]
    assert not compare(new.folder, new.folder)["regression"]


def test_runs_match_across_launchers_and_gpus(tmp_path_factory):
    def run_on(device, weights, **env):
        source = JOB.replace("driver.start()", f"driver.start({device})")
        return record_source(tmp_path_factory.mktemp("run"), source, 1, 0, weights, gpus="2x1GiB", env=env)

    plain, ranked = run_on(0, 100), run_on(1, 200, RANK="5")
    assert compare(plain.folder, ranked.folder)["reasons"] == [
        "the driver peak on GPU 1 of rank 5 rose by 100 MiB"
    ]

    shutil.copy(run_on(0, 200, RANK="4").trace, ranked.folder)
    assert "nothing to compare" in tool("diff", plain.folder, ranked.folder, status=2).stderr
    shutil.copy(run_on(0, 150, RANK="0").trace, ranked.folder)
    assert compare(plain.folder, ranked.folder)["reasons"] == [
        "the driver peak on GPU 0 of rank 0 rose by 50.0 MiB"
    ]


def test_two_runs_in_one_folder_are_pointed_out(run):
    mended, stale = run(), run(leak=2)
    shutil.copy(next(mended.iterdir()), stale)
    assert "give each run a folder of its own" in tool("diff", mended, stale, status=1).stdout
