"""Jobs that would train for long. `steps_jobs.py NAME...` runs each in a process of its own.

Each prints a line for each step that it has finished. They are forked so that PyTorch is imported only once.
"""

import atexit
import contextlib
import multiprocessing
import os
import subprocess
import sys
import threading

import torch
from torch import nn

LONG = 50


def say(*words):
    print(sys.argv[0], *words, flush=True)


def model():
    return nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8)).cuda()


def backward(net):
    net(torch.ones(2, 8, device="cuda")).sum().backward()


def train(net, step, length=LONG):
    for _ in range(length):
        backward(net)
        step()
        say("step", *([torch.cuda.max_memory_allocated()] if sys.argv[0] == "compiled" else []))


def plain(length=LONG):
    net = model()
    train(net, torch.optim.AdamW(net.parameters()).step, length)


def ends_in_time():
    plain(3)
    say("end")


def adversarial():
    nets = [model(), model()]
    optimizers = [torch.optim.Adam(net.parameters()) for net in nets]
    for _ in range(LONG):
        for net, optimizer in zip(nets, optimizers):
            backward(net)
            optimizer.step()
        say("step")


def seldom():
    nets = [model(), model()]
    critic, generator = (torch.optim.Adam(net.parameters()) for net in nets)
    for index in range(1, LONG):
        train(nets[0], critic.step, 1)
        if index % 5 == 0:
            backward(nets[1])
            generator.step()


def wrapped():
    class Twice(torch.optim.Optimizer):
        def __init__(self, inner):
            super().__init__(inner.param_groups, {})
            self.inner = inner

        def step(self):
            self.inner.step()
            self.inner.step()

    net = model()
    train(net, Twice(torch.optim.SGD(net.parameters())).step)


def accumulated_and_scaled():
    net, scaler = model(), torch.amp.GradScaler()
    optimizer = torch.optim.AdamW(net.parameters())
    for batch in range(1, LONG):
        scaler.scale(net(torch.ones(2, 8, device="cuda")).sum()).backward()
        if batch % 4 == 0:
            scaler.step(optimizer)
            scaler.update()
            say("step")


def in_backward():
    net = model()
    for parameter in net.parameters():
        optimizer = torch.optim.Adam([parameter])
        parameter.register_post_accumulate_grad_hook(lambda _, optimizer=optimizer: optimizer.step())
    train(net, lambda: None)


def one_optimizer_in_backward():
    net = model()
    optimizer = torch.optim.SGD(net.parameters())
    for parameter in net.parameters():
        parameter.register_post_accumulate_grad_hook(lambda _: optimizer.step())
    train(net, lambda: None)


def new_optimizer_each_time():
    net = model()
    train(net, lambda: torch.optim.SGD(net.parameters()).step())


def after_work_on_the_host():
    weight = nn.Parameter(torch.ones(1))
    optimizer = torch.optim.SGD([weight])
    for _ in range(LONG):
        optimizer.step()
    plain()


def replayed():
    net, graph = model(), torch.cuda.CUDAGraph()
    optimizer = torch.optim.SGD(net.parameters())
    backward(net)
    with torch.cuda.graph(graph):
        optimizer.step()
    train(net, graph.replay)


def catches_everything():
    net = model()
    optimizer = torch.optim.SGD(net.parameters())
    for _ in range(LONG):
        with contextlib.suppress(BaseException):
            train(net, optimizer.step)
        say("went on")


def keeps_what_it_catches():
    net, errors = model(), []
    optimizer = torch.optim.SGD(net.parameters())
    for _ in range(LONG):
        try:
            train(net, optimizer.step)
        except BaseException as error:
            errors.append(error)


def exits_with_an_error():
    try:
        plain()
    except BaseException:
        sys.exit(3)


def in_a_thread():
    threading.Thread(target=plain).start()
    threading.Event().wait()


def untidy():
    """It has workers, a thread that never ends, an open file and things to clean up."""
    atexit.register(say, "atexit")
    threading.Thread(target=threading.Event().wait).start()
    loader = torch.utils.data.DataLoader(range(LONG), num_workers=2, persistent_workers=True)
    batches = iter(loader)
    say("workers", *(child.pid for child in multiprocessing.active_children()))
    untidy.log = open("log.txt", "w")  # noqa: SIM115
    untidy.log.write(f"batch {next(batches).item()}")
    try:
        plain()
    finally:
        say("finally")


def starts_a_slower_rank():
    source = "import time; time.sleep(1); print('starts_a_slower_rank ended', flush=True)"
    subprocess.Popen([sys.executable, "-c", source], env={**os.environ, "LOCAL_RANK": "1"})
    plain()


def compiled():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        say("graph", len(graph.graph.nodes))
        return graph

    class Plain(torch.optim.Optimizer):
        @torch.no_grad()
        def step(self):
            for parameter in self.param_groups[0]["params"]:
                parameter -= parameter.grad

    net = model()
    first, second = torch.optim.Adam(net[0].parameters()), Plain(net[1].parameters(), {})

    @torch.compile(backend=backend)
    def step():
        first.step()
        net[1].weight.grad.mul_(2)
        second.step()

    train(net, step, int(os.environ.get("LENGTH", LONG)))
    say("end")


if __name__ == "__main__":
    torch.optim.SGD([nn.Parameter(torch.ones(1))])  # which imports much
    for name in sys.argv[1:]:
        if os.fork() == 0:
            sys.argv[0] = name
            globals()[name]()
            sys.exit()
        print(name, "status", os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
