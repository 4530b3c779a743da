"""A job on real PyTorch behaves the same when it is recorded as with nothing of ours in it."""

import re
import sqlite3
from contextlib import closing

import pytest
from support import PYTHON, ROOT, Recording, execute, on_gpus, record

JOBS = ROOT / "tests" / "agent"
CASES = [
    name
    for file in ("torch_cases.py", "plain_cases.py")
    for name in re.findall(r"@case\ndef (\w+)", (JOBS / file).read_text())
]


def rows_of(run, query):
    """From the traces of the job and of its children."""
    rows = []
    for trace in run.folder.glob("*.db"):
        with closing(sqlite3.connect(trace)) as database:
            rows += database.execute(query).fetchall()
    return rows


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    command, environment = (PYTHON, JOBS / "torch_cases.py"), {"PYTHONPATH": str(JOBS / "site")}
    plain = execute(*on_gpus(), *command, env=environment)
    recorded = record(tmp_path_factory.mktemp("agent"), *command, env=environment)
    return Recording(None, plain.stdout, plain.stderr), recorded


@pytest.mark.parametrize("case", CASES)
def test_the_job_sees_no_difference(runs, case):
    without, with_agent = runs
    assert with_agent.printed[case] == without.printed[case]


def test_whole_graphs_compile(runs):
    assert [failures for *_, failures in runs[1].printed["compilation"]] == [[False] * 3] * 7


def test_the_agent_was_at_work_throughout(runs):
    notices = [text for (text,) in rows_of(runs[1], "SELECT text FROM notices")]
    assert not [text for text in notices if "agent" in text or "PyTorch" in text]
    assert {("Optimizer.step",), ("torch.save",)} <= set(rows_of(runs[1], "SELECT name FROM phases"))
    assert rows_of(runs[1], "SELECT * FROM holders")


def test_the_start_up_file_ran_once(runs):
    assert runs[1].printed["start_up_file"][:2] == [str(JOBS / "site" / "sitecustomize.py"), 1]


def test_every_entry_point_is_watched_and_an_inspection_ends_before_the_job(tmp_path):
    run = record(tmp_path, PYTHON, JOBS / "entry_points_job.py")
    assert run.printed == []
