"""The command line and the output that all jobs share."""

from __future__ import annotations

import argparse
import json
import time
from dataclasses import dataclass
from typing import Callable, Sequence

import torch

STEPS = 3


@dataclass(frozen=True)
class Options:
    remedy: str | None
    batch: int

    def tokens(self, usual: int) -> int:
        return usual // 2 if self.remedy == "shorter-input" else usual

    def dtype(self, usual: torch.dtype = torch.float32) -> torch.dtype:
        return torch.bfloat16 if self.remedy == "bfloat16-weights" else usual


def run(
    job: Callable[[Options], None], remedies: Sequence[str], batch: int, failing_mib: int | None = None
) -> None:
    """Prints what the job declares as a line of JSON, runs it, and prints its peak.

    A limit of `failing_mib` stops the job part of the way through its first forward pass.
    """
    parser = argparse.ArgumentParser()
    parser.add_argument("--remedy", choices=remedies)
    parser.add_argument("--batch", type=int, default=batch)
    parser.add_argument("--limit-mib", type=int, help="the most that PyTorch may reserve")
    given = parser.parse_args()
    print(json.dumps({"remedies": remedies, "batch": batch, "failing_mib": failing_mib}), flush=True)
    if given.limit_mib:
        capacity = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction((given.limit_mib << 20) / capacity)
    torch.manual_seed(0)
    job(Options(given.remedy, given.batch // 2 if given.remedy == "smaller-batch" else given.batch))
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
    print(torch.cuda.max_memory_allocated())
    # PyTorch aborts if its autograd thread is still releasing the last graph when Python exits.
    time.sleep(0.25)
