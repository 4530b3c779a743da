"""Writes memory snapshots of several kinds into a folder, and prints PyTorch's own figures for each."""

import gc
import json
import pickle
import random
import sys
from collections import deque
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from torch.cuda import memory

MIB = 2**20
FOLDER = Path(sys.argv[1])
DEVICES = range(torch.cuda.device_count())
figures = {}


def take(size, device=0):
    return torch.empty(size, dtype=torch.uint8, device=f"cuda:{device}")


def reset_peaks():
    for device in DEVICES:
        torch.cuda.reset_peak_memory_stats(device)


@contextmanager
def snapshot(name, settings="", history=True, **options):
    """What the block puts into the list is alive when the snapshot is taken."""
    gc.collect()
    torch.cuda.empty_cache()
    torch._C._accelerator_setAllocatorSettings(settings or "expandable_segments:False")
    reset_peaks()
    if history:
        memory._record_memory_history(**{"stacks": "python", **options})
    kept = []
    yield kept
    memory._dump_snapshot(FOLDER / f"{name}.pickle")
    memory._record_memory_history(None)
    figures[name] = [
        {
            layer: [stats[f"{counter}_bytes.all.{moment}"] for moment in ("peak", "current")]
            for layer, counter in (("tensor", "allocated"), ("reserved", "reserved"))
        }
        for stats in map(torch.cuda.memory_stats, DEVICES)
    ]
    kept.clear()


def churn(kept, steps=300, devices=(0,)):
    """Odd sizes, so that blocks are rounded, and many are left with a rest that is too small to split off."""
    chance = random.Random(1)
    for step in range(steps):
        size = chance.randrange(1, chance.choice([5000, MIB, 4 * MIB, 40 * MIB]))
        kept.append(take(size, chance.choice(devices)))
        while len(kept) > chance.randrange(10, 30):
            del kept[chance.randrange(len(kept))]
        if step % 70 == 69:
            torch.cuda.empty_cache()
    del kept[::2]


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024, device="cuda") for _ in range(12)))

    def forward(self, batch):
        hidden = batch * 2
        hidden = self.layers(hidden)
        return hidden.sum()


def batch_of(rows):
    return torch.empty(rows, 1024, device="cuda")


def train(kept, steps, leaks=False, rows=500, last_rows=None):
    model = Model()
    kept.append(model)
    for size in [rows] * (steps - 1) + [last_rows or rows]:
        model.zero_grad()
        loss = model(batch_of(size))
        loss.backward()  # gradients
        if leaks:
            kept.append(take(8 * MIB))  # leak


def fill(kept):
    with suppress(torch.OutOfMemoryError):
        kept.append(take(900 * MIB))
        kept.append(take(800 * MIB))


for device in DEVICES:
    take(1, device)
with snapshot("churn") as kept:
    churn(kept)
with snapshot("devices") as kept:
    churn(kept, devices=DEVICES)
with snapshot("expandable", "expandable_segments:True") as kept:
    churn(kept)
with snapshot("unsplit", "expandable_segments:False,max_split_size_mb:24") as kept:
    churn(kept)
with snapshot("divisions", "roundup_power2_divisions:[4:2,16:8,>:4]") as kept:
    churn(kept)
with snapshot("no-requests", skip_actions=["free_requested"]) as kept:
    churn(kept)
with snapshot("no-stacks", context=None) as kept:
    churn(kept)
with snapshot("no-history", history=False) as kept:
    churn(kept)
    reset_peaks()
    (FOLDER / "segments.pickle").write_bytes(pickle.dumps(torch.cuda.memory_snapshot(), protocol=2))
figures["segments"] = figures["no-history"]
with snapshot("wrapped", max_entries=200) as kept:
    kept += [take(3 * MIB) for _ in range(40)]
    for _ in range(100):
        take(7 * MIB)
    torch.cuda.empty_cache()
    reset_peaks()
    take(500 * MIB + 1)
with snapshot("streams") as kept:
    block = take(30 * MIB)
    block.record_stream(torch.cuda.Stream())
    del block
with snapshot("failure") as kept:
    fill(kept)
with snapshot("many-failures") as kept:
    for _ in range(30):
        fill([])
    churn(kept, 30)
with snapshot("healthy") as kept:
    train(kept, 20)
with snapshot("leaking") as kept:
    train(kept, 20, leaks=True)
with snapshot("few-steps") as kept:
    train(kept, 3, rows=5000)
with snapshot("many-steps") as kept:
    train(kept, 64)
with snapshot("forward") as kept:
    kept.append(Model()(batch_of(5000)))
with snapshot("graphs") as kept:
    model = Model()
    kept += [model(batch_of(500)) for _ in range(20)]
with snapshot("bare-loop") as kept:
    model, batch = Model(), batch_of(500)
    kept += [model(batch) for _ in range(20)]
    del model, batch
with snapshot("spike") as kept, suppress(torch.OutOfMemoryError):
    train(kept, 12, last_rows=40_000)
with snapshot("state", context="state") as kept:
    kept.append(torch.empty(300 * MIB, dtype=torch.uint8, device="cuda"))  # lasts
with snapshot("older-cache", max_entries=20) as kept:
    take(1200 * MIB)
    for _ in range(20):
        take(MIB)
with snapshot("wrapped-healthy", max_entries=3001) as kept:
    train(kept, 30)
with snapshot("wrapped-leaking", max_entries=3001) as kept:
    train(kept, 30, leaks=True)
with snapshot("wrapped-queue", max_entries=400) as kept:
    kept.append(deque(maxlen=100))
    for _ in range(300):
        kept[0].append(take(4 * MIB))
        take(MIB)
print(json.dumps(figures))
