"""Calls `gpumemtrace.metrics()` after several kinds of work. Prints each call's seconds as JSON."""

from __future__ import annotations

import json
import time
from typing import Callable

import gpumemtrace
import torch

CALLS = 300


def seconds_after(work: Callable[[], object]) -> list[float]:
    seconds = []
    for _ in range(CALLS):
        work()
        began = time.perf_counter()
        figures = gpumemtrace.metrics()
        seconds.append(time.perf_counter() - began)
        if figures["gpumemtrace/gpu0/tensor_bytes"] != torch.cuda.memory_allocated(0):
            raise RuntimeError(f"the figures are not current: {figures}")
    return seconds


def main() -> None:
    model = torch.nn.Sequential(*(torch.nn.TransformerEncoderLayer(256, 4) for _ in range(12))).cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        model(torch.empty(64, 8, 256, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    times = {"after a training step": seconds_after(step), "when idle": seconds_after(lambda: None)}

    def step_and_empty() -> None:
        step()
        torch.cuda.empty_cache()

    times["after a step and `empty_cache()`"] = seconds_after(step_and_empty)
    gpus = torch.cuda.device_count()
    kept = [torch.empty(1, device=f"cuda:{number % gpus}") for number in range(200_000)]
    when = f"after 2,000 allocations, among {len(kept):,} tensors on all the GPUs"
    times[when] = seconds_after(lambda: [torch.empty(1, device="cuda") for _ in range(2000)])
    print(json.dumps(times))


main()
