"""Stacks equal the interpreter's own, in this Python and in each that `make pythons` has installed."""

import pytest
from interpreters import interpreter, names
from support import JOBS, record


@pytest.mark.parametrize("name", ["own", *names("static", "dynamic", "local")])
def test_stacks(tmp_path, name):
    run = record(tmp_path, interpreter(name, tmp_path), JOBS / "python_stacks.py", flags=["--full"])
    rows = run.query(
        "SELECT stacks.id, parent, file, function, line FROM stacks JOIN frames ON frames.id = frame"
    )
    nodes = {node: (parent, frame) for node, parent, *frame in rows}

    def frames_of(node):
        return [nodes[node][1], *frames_of(nodes[node][0])] if node else []

    stacks = dict(
        run.query("SELECT bytes, stack FROM events JOIN sites ON sites.id = site AND layer = 'driver'")
    )
    assert {str(size): frames_of(stack)[1:] for size, stack in stacks.items()} == run.printed
    # Specialising a call must not make a new stack of it.
    repeated = {stacks[int(size)] for size, frames in run.printed.items() if frames[0][1] == "测量"}
    assert len(repeated) == 1
    assert run.query("SELECT allocations FROM sites WHERE stack = ?", *repeated) == [(100,)]
