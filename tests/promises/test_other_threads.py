"""The agent's inventories and searches keep no tensor of another thread alive, and call no audit hook."""

from collections import Counter

import pytest
from support import MIB, record_source

JOB = """
    import json, sys, threading, weakref
    import torch, torch._dynamo

    def train(model):
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(40):
            outputs = model(torch.ones(1024, 256, device="cuda"))
            kept.append(outputs.detach())
            outputs.sum().backward()
            optimizer.step()

    def churn(make):
        while not done.is_set():
            tensor, owner = make()
            alive = weakref.ref(tensor)
            del tensor, owner
            outlived.append(alive() is not None)

    def local():
        return torch.empty(1 << 20, device="cuda"), None

    def weight():
        model = torch.nn.Linear(8, 8, device="cuda")
        with torch.no_grad():
            model(torch.ones(8, device="cuda"))
        return model.weight, model

    def sparse():
        indices = torch.zeros(1, 4, dtype=torch.long, device="cuda")
        values = torch.ones(4, device="cuda")
        return torch.sparse_coo_tensor(indices, values, (9,), check_invariants=False), None

    def layers():
        return torch.nn.Sequential(*(torch.nn.Linear(256, 256, device="cuda") for _ in range(20)))

    kept, outlived, events, done = [], [], [], threading.Event()
    sys.addaudithook(lambda event, _: events.append(event))
    train(layers())
    try:
        torch.empty(1 << 40, device="cuda")
    except torch.cuda.OutOfMemoryError:
        audited = list(events)

    sys.setswitchinterval(1e-4)
    threads = [threading.Thread(target=churn, args=[make]) for make in (local, weight, sparse)]
    for thread in threads:
        thread.start()
    for _ in range(10):
        try:
            torch.empty(1 << 40, device="cuda")
        except torch.cuda.OutOfMemoryError:
            kept.append(torch.empty(1 << 22, device="cuda"))
    done.set()
    for thread in threads:
        thread.join()
    print(json.dumps({"audited": audited, "dropped": len(outlived), "outlived": sum(outlived)}))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record_source(tmp_path_factory.mktemp("threads"), JOB)


def test_what_another_thread_drops_is_freed_at_once(run):
    assert run.printed["dropped"] > 30
    assert run.printed["outlived"] == 0
    assert run.query("SELECT max(bytes) FROM holders WHERE path = 'kept[*]'")[0][0] >= 40 * MIB


def test_audit_hooks_hear_only_of_the_job(run, tmp_path):
    without = record_source(tmp_path, JOB, env={"GPUMEMTRACE_AGENT": "0"})
    assert Counter(run.printed["audited"]) == Counter(without.printed["audited"])


# PyTorch frees a gradient before it forgets it, and other threads run meanwhile.
DROPS_GRADIENTS = """
    import sys, threading
    import torch

    def drop_gradients():
        while not done.is_set():
            for weight in model.parameters():
                weight.grad = torch.empty_like(weight)
            model.zero_grad()

    model = torch.nn.Sequential(*(torch.nn.Linear(64, 64, device="cuda") for _ in range(50)))
    model(torch.ones(64, device="cuda"))
    done = threading.Event()
    sys.setswitchinterval(1e-5)
    thread = threading.Thread(target=drop_gradients)
    thread.start()
    for _ in range(40):
        try:
            torch.empty(1 << 40, device="cuda")
        except torch.cuda.OutOfMemoryError:
            pass
    done.set()
    thread.join()
    model[0].weight.grad = gradient = torch.empty_like(model[0].weight)
    assert model[0].weight.grad is gradient
    del model[0].weight.grad
    assert model[0].weight.grad is None
"""


def test_a_gradient_that_another_thread_is_dropping_is_not_read(tmp_path):
    run = record_source(tmp_path, DROPS_GRADIENTS, env={"MALLOC_PERTURB_": "85"})
    assert run.summary["processes"][0]["failures"] == 40
    assert run.summary["failures"][-1]["kinds"]["parameters"] > 0


# A stale view rebuilds its node under a lock, and needs the GIL to drop the old one.
REBUILDS_VIEWS = """
    import signal, threading, time
    import torch

    def change_in_place():
        weight = torch.empty(32, 32, device="cuda", requires_grad=True)
        while not done.is_set():
            hidden = weight * torch.empty(32, 32, device="cuda")
            gate = hidden[:4]
            for _ in range(20):
                gate.mul_(torch.empty(32, 32, device="cuda")[:4])
                hidden.add_(weight)

    done, model = threading.Event(), torch.nn.Linear(32, 32, device="cuda")
    model(torch.empty(32, 32, device="cuda"))
    signal.alarm(200)
    thread = threading.Thread(target=change_in_place)
    thread.start()
    for _ in range(60):
        try:
            torch.empty(1 << 40, device="cuda")
        except torch.cuda.OutOfMemoryError:
            time.sleep(0.01)
    done.set()
    thread.join()
"""


def test_an_inspection_waits_for_no_lock_of_a_view(tmp_path):
    assert record_source(tmp_path, REBUILDS_VIEWS).summary["processes"][0]["failures"] == 60
