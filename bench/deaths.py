"""How much of its end a trace lacks, when the job is killed or crashes at a random moment."""

from __future__ import annotations

import json
import random
import subprocess
from array import array
from pathlib import Path
from signal import SIGABRT, SIGKILL, SIGSEGV, SIGTERM, Signals
from typing import Iterator

from figures import Figure, cost_of
from workers import Machine

# The tests check that this job's trace survives. It notes the time of each allocation in a file.
JOB = Path(__file__).resolve().parent.parent / "tests/jobs/hazards.c"
MOMENTS = 200


def lost_seconds(machine: Machine, job: Path, folder: Path, signal: Signals, life_ms: int) -> float:
    folder.mkdir()
    simulate = [] if machine.is_real else [str(machine.tool), "simulate", "1x16GiB", "--"]
    dying = [
        "env",
        f"LD_PRELOAD={machine.library}",
        str(job),
        "dying",
        "times",
        str(signal.value),
        str(life_ms),
    ]
    status = subprocess.run([*simulate, "prlimit", "--core=0", *dying], cwd=folder).returncode
    if status != -signal:
        raise RuntimeError(f"the job ended with {status}, and not by {signal.name}")
    summary = json.loads(cost_of(machine.tool, "summary", "--json", folder).output)
    recorded: int = summary["devices"][0]["driver"]["allocations"]
    times = [time for time in array("d", (folder / "times").read_bytes()) if time]
    return times[-1] - times[min(recorded, len(times) - 1)]


def deaths(machine: Machine, folder: Path) -> Iterator[Figure]:
    job, driver = folder / "job", machine.build / "lib/gpumemtrace/simulator/driver/libcuda.so.1"
    subprocess.run(["cc", JOB, driver, "-Wl,--allow-shlib-undefined", "-pthread", "-o", job], check=True)
    for signal in SIGKILL, SIGTERM, SIGABRT, SIGSEGV:
        lives_ms = random.Random(signal.value).sample(range(600, 1100), MOMENTS)
        lost = [
            1e3 * lost_seconds(machine, job, folder / f"{signal.name}-{ms}", signal, ms) for ms in lives_ms
        ]
        yield Figure(f"Lost at `{signal.name}`", lost, "ms")
        yield Figure("The same, the most", [max(lost)], "ms", goal=250)
