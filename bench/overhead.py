"""What the recorder costs a real PyTorch job, beside the bare job and beside PyTorch's own recorder."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Callable, Iterator, Sequence

from figures import MB, MIB, RESIDENT_NOISE_MIB, Figure, seconds_to_run
from workers import BARE, NATIVE, OURS, TORCH, Machine, Sample

Samples = dict[str, list[Sample]]


def added(samples: Samples, variant: str, cost: Callable[[Sample], float]) -> list[float]:
    return [cost(sample) - cost(bare) for sample, bare in zip(samples[variant], samples[BARE])]


def wall(sample: Sample) -> float:
    return sample.wall


def recorder_cpu(sample: Sample) -> float:
    return sample.recorder_cpu


def wall_and_recorder(sample: Sample) -> float:
    return sample.wall + sample.recorder_cpu


def shares(parts: Sequence[float], wholes: Sequence[float], factor: float = 1) -> list[float]:
    return [factor * part / whole for part, whole in zip(parts, wholes)]


def percent_slower(samples: Samples, variant: str) -> list[float]:
    return shares(added(samples, variant, wall), [sample.wall for sample in samples[BARE]], 100)


def allocations(machine: Machine, folder: Path) -> Iterator[Figure]:
    count = 20_000
    samples = machine.alternate("allocations", [BARE, OURS, TORCH], folder, 50 * count, count, rounds=100)

    def each(what: str, seconds: Sequence[float]) -> Figure:
        return Figure(what, [1e9 * total / count for total in seconds], "ns")

    theirs = added(samples, TORCH, wall)
    yield each("`torch.empty` and its free, 30 frames deep, bare", [sample.wall for sample in samples[BARE]])
    yield each("… added by PyTorch's recorder", theirs)
    yield each("… added by ours, on the job's thread", added(samples, OURS, wall))
    yield each("… and on the recorder's threads", added(samples, OURS, recorder_cpu))
    ours = added(samples, OURS, wall_and_recorder)
    yield Figure("… both, as a share of what PyTorch's adds", shares(ours, theirs, 100), "%", 20)


def steps(machine: Machine, folder: Path) -> Iterator[Figure]:
    count = 2
    # Where a process's code and heap happen to lie changes the speed of its host work by about 1%.
    # On a real GPU the step waits for its kernels, and varies far less.
    set_count, rounds = (1, 120) if machine.is_real else (9, 300)
    sets = [
        machine.alternate("steps", [BARE, OURS, TORCH], folder, 100, count, rounds) for _ in range(set_count)
    ]
    samples = {variant: [sample for one in sets for sample in one[variant]] for variant in sets[0]}
    bare = [sample.wall for sample in samples[BARE]]
    yield Figure("A GPT-2 training step, bare", [1e3 * seconds / count for seconds in bare], "ms")
    yield Figure("… slower with PyTorch's recorder", percent_slower(samples, TORCH), "%")
    goal = 1 if machine.is_real else 5
    yield Figure("… slower with ours", percent_slower(samples, OURS), "%", goal)
    # Commits and inventories come in few samples, and a median would hide them.
    total = sum(added(samples, OURS, wall)) / sum(bare)
    yield Figure("… the same over all samples together", [100 * total], "%", goal)
    busy = sum(sample.recorder_cpu for sample in samples[OURS]) / sum(sample.wall for sample in samples[OURS])
    yield Figure("… the recorder's threads, of one core", [100 * busy], "%")


def native(machine: Machine, folder: Path) -> Iterator[Figure]:
    samples = machine.alternate("steps", [BARE, NATIVE], folder, 100, 2, rounds=100)
    yield Figure("The same step, slower with `--native`", percent_slower(samples, NATIVE), "%")


def memory(machine: Machine, folder: Path) -> Iterator[Figure]:
    count = 200
    for work, shapes in [("steps", "one shape"), ("varying-steps", "new shapes in each")]:
        with machine.worker(work, BARE, folder) as bare, machine.worker(work, OURS, folder / work) as ours:
            short, long = [(ours(more).resident - bare(more).resident) / MIB for more in (count, 9 * count)]
        yield Figure(f"Host memory added, {count:,} steps with {shapes}", [short], "MiB", 64)
        yield Figure(f"… after {10 * count:,} steps", [long], "MiB", min(64, short + RESIDENT_NOISE_MIB))
        (trace,) = (folder / work).glob("*.db")
        yield Figure("… its trace", [trace.stat().st_size / MB], "MB")


def threads(machine: Machine, folder: Path) -> Iterator[Figure]:
    with machine.worker("threads", OURS, folder) as measure:
        sample = measure(8_000_000)
    summary = json.loads(subprocess.check_output([machine.tool, "summary", "--json", folder]))
    (device,), (process,) = summary["devices"], summary["processes"]
    yield Figure("8 threads allocating flat out: allocations", [sample.allocations], "")
    yield Figure("… events dropped", [process["dropped_events"]], "", 0)
    missing = abs(sample.allocations - device["tensor"]["allocations"])
    yield Figure("… difference from PyTorch's own count", [missing], "", 0)


def start(machine: Machine, folder: Path) -> Iterator[Figure]:
    preload = {"LD_PRELOAD": str(machine.library)}
    extra = [seconds_to_run("/bin/true", preload) - seconds_to_run("/bin/true", {}) for _ in range(500)]
    yield Figure("Added to the start of `/bin/true`", [1e3 * seconds for seconds in extra], "ms", 2)
