"""Each job of tests/cases gets the answer in expected.tsv, and its fixed twin gets no alarm."""

import csv
import re

import pytest
from support import MIB, PYTHON, ROOT, alarms, record

FOLDER = ROOT / "tests" / "cases"
with open(FOLDER / "expected.tsv") as table:
    CASES = list(csv.DictReader(table, delimiter="\t"))


def run(folder, case, *flags):
    recording = record(
        folder, PYTHON, FOLDER / f"{case['name']}.py", *flags, gpus=f"{case['gpus']}x80GiB", status=None
    )
    peak = int(re.search(r" peak=(\d+)", recording.stdout)[1])
    assert recording.summary["devices"][0]["tensor"]["peak_bytes"] == peak
    return recording.summary


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(tmp_path, case):
    summary = run(tmp_path / "faulty", case)
    if case["verdict"] == "none":
        assert alarms(summary) == []
        return
    (finding,) = summary["findings"]
    assert (finding["verdict"], finding["layer"]) == (case["verdict"], case["layer"])
    assert "# culprit" in finding["locations"][0]["source"]
    assert case["phase"] == "-" or finding["phase"] in case["phase"].split("|")
    assert case["holder"] == "-" or case["holder"] in finding["holders"][0]["path"]
    if case["mib_per_iteration"] != "-":
        assert finding["bytes_per_iteration"] / MIB == pytest.approx(
            float(case["mib_per_iteration"]), rel=0.15
        )
    assert finding["advice"]
    assert alarms(run(tmp_path / "fixed", case, "--fixed")) == []
