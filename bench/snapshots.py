"""`summary` on a large snapshot of PyTorch's, against Python's `pickle.load`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Iterator

from figures import MB, Figure, cost_of
from workers import BARE, Machine

SNAPSHOT_BYTES, MOST_PYTHON_BYTES, RUNS = 500 * MB, 6000 * MB, 3
# It leaves at once, so that freeing the objects does not count.
LOAD = "import os, pickle, sys; snapshot = pickle.load(open(sys.argv[1], 'rb')); os._exit(0)"


def compare(machine: Machine, path: Path, peak_bytes: int) -> Iterator[Figure]:
    python = ["prlimit", f"--data={MOST_PYTHON_BYTES}", sys.executable, "-c", LOAD, path]
    pairs = [(cost_of(*python), cost_of(machine.tool, "summary", "--json", path)) for _ in range(RUNS)]
    loads, ours = zip(*pairs)
    what = f"A snapshot of {path.stat().st_size / MB:.0f} MB, read by `pickle.load`"
    load = Figure(what, [cost.processor_seconds for cost in loads], "s")
    memory = Figure("… its memory", [min(cost.resident_bytes for cost in loads) / MB], "MB")
    yield from (load, memory)
    yield Figure("… `summary`", [cost.processor_seconds for cost in ours], "s", load.median / 2)
    yield Figure("… its memory", [max(cost.resident_bytes for cost in ours) / MB], "MB", memory.median)
    found = json.loads(ours[0].output)["devices"][0]["tensor"]["peak_bytes"]
    yield Figure("… its peak's difference from PyTorch's own", [abs(found - peak_bytes)], "B", 0)


def snapshot(machine: Machine, folder: Path) -> Iterator[Figure]:
    path = folder / "snapshot.pickle"
    written = cost_of(*machine.command(BARE, folder, "snapshot_job.py", path, SNAPSHOT_BYTES))
    yield from compare(machine, path, int(written.output.split()[-1]))
