"""The search for holders keeps to its allowance, and says so when it has no answer."""

import pytest
from support import MIB, figures_in, record_source, tool

JOB = """
    import gc, itertools, sys, time

    # A clock that ticks when it is read charges each search the same, whatever the machine's speed.
    ticks = itertools.count()
    time.monotonic = lambda: next(ticks) * float(sys.argv[2])
    import torch

    model = torch.nn.Linear(512, 512).cuda()
    # The sum stands for the work of reading a sample.
    data = [torch.empty(256, 256, device="cuda") + sum(range(10**4)) for _ in range(int(sys.argv[1]))]
    gc.disable()
    for inputs in itertools.islice(itertools.cycle(data), 400):
        ring = [model(inputs.view(128, 512)).detach().repeat(4, 1)]
        ring.append(ring)
"""


def run_with(folder, seconds, samples=1, tick=0):
    run = record_source(folder, JOB, samples, tick, env={"GPUMEMTRACE_HOLDER_SECONDS": seconds})
    (leak,) = [finding for finding in run.summary["findings"] if finding["bytes_per_iteration"] == MIB]
    return run, [holder["traits"] for holder in leak["holders"]]


def complaints_in(run):
    return run.query("SELECT text FROM notices WHERE text LIKE 'GPUMEMTRACE_HOLDER_SECONDS=%'")


def test_a_set_up_that_looks_like_growth_leaves_time_to_find_a_holder(tmp_path):
    _, traits = run_with(tmp_path, "120", samples=8192, tick=5)
    assert traits[0] == ["garbage"]


def test_a_search_without_the_time_names_no_holder_and_says_how_to_give_it_more(tmp_path):
    run, traits = run_with(tmp_path, " 0.01 ")
    assert traits == []
    assert complaints_in(run) == []
    assert "GPUMEMTRACE_HOLDER_SECONDS=30" in tool("summary", "--brief", run.folder).stdout


@pytest.mark.parametrize("given", ["soon", "nan", "-1"])
def test_a_bad_allowance_is_named_and_the_recording_goes_on(tmp_path, given):
    run, _ = run_with(tmp_path, given)
    ((complaint,),) = complaints_in(run)
    assert f"={given} " in complaint and complaint in run.stderr
    assert figures_in(complaint)[-3:] == ["0", "3600", "3"]


def test_a_search_without_the_time_is_not_asked_for_at_each_allocation(tmp_path):
    job = """
        import itertools, time

        readings = itertools.count()
        time.monotonic = lambda: next(readings) * 0.0
        import torch

        kept = [torch.empty(2048, device="cuda")]
        before = next(readings)
        kept += [torch.empty(2048, device="cuda") for _ in range(20_000)]
        print(next(readings) - before)
    """
    assert int(record_source(tmp_path, job, env={"GPUMEMTRACE_HOLDER_SECONDS": "0"}).stdout) < 10
