"""`gpumemtrace diff` on recordings of one job with different faults."""

import shutil

import pytest
from json_schema import checked
from reading import regressions_in
from support import JOBS, MIB, PYTHON, lines_with, record, record_source, tool, write_job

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
    def record_job(steps=20, leak=0, weights=100, source=JOB):
        return record_source(tmp_path_factory.mktemp("run"), source, steps, leak, weights).folder

    return record_job


def compare(old, new, *flags):
    result = tool("diff", "--json", *flags, old, new, status=None)
    changes = checked("Diff", result.stdout)
    assert result.returncode == changes["regression"]
    return changes


def rises_in(changes):
    return [
        (peak["layer"], peak["rank"], peak["device"], peak["new_bytes"] - peak["old_bytes"])
        for peak in changes["peaks"]
        if peak["regression"]
    ]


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
    assert lines_with(tool("diff", healthy, leaking, status=1).stdout, "NEW LEAK", "GPU 0", "+2.00 MiB")

    fixed = compare(leaking, healthy)
    assert (fixed["regression"], fixed["findings"][0]["change"]) == (False, "gone")


@pytest.mark.parametrize(("steps", "leak", "change"), [(10, 4, "worse"), (40, 2, "same"), (30, 1, "better")])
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
    for text, is_noted in {"5": True, "0.05": True, "0": False, "5B": False, "1000000": False}.items():
        assert ("in bytes" in tool("diff", "--tolerance", text, old, new, status=1).stderr) == is_noted
    assert "'lots'" in tool("diff", "--tolerance", "lots", old, new, status=2).stderr


def test_a_new_failure_is_a_regression_though_no_peak_rose(tmp_path_factory):
    source = """
        import sys, torch
        kept = torch.empty(8, device="cuda")
        torch.empty(int(sys.argv[1]), device="cuda")
    """
    old = record_source(tmp_path_factory.mktemp("old"), source, 0)
    new = record_source(tmp_path_factory.mktemp("new"), source, 2**40, status=1)
    changes = compare(old.folder, new.folder)
    assert regressions_in(changes) == [("new", "does-not-fit")]
    failure, finding = changes["reasons"]
    assert lines_with(failure, "GPU 0", "out of memory") and lines_with(finding, "GPU 0", "shortfall")
    assert not compare(new.folder, new.folder)["regression"]


def test_runs_match_across_launchers_and_gpus(tmp_path_factory):
    def run_on(device, weights, **env):
        source = JOB.replace("driver.start()", f"driver.start({device})")
        return record_source(tmp_path_factory.mktemp("run"), source, 1, 0, weights, gpus="2x1GiB", env=env)

    plain, ranked = run_on(0, 100), run_on(1, 200, RANK="5")
    changes = compare(plain.folder, ranked.folder)
    assert rises_in(changes) == [("driver", 5, 1, 100 * MIB)]
    (reason,) = changes["reasons"]
    assert lines_with(reason, "driver", "GPU 1", "rank 5", "100 MiB")

    shutil.copy(run_on(0, 200, RANK="4").trace, ranked.folder)
    assert "nothing to compare" in tool("diff", plain.folder, ranked.folder, status=2).stderr
    shutil.copy(run_on(0, 150, RANK="0").trace, ranked.folder)
    changes = compare(plain.folder, ranked.folder)
    assert (rises_in(changes), len(changes["reasons"])) == ([("driver", 0, 0, 50 * MIB)], 1)


def test_many_ranks_are_told_once_and_a_leak_that_spreads_is_worse(tmp_path):
    def run_ranks(name, leaks, weights=1000):
        for rank, leak in enumerate(leaks):
            (tmp_path / name).mkdir(exist_ok=True)
            record_source(tmp_path / name, JOB, 10, leak, weights, env={"RANK": str(rank)})
        return tmp_path / name / "trace"

    one, all_ranks = run_ranks("one", [0, 2, 0]), run_ranks("all", [2, 2, 2])
    changes = compare(one, all_ranks)
    assert regressions_in(changes) == [("worse", "leak")] and changes["findings"][0]["ranks"] == [0, 1, 2]
    (reason,) = changes["reasons"]
    assert lines_with(reason, "worse leak", "rank 0", "2 more")
    assert [finding["change"] for finding in compare(all_ranks, one)["findings"]] == ["better"]
    text = tool("diff", one, run_ranks("heavy", [0, 2, 0], 2000), status=1).stdout
    assert len(lines_with(text, "driver peak", "rank 0", "2 more", "1000 MiB")) == 1
    assert text.count("weights * driver.MIB") == 1


