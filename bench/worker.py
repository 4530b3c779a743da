"""One job of the benchmarks. For each number on its input it does that much work, and prints what it took.

Usage: worker.py WORK [--torch-recorder]
"""

from __future__ import annotations

import json
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable

import torch

Work = Callable[[int], None]
STACK_DEPTH, THREADS = 30, 8


def allocate(count: int) -> None:
    empty, device = torch.empty, torch.device("cuda")
    for _ in range(count):
        empty(256, device=device)


def deep_allocations() -> Work:
    def descend(count: int, levels: int) -> None:
        return descend(count, levels - 1) if levels else allocate(count)

    # The module, main, the lambda, the last descend and allocate are the other frames.
    return lambda count: descend(count, STACK_DEPTH - 5)


def allocating_threads() -> Work:
    # One call allocates a thousand tensors without the GIL, so the threads really run at once.
    tensors = [torch.empty(256, device="cuda") for _ in range(1000)]

    def flat_out(count: int) -> None:
        for _ in range(count // len(tensors)):
            torch._foreach_neg(tensors)

    def work(count: int) -> None:
        threads = [threading.Thread(target=flat_out, args=[count // THREADS]) for _ in range(THREADS)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    return work


def training(varies: bool) -> Work:
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config())
    optimizer = torch.optim.AdamW(model.parameters())
    lengths = torch.Generator().manual_seed(0)

    def work(steps: int) -> None:
        for _ in range(steps):
            length = int(torch.randint(256, 1024, (), generator=lengths)) if varies else 1024
            tokens = torch.zeros(8, length, dtype=torch.long, device="cuda")
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    return work


WORKS: dict[str, Callable[[], Work]] = {
    "allocations": deep_allocations,
    "threads": allocating_threads,
    "steps": lambda: training(False),
    "varying-steps": lambda: training(True),
}


def recorder_seconds() -> float:
    recorders = 0.0
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # a thread that has just ended
            if (task / "comm").read_text().startswith("gpumem-"):
                recorders += int((task / "schedstat").read_text().split()[0]) / 1e9
    return recorders


def resident_bytes() -> int:
    """The most so far."""
    (line,) = (
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) << 10


def follow_recorder_flag() -> None:
    if "--torch-recorder" in sys.argv:
        # Unbounded, it would fill the host's memory.
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)


def main() -> None:
    follow_recorder_flag()
    work = WORKS[sys.argv[1]]()
    recorder_before = recorder_seconds()
    for line in sys.stdin:
        began = time.perf_counter()
        work(int(line))
        torch.cuda.synchronize()
        wall, recorder = time.perf_counter() - began, recorder_seconds()
        # What the recorder does after a sample is counted in the next.
        took = {"wall": wall, "recorder_cpu": recorder - recorder_before}
        recorder_before = recorder
        allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
        print(json.dumps({**took, "resident": resident_bytes(), "allocations": allocations}), flush=True)


if __name__ == "__main__":
    main()
