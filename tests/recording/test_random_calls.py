"""Random sequences of every call that takes or releases memory: the trace must equal the simulator."""

from collections import Counter

import pytest
from support import JOBS, MIB, PYTHON, record

ROUTES = ["runtime", "linked", "dlsym", "look-up-11030", "look-up-12000", "per-thread"]
STEPS = 2000
OUT_OF_MEMORY = 2
MACHINE = {"GPUMEMTRACE_SIM_CONTEXT": str(70 * MIB), "GPUMEMTRACE_SIM_KERNEL": str(MIB // 16)}


@pytest.fixture(scope="module", params=ROUTES)
def run(request, tmp_path_factory):
    command = [PYTHON, JOBS / "random_calls.py", request.param, ROUTES.index(request.param), STEPS]
    return record(tmp_path_factory.mktemp("random"), *command, gpus="2x1GiB", flags=["--full"], env=MACHINE)


def traced_totals(run, accounts, marker_bytes):
    """The running sums at each marker."""
    totals = Counter()
    events = """
        SELECT layer, device, bytes FROM events JOIN sites ON sites.id = site
        WHERE layer IN ('driver', 'pinned', 'imported') ORDER BY events.id
    """
    for layer, device, size in run.query(events):
        if (layer, size) == ("pinned", marker_bytes):
            yield {account: totals[account] for account in {*accounts, *totals}}
        totals[layer, device] += size


def test_the_sequence_has_every_call_and_some_refusals(run):
    printed = run.printed
    calls = {tuple(call) for step in printed["steps"] for call in step["calls"]}
    assert [name for name in printed["functions"] if (name, 0) not in calls] == []
    refused = {name for name, status in calls if status == OUT_OF_MEMORY}
    assert refused >= {"cuMemAlloc", "cuMemAllocAsync", "cuMemCreate", "cuGraphLaunch"}
    # The simulator refuses this one use of a function that it has.
    assert set(run.summary["fit"]["unimplemented"]) <= {"cuMemAllocFromPoolAsync (host memory in a capture)"}


def test_totals_are_the_simulators_at_every_step(run):
    printed = run.printed
    accounts = [tuple(account) for account in printed["accounts"]]
    traced = list(traced_totals(run, accounts, printed["marker_bytes"]))
    for number, (step, totals) in enumerate(zip(printed["steps"], traced)):
        assert totals == dict(zip(accounts, step["totals"])), (
            f"step {number}, {step['name']}: {step['calls']}"
        )
    assert len(traced) == STEPS + 1


def test_all_of_nvmls_figure_is_explained_at_the_end(run):
    devices = run.summary["devices"]
    assert [device["process"]["final_bytes"] for device in devices] == run.printed["nvml"]
    assert [device["sum_at_end"]["unexplained_bytes"] for device in devices] == [0, 0]
