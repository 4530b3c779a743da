"""How long `gpumemtrace.metrics()` takes in a training loop."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Iterator

from figures import Figure
from workers import Machine


def metrics(machine: Machine, folder: Path) -> Iterator[Figure]:
    job = [sys.executable, str(Path(__file__).with_name("metrics_job.py"))]
    simulate = [] if machine.is_real else ["--simulate", "8x80GiB"]
    command = [str(machine.tool), "run", *simulate, "-o", f"{folder}/", "--", *job]
    for when, seconds in json.loads(subprocess.run(command, capture_output=True, check=True).stdout).items():
        times = [second * 1e3 for second in seconds]
        yield Figure(f"`metrics()` {when}", times, "ms", goal=1)
        yield Figure("The same, 99th percentile", [statistics.quantiles(times, n=100)[-1]], "ms")
