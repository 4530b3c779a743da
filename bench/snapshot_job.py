"""Trains GPT-2 under PyTorch's recorder, with all its defaults, until the snapshot has a given size."""

import math
import sys
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

path, wanted_bytes = Path(sys.argv[1]), int(sys.argv[2])
FIRST_STEPS = 4

with torch.device("cuda"):
    model = GPT2LMHeadModel(GPT2Config())
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.zeros(8, 512, dtype=torch.long, device="cuda")


def train(steps: int) -> None:
    for _ in range(steps):
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def dump_after(steps: int) -> int:
    train(steps)
    path.unlink(missing_ok=True)  # a simulated job replaces no pickle
    torch.cuda.memory._dump_snapshot(str(path))  # type: ignore[no-untyped-call]
    return path.stat().st_size


train(1)
torch.cuda.reset_peak_memory_stats()
torch.cuda.memory._record_memory_history()
first, second = dump_after(FIRST_STEPS), dump_after(FIRST_STEPS)
dump_after(math.ceil((wanted_bytes - second) * FIRST_STEPS / (second - first)))
print(torch.cuda.max_memory_allocated())
