"""`summary` on a job of 1,024 ranks, which are copies of one trace."""

from __future__ import annotations

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Iterator

from figures import MB, Figure, cost_of
from workers import OURS, Machine

RANKS, RANKS_ON_A_HOST, RUNS = 1024, 8, 3


def copy_for_each_rank(trace: Path, job: Path) -> None:
    job.mkdir()
    for rank in range(RANKS):
        host, local_rank = divmod(rank, RANKS_ON_A_HOST)
        with closing(sqlite3.connect(shutil.copy(trace, job / f"{rank}.db"))) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(
                "UPDATE process SET rank = ?, local_rank = ?, world_size = ?, host = ?",
                (rank, local_rank, RANKS, f"node{host}"),
            )
    os.sync()  # or the kernel writes gigabytes back while we measure


def measure(machine: Machine, trace: Path, what: str) -> Iterator[Figure]:
    job = trace.parent / "job"
    copy_for_each_rank(trace, job)
    costs = [cost_of(machine.tool, "summary", job) for _ in range(RUNS)]
    shutil.rmtree(job)
    yield Figure(f"`summary` on {RANKS:,} ranks of {what}", [cost.seconds for cost in costs], "s", 30)
    yield Figure("… its memory", [max(cost.resident_bytes for cost in costs) / MB], "MB", 1000)


def ranks(machine: Machine, folder: Path) -> Iterator[Figure]:
    with machine.worker("varying-steps", OURS, folder) as run:
        run(500)
    (trace,) = folder.glob("*.db")
    yield from measure(machine, trace, "GPT-2, 500 steps")
    cost_of(machine.build / "bench/long_job", folder / "long.db", 2_000_000, 1000)
    yield from measure(machine, folder / "long.db", "the made-up job, 2,000,000 allocations")
