"""Runs each job that is named, as `HABIT,HABIT:STEPS`, in a process of its own, and prints their pids."""

import collections
import copy
import ctypes
import json
import os
import sys
import time

import torch

MIB = 2**20


def block(mib):
    return torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")


def train(habits, steps):
    if "expandable" in habits:
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    width = 1280 if "wide" in habits else 1024
    model = torch.nn.Linear(width, width, device="cuda")
    optimizer = torch.optim.Adam(model.parameters())
    checkpoint = block(64)
    if "retains" not in habits:
        del checkpoint
    if "library" in habits:
        ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(80 * MIB))
    kept = collections.deque(maxlen=20 if "buffer" in habits else None)
    for step in range(steps):
        rows = 2048 * (1 + min(step // 10, 4)) if "curriculum" in habits else 2048
        model(torch.empty(rows, width, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        if habits & {"leak", "buffer"}:
            kept.append(block(4 if "faster" in habits else 2))
        if "crowds" in habits:
            # The leak takes the blocks that this line frees, so this line asks for every new segment.
            block(16)
            kept.append(block(4))
        if f"pause{step}" in habits:
            time.sleep(0.2)
        if "average" in habits and step == 15:
            kept.append([copy.deepcopy(model) for _ in range(6)])
    if "joins" in habits:
        torch.cat(list(kept))
    if "saves" in habits:
        block(96)


# The first optimizer imports much, which the processes can share.
torch.optim.Adam([torch.nn.Parameter(torch.empty(1))])
pids = {}
for job in sys.argv[1:]:
    pids[job] = os.fork()
    if pids[job] == 0:
        names, count = job.split(":")
        train(set(names.split(",")), int(count))
        os._exit(0)
    assert os.wait()[1] == 0
print(json.dumps(pids))
