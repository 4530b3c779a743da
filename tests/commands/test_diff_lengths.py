"""`gpumemtrace diff` on PyTorch training runs of different length."""

import itertools
import re

import pytest
from json_schema import checked
from reading import regressions_in
from support import JOBS, MIB, PYTHON, lines_with, record, tool

HEALTHY = {
    "plain": (1, 12, 60),
    "buffer": (12, 60, 500),
    "curriculum": (12, 60),
    "average": (12, 60),
    "retains": (2, 12),
}
OTHERS = (
    "leak:4 leak:12 leak:60 leak:500 leak,faster:12 leak,wide:12 leak,wide:60 leak,saves:60 "
    "leak,joins:30 leak,joins:60 wide:60 expandable:12 leak,pause48:500 leak,pause62:500 "
    "leak,library:60 crowds:30 crowds:200 crowds,library:30"
)


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    jobs = [f"{habit}:{steps}" for habit, lengths in HEALTHY.items() for steps in lengths] + OTHERS.split()
    run = record(tmp_path_factory.mktemp("lengths"), PYTHON, JOBS / "run_lengths.py", *jobs)

    def compare_jobs(*names, text=False):
        traces = [next(run.folder.glob(f"*.{run.printed[name]}.db")) for name in names]
        if text:
            return tool("diff", *traces, status=None).stdout
        return checked("Diff", tool("diff", "--json", *traces, status=None).stdout)

    return compare_jobs


def findings_in(changes):
    return [(finding["change"], finding["verdict"]) for finding in changes["findings"]]


@pytest.mark.parametrize("habit", HEALTHY)
def test_a_healthy_job_does_not_regress_by_its_length(compare, habit):
    for old, new in itertools.permutations(HEALTHY[habit], 2):
        changes = compare(f"{habit}:{old}", f"{habit}:{new}")
        assert changes["reasons"] == [], (old, new)
        assert findings_in(changes) == ([("same", "retained")] if habit == "retains" else []), (old, new)
        assert changes["settings"] == changes["packages"] == []


def test_a_leak_is_the_same_at_any_length(compare):
    for old, new in itertools.permutations((4, 12, 60, 500), 2):
        changes = compare(f"leak:{old}", f"leak:{new}")
        assert (changes["reasons"], findings_in(changes)) == ([], [("same", "leak")]), (old, new)
        assert (changes["lengths"]["old_iterations"], changes["lengths"]["new_iterations"]) == (old, new)
    assert compare("crowds:200", "crowds:30")["reasons"] == []
    assert compare("leak,joins:30", "leak,joins:60")["reasons"] == []


@pytest.mark.parametrize("paused", ["leak,pause48:500", "leak,pause62:500"])
def test_a_pause_near_the_cut_changes_nothing(compare, paused):
    assert compare("leak:60", paused)["reasons"] == compare(paused, "leak:60")["reasons"] == []


def test_no_part_of_the_next_iteration_counts_at_equal_length(compare):
    tensors = compare("leak:4", "leak:12")["peaks"][0]
    assert tensors["new_compared_bytes"] == tensors["old_bytes"]


def test_peaks_are_given_whole_and_at_equal_length(compare):
    tensors = compare("leak:12", "leak:60")["peaks"][0]
    assert tensors["new_bytes"] > tensors["old_bytes"] + 64 * MIB
    assert tensors["new_compared_bytes"] == tensors["old_compared_bytes"] == tensors["old_bytes"]
    lengths = compare("leak:12", "leak:60")["lengths"]
    assert re.search(r"new\D+60\D+old\D+12", lengths["text"])
    assert lengths["text"] in compare("leak:12", "leak:60", text=True)


@pytest.mark.parametrize(
    ("old", "new", "regression"),
    [
        ("leak:60", "leak,faster:12", ("worse", "leak")),
        ("leak:12", "leak,wide:60", ("peak", "tensor")),
        ("leak:500", "leak,wide:60", ("peak", "tensor")),
        ("leak:12", "leak,saves:60", ("peak", "tensor")),
        ("leak:500", "leak,library:60", ("peak", "driver")),
        ("crowds:200", "crowds,library:30", ("peak", "driver")),
        ("plain:12", "wide:60", ("peak", "tensor")),
        ("plain:60", "leak:12", ("new", "leak")),
        ("plain:1", "leak:60", ("new", "leak")),
        ("buffer:60", "leak:500", ("new", "leak")),
        ("plain:60", "retains:12", ("new", "retained")),
    ],
)
def test_length_hides_no_regression(compare, old, new, regression):
    changes = compare(old, new)
    assert changes["regression"] and regression in regressions_in(changes)


def test_a_changed_finding_has_both_amounts(compare):
    (finding,) = compare("leak:60", "leak,faster:12")["findings"]
    assert [finding[side]["bytes_per_iteration"] for side in ("old", "new")] == [2 * MIB, 4 * MIB]
    text = compare("leak:60", "leak,faster:12", text=True)
    assert lines_with(text, "old +2.00 MiB", "new +4.00 MiB")


def test_an_allocator_setting_that_the_script_makes(compare):
    assert compare("plain:12", "expandable:12")["settings"] == [
        {"name": "PYTORCH_CUDA_ALLOC_CONF", "old": None, "new": "expandable_segments:True"},
        {"name": "PyTorch's segments", "old": "fixed", "new": "expandable or pooled"},
    ]