CHECKOUT = """
    import ctypes
    import driver, layers

    address, allocate = ctypes.byref(ctypes.c_uint64()), driver.cuda.cuMemAlloc_v2

    def load():
        allocate(address, 1 << 20)
        allocate(address, 2 << 20)
        allocate(address, 2 << 20)

    driver.start()
    load()
    layers.build(allocate, address)
    for step in range(20):
        status = allocate(address, ctypes.c_size_t(3 << 20))
"""
LAYERS = """
    import driver, threading

    def fill(allocate, address):
        driver.start()
        allocate(address, 4 << 20)

    def build(*arguments):
        thread = threading.Thread(target=fill, args=arguments)
        thread.start()
        thread.join()
"""


def record_checkout(folder, releases, source=CHECKOUT, library=LAYERS, name="job.py", **env):
    """A job beside a virtual environment, in which a library allocates with no line of the job's above it."""
    packages = folder / "venv" / "lib" / "site-packages"
    for release in releases.split():
        (packages / f"{release}.dist-info").mkdir(parents=True)
    write_job(packages, library, "layers.py")
    env["PYTHONPATH"] = f"{JOBS}:{packages}"
    return record(folder / "trace", PYTHON, write_job(folder, source, name), env=env).folder


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    return record_checkout(folder, "layers-1.0 Other_Tool-3 same-1 dropped-1", NCCL_BUFFSIZE="1024")


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        ("job.py", {"def load": "\n\n    def load", "load": "load_weights"}),
        ("job_v2.py", {"load": "load_weights", "status = allocate(": "status = allocate(\n        "}),
        ("job_v2.py", {"status = ": "code  =  ", "1 << 20)": "1<<20)  # the bias"}),
        ("job.py", {"load():": "load():\n        if False:\n            allocate(address, 2 << 20)"}),
    ],
)
def test_lines_match_after_edits_and_an_upgrade_in_another_checkout(checkout, tmp_path, edits, name):
    source = CHECKOUT
    for before, after in edits.items():
        source = source.replace(before, after)
    library = "\n\n" + LAYERS.replace("allocate(address, 4", "_ = allocate(address, 4")
    changes = compare(checkout, record_checkout(tmp_path, "layers-2.0", source, library, name))
    assert ([finding["change"] for finding in changes["findings"]], changes["sites"]) == (["same"], [])


def test_an_edited_line_is_shown_with_its_old_text(checkout, tmp_path):
    edited = record_checkout(tmp_path, "layers-1.0", CHECKOUT.replace("3 << 20", "5 << 20"))
    changes = compare(checkout, edited)
    assert [finding["change"] for finding in changes["findings"]] == ["worse"]
    (site,) = changes["sites"]
    assert (site["old_bytes_at_peak"], site["new_bytes_at_peak"]) == (60 * MIB, 100 * MIB)
    assert "3 << 20" in site["old_location"]["source"]
    assert f"was {site['old_location']['source']}" in tool("diff", checkout, edited, status=1).stdout


def test_changed_packages_and_settings_are_listed(checkout, tmp_path):
    releases = "layers-2.0 other.tool-4 same-1 added-0.1"
    upgraded = record_checkout(tmp_path, releases, CUDA_MODULE_LOADING="LAZY", API_TOKEN="a secret")
    changes = compare(checkout, upgraded)
    assert [tuple(package.values()) for package in changes["packages"]] == [
        ("layers", "1.0", "2.0", True),
        ("added", None, "0.1", False),
        ("dropped", "1", None, False),
        ("other-tool", "3", "4", False),
    ]
    assert [tuple(setting.values()) for setting in changes["settings"]] == [
        ("CUDA_MODULE_LOADING", None, "LAZY"),
        ("NCCL_BUFFSIZE", "1024", None),
    ]
    assert b"a secret" not in next(upgraded.iterdir()).read_bytes()
    text = tool("diff", checkout, upgraded).stdout
    assert "1.0 -> 2.0" in text
    assert "1024 -> not set" in text
