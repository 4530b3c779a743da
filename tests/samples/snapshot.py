"""Writes snapshot-VERSION.pickle and PyTorch's own peaks. Run it here, on a simulated GPU of 1 GiB."""

import json
import pickle
from contextlib import suppress
from pathlib import Path

import torch

older = torch.empty(5_000_001, dtype=torch.uint8, device="cuda")
torch.cuda.memory._record_memory_history(stacks="python")
weight = torch.empty(700, 700, device="cuda", requires_grad=True)
kept = []
for _ in range(12):
    (weight * 2).sum().backward()
    kept.append(torch.empty(19_500_000, dtype=torch.uint8, device="cuda"))  # leak
with suppress(torch.OutOfMemoryError):
    torch.empty(2**30, device="cuda")

snapshot = torch.cuda.memory._snapshot()
# The sample must not tell where it was made.
blocks = [block for segment in snapshot["segments"] for block in segment["blocks"]]
for item in [*snapshot["segments"], *blocks, *snapshot["device_traces"][0]]:
    for frame in item.get("frames", []):
        _, packages, rest = frame["filename"].rpartition("/site-packages/")
        frame["filename"] = packages + rest if packages else Path(rest).name
name = "snapshot-" + ".".join(torch.__version__.split(".")[:2])
Path(f"{name}.pickle").write_bytes(pickle.dumps(snapshot))
peaks = {"tensor": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}
Path(f"{name}.json").write_text(json.dumps(peaks) + "\n")
