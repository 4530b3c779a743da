"""The agent's ties to CPython, in this Python and in each that `make pythons` has installed.

Those have no PyTorch, so the job runs on an outline of it, and takes no inventory.
"""

import pytest
from interpreters import interpreter, names
from support import JOBS, ROOT, record
from torch_outline import write_outline

CASES = ROOT / "tests" / "agent"
HOLDERS = [
    "Calls.me garbage",
    "atexit[*].args[*] atexit",
    "contextvars.copy_context()[*]",
    "events",
    "holders(): cached > cache[*] bounded cache 2560",
    "holders(): callback > closure: tensor closure",
    "holders(): closed_over > default: default",
    "holders(): free",
    "holders(): generator > suspended(): argument",
    "holders(): recent[*] bounded 1536",
    "running(): argument",
    "running(): captured",
    "running(): cell",
    "running(): local.weight",
    "running(): local.weight.grad",
    "running(): rest[*]",
    "sys.exception().__traceback__ > finished(): argument traceback",
    "temporary",
]


@pytest.fixture(scope="module")
def outline(tmp_path_factory):
    return write_outline(tmp_path_factory.mktemp("outline"))


@pytest.mark.parametrize("name", ["own", *names("static", "dynamic"), *names("local")[:1]])
def test_agent(tmp_path, outline, name):
    python = interpreter(name, tmp_path)

    def run_job(flag, *arguments):
        environment = {"PYTHONPATH": f"{outline}:{JOBS}:{CASES / 'site'}", "GPUMEMTRACE_AGENT": flag}
        if name.endswith("t-dynamic"):  # as after importing an extension that needs it
            environment["PYTHON_GIL"] = "1"
        return record(tmp_path / flag, python, CASES / "outline_job.py", *arguments, env=environment)

    # The plain cases are slow, and depend on the version alone.
    if name.endswith(("dynamic", "local")):
        plain, run = None, run_job("1", "--own-only")
    else:
        without = run_job("0")
        assert not without.printed["is_watched"]
        assert not without.query("SELECT * FROM phases WHERE name LIKE 'Module.%'")
        assert not without.query("SELECT * FROM holders")
        plain, run = without.printed["plain"], run_job("1")
    has_gil = not name.endswith("t-static")
    assert run.printed == {
        "plain": plain,
        "is_watched": True,
        "unread": [],
        "holders": HOLDERS if has_gil else None,
        "others_wait": [0, True] if has_gil else None,
        "sources_compile": True,
        "inspections": [True, "end", "signal"],
        "fork_during_an_inspection": [0, True],
        "reload": [True, True],
        "counted_calls": None,
        "agents_error": [[], [], None],
    }
    calls = dict(run.query("SELECT name, calls FROM phases"))
    assert (calls["Module.cuda"], calls["Optimizer.step"]) == (3000, 3000)
    (notice,) = [text for (text,) in run.query("SELECT text FROM notices") if "agent" in text]
    assert "TypeError: 'NoneType'" in notice
