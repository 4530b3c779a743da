"""`gpumemtrace.metrics()` in real jobs."""

import re

from support import MIB, PYTHON, execute, record_source

TRAINING = """
    import json, os, torch, gpumemtrace
    from waiting import wait_until

    def figure(name):
        return gpumemtrace.metrics(prefix="").get(name)

    told = {"before": gpumemtrace.metrics(), "pairs": []}
    model = torch.nn.Linear(1024, 1024, bias=False, device="cuda")
    optimizer = torch.optim.Adam(model.parameters())
    second = torch.empty(2**20, device="cuda:1")
    for step in range(5):
        model(torch.empty(8, 1024, device="cuda")).sum().backward()
        optimizer.step()
        # The recorder has yet to aggregate these when it is asked.
        kept = [torch.empty(128, device="cuda") for _ in range(3000 + step)]
        now = gpumemtrace.metrics()
        told["pairs"] += [
            (now["gpumemtrace/gpu0/tensor_bytes"], torch.cuda.memory_allocated()),
            (now["gpumemtrace/gpu0/tensor_peak_bytes"], torch.cuda.max_memory_allocated()),
            (now["gpumemtrace/gpu0/reserved_bytes"], torch.cuda.memory_reserved()),
        ]
    torch.empty(2**28, device="cuda")
    try:
        torch.empty(2**40, device="cuda")
    except torch.OutOfMemoryError:
        torch.cuda.empty_cache()
    gpumemtrace.commit()
    wait_until(lambda: figure("gpu0/reserved_bytes") == torch.cuda.memory_reserved())
    wait_until(lambda: figure("gpu0/free_bytes") == torch.cuda.mem_get_info()[0])
    wait_until(lambda: figure("gpu0/optimizer_at_peak_bytes") and figure("out_of_memory_errors"))
    told.update(last=gpumemtrace.metrics(prefix=""), peak=torch.cuda.max_memory_allocated())
    if (child := os.fork()) == 0:
        os._exit(len(gpumemtrace.metrics()))
    told["in_a_fork"] = os.waitpid(child, 0)[1]
    print(json.dumps(told))
"""

# The disk takes no commit, so nothing that waited for one would return.
BESIDE_A_LOCKED_TRACE = """
    import json, sqlite3, driver, gpumemtrace
    from waiting import wait_until

    driver.start()
    driver.allocate(2 * driver.MIB)
    lock = sqlite3.connect(gpumemtrace.commit(), timeout=60)
    lock.execute("BEGIN EXCLUSIVE")
    for count in range(2, 6):
        driver.allocate(2 * driver.MIB)
        wait_until(lambda: gpumemtrace.metrics()["gpumemtrace/gpu0/driver_bytes"] == count * 2 * driver.MIB)
    print(json.dumps(gpumemtrace.metrics()))
    lock.close()
"""


def test_the_figures_are_pytorchs_own(tmp_path):
    told = record_source(tmp_path, TRAINING, gpus="2x16GiB").printed
    assert told["before"] == {} and told["in_a_fork"] == 0
    assert [ours for ours, _ in told["pairs"]] == [theirs for _, theirs in told["pairs"]]
    last = told["last"]
    assert last["gpu0/tensor_peak_bytes"] == told["peak"] > 2**30 > last["gpu0/reserved_bytes"]
    assert (last["gpu1/tensor_bytes"], last["gpu1/capacity_bytes"]) == (4 * MIB, 16 * 2**30)
    at_peak = {name: size for name, size in last.items() if re.fullmatch(r"gpu0/\w+_at_peak_bytes", name)}
    assert at_peak["gpu0/parameters_at_peak_bytes"] == 4 * MIB
    assert at_peak["gpu0/optimizer_at_peak_bytes"] == 8 * MIB
    assert (last["out_of_memory_errors"], last["dropped_events"]) == (1, 0)
    assert last["host/resident_bytes"] > 0
    # MLflow refuses other characters.
    assert all(re.fullmatch(r"[\w/]+", name) and type(value) is int for name, value in last.items())


def test_it_needs_neither_pytorch_nor_the_disk(tmp_path):
    last = record_source(tmp_path, BESIDE_A_LOCKED_TRACE).printed
    assert last["gpumemtrace/gpu0/driver_peak_bytes"] == 10 * MIB
    assert not [name for name in last if "tensor" in name or "at_peak" in name]


def test_a_job_that_is_not_recorded_gets_nothing():
    result = execute(PYTHON, "-W", "error", "-c", "import gpumemtrace; print(gpumemtrace.metrics())")
    assert (result.stdout, result.stderr) == ("{}\n", "")
