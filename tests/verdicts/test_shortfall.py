"""A failed job's estimated shortfall, against what the same job takes with no limit."""

import pytest
from support import MIB, PYTHON, ROOT, alarms, record


def test_an_estimated_shortfall_is_what_the_job_takes_with_no_limit(tmp_path):
    job = ROOT / "examples" / "finetune_too_big.py"
    (failure,) = record(tmp_path / "limited", PYTHON, job, status=1).summary["failures"]
    unlimited = (
        "import runpy, torch; torch.cuda.set_per_process_memory_fraction = print;"
        "runpy.run_path(%r, {}, '__main__')"
    )
    summary = record(tmp_path / "free", PYTHON, "-c", unlimited % str(job)).summary
    assert alarms(summary) == []
    assert "eval" not in {phase["category"] for phase in summary["phases"]}
    assert (failure["limit_bytes"], failure["shortfall_is"]) == (3072 * MIB, "estimated")
    lacking = summary["devices"][0]["tensor"]["peak_bytes"] - failure["limit_bytes"]
    assert failure["shortfall_bytes"] == pytest.approx(lacking, rel=0.02)
