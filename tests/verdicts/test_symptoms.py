"""The examples get the answers that docs/symptoms.md prints, word for word."""

import re
from importlib.metadata import version

import pytest
from support import MIB, PYTHON, ROOT, alarms, record, tool

PAGE = (ROOT / "docs" / "symptoms.md").read_text()
SHOWN = re.findall(r"```console\n\$ gpumemtrace run --simulate (\S+) python (\S+)\n(.*?)```", PAGE, re.DOTALL)
SIZE = re.compile(r"[\d.]+(?= [KMG]iB)")


def test_every_example_is_on_the_page():
    examples = {f"examples/{path.name}" for path in (ROOT / "examples").glob("*.py")}
    assert examples <= {job for _, job, _ in SHOWN}


@pytest.mark.parametrize(("gpus", "job", "text"), SHOWN, ids=[job for _, job, _ in SHOWN])
def test_the_page_shows_real_output(tmp_path, gpus, job, text):
    run = record(tmp_path, PYTHON, job, gpus=gpus, cwd=ROOT, status=None)
    assert run.summary["findings"]
    printed = tool("summary", run.folder, cwd=ROOT).stdout
    if not version("torch").startswith("2.11."):
        # The page is of 2.11. Another version keeps other workspaces, so only the verdict is the same.
        assert printed.partition(":")[0] == text.partition(":")[0]
        return
    assert SIZE.sub("SIZE", printed).startswith(SIZE.sub("SIZE", text))
    # Libraries branch on values that the simulator does not compute, which can move a size's last digit.
    shown = [float(number) for number in SIZE.findall(text)]
    assert [float(number) for number in SIZE.findall(printed)][: len(shown)] == pytest.approx(shown, rel=0.01)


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
