"""Writes snapshots without and with a history, and PyTorch's figures. Run it here, on a simulated 1 GiB."""

import json
import pickle
from contextlib import suppress
from pathlib import Path

import torch

NAME = "snapshot-" + ".".join(torch.__version__.split(".")[:2])


def dump(path):
    snapshot = torch.cuda.memory._snapshot()
    # The sample must not tell where it was made.
    blocks = [block for segment in snapshot["segments"] for block in segment["blocks"]]
    for item in [*snapshot["segments"], *blocks, *snapshot["device_traces"][0]]:
        for frame in item.get("frames", []):
            _, packages, rest = frame["filename"].rpartition("/site-packages/")
            frame["filename"] = packages + rest if packages else Path(rest).name
    Path(path).write_bytes(pickle.dumps(snapshot))


older = torch.empty(5_000_001, dtype=torch.uint8, device="cuda")
dump(f"{NAME}-state.pickle")
state = {"tensor": torch.cuda.memory_allocated(), "reserved": torch.cuda.memory_reserved()}

torch.cuda.memory._record_memory_history(stacks="python")
weight = torch.empty(700, 700, device="cuda", requires_grad=True)
kept = []
for _ in range(12):
    (weight * 2).sum().backward()
    kept.append(torch.empty(19_500_000, dtype=torch.uint8, device="cuda"))  # leak
with suppress(torch.cuda.OutOfMemoryError):
    torch.empty(2**30, device="cuda")
dump(f"{NAME}.pickle")
peaks = {"tensor": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}
Path(f"{NAME}.json").write_text(json.dumps({"state": state, "peaks": peaks}) + "\n")
