"""The bare preload line on real fine-tuning beside busy threads: the job is unharmed, the answers right."""

import json

import pytest
from support import JOBS, LIBRARY, PYTHON, execute, line_of, on_gpus, summarise, tool

JOB = JOBS / "frameworks" / "distilgpt2_beside_threads.py"
LOGITS_BYTES = 4 * 64 * 50257 * 4


def peaks_of(folder, preload, *flags):
    folder.mkdir()
    line = f'LD_PRELOAD="{preload} $LD_PRELOAD" "$@"'
    job = execute(*on_gpus(), "sh", "-c", line, "sh", PYTHON, JOB, *flags, cwd=folder)
    return json.loads(job.stdout.splitlines()[-1])


def test_trainer_beside_a_pool_of_threads(tmp_path):
    leaky, fixed = tmp_path / "leaky", tmp_path / "fixed"
    unrecorded, recorded = peaks_of(tmp_path / "bare", "", "--leak"), peaks_of(leaky, LIBRARY, "--leak")
    # Which cached block a request gets depends on the threads' timing, and what it asks for does not.
    assert recorded["requested"] == unrecorded["requested"]

    summary = summarise(leaky)
    assert summary["devices"][0]["tensor"]["peak_bytes"] == recorded["allocated"]
    (leak,) = summary["findings"]
    assert (leak["verdict"], leak["locations"][0]["line"]) == ("leak", line_of(JOB, "culprit"))
    assert leak["bytes_per_iteration"] == pytest.approx(LOGITS_BYTES, rel=0.03)
    assert leak["holders"][0]["path"] == "Tuner.predictions[*]"

    peaks_of(fixed, LIBRARY)
    assert summarise(fixed)["findings"] == []
    tool("diff", fixed, leaky, status=1)
    assert "LEAK GONE" in tool("diff", leaky, fixed).stdout
