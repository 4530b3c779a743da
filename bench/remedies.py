"""Whether the summary's estimates are true: each is set beside a run that tries it."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

from figures import MIB, Figure
from workers import Machine

JOBS = [
    "llama_lora",
    "plain_gpt",
    "bert_classifier",
    "t5_summaries",
    "resnet",
    "vit_lightning",
    "diffusion_unet",
    "mixtral_experts",
    "neox_fsdp",
    "qwen_generate",
]
NEED_BITSANDBYTES = "smaller-optimizer", "quantized-weights"
SHARE_OF_SAVING, SHARE_OF_PEAK = 0.15, 0.03  # a promise may be off by the larger
NEED_PERCENT = 25
SIMULATED = "H100"
MOST_AT_ONCE = 8  # a run takes up to 9 GiB, and on a real GPU they share one of 80


class Recording(NamedTuple):
    """A job as it is, with no remedy."""

    job: str
    peak: int
    device: dict[str, Any]  # from the summary
    # As the job declares them:
    remedies: list[str]
    batch: int
    failing_mib: int | None

    @property
    def estimates(self) -> dict[str, Any]:
        return self.device.get("peak") or {}


class Need(NamedTuple):
    size: int
    is_estimated: bool  # or else it is a lower bound


class OutOfMemory(RuntimeError):
    pass


def mib(size: int) -> str:
    return f"{round(size / MIB):,}"


def output_of(command: Sequence[object]) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if result.returncode == 0:
        return result.stdout
    error = OutOfMemory if "torch.OutOfMemoryError" in result.stderr else RuntimeError
    raise error(f"{command} ended with {result.returncode}: {result.stderr}")


def run_job(machine: Machine, job: str, *arguments: object, traces: Path | None = None) -> list[str]:
    """Records it if `traces` is given."""
    command = [sys.executable, Path(__file__).with_name("remedy_jobs") / f"{job}.py", *arguments]
    if traces:
        simulate = [] if machine.is_real else ["--simulate", SIMULATED]
        command = [machine.tool, "run", *simulate, "-o", f"{traces}/", "--", *command]
    elif not machine.is_real:
        command = [machine.tool, "simulate", SIMULATED, "--", *command]
    if any(word in NEED_BITSANDBYTES for word in arguments):
        # PEFT imports bitsandbytes wherever it finds it, so `make bench` installs it apart.
        folders = filter(None, [str(machine.build / "bench-packages"), os.getenv("PYTHONPATH")])
        command = ["env", f"PYTHONPATH={os.pathsep.join(folders)}", *command]
    return output_of(command).splitlines()


def summary_of(machine: Machine, traces: Path) -> Any:
    return json.loads(output_of([machine.tool, "summary", "--json", traces]))


def record(machine: Machine, folder: Path, job: str) -> Recording:
    traces = folder / job
    declared, *_, peak = run_job(machine, job, traces=traces)
    return Recording(job, int(peak), summary_of(machine, traces)["devices"][0], **json.loads(declared))


def check_remedy(machine: Machine, recording: Recording, remedy: str) -> Figure:
    """A test can call this with what `record` gave, and assert that the figure is not missed."""
    saved = recording.peak - int(run_job(machine, recording.job, "--remedy", remedy)[-1])
    offers = {offer["id"]: offer["saves_bytes"] for offer in recording.estimates.get("remedies", [])}
    promised = offers.get(remedy) or 0
    promise = f"promised {mib(promised)}" if remedy in offers else "not offered"
    return Figure(
        f"`{recording.job}`, `{remedy}`: {promise}, saved {mib(saved)} of {mib(recording.peak)} MiB; off by",
        [round(abs(promised - saved) / MIB, 2)],
        "MiB",
        max(SHARE_OF_SAVING * abs(saved), SHARE_OF_PEAK * recording.peak) / MIB,
    )


def need_of(machine: Machine, folder: Path, recording: Recording) -> Need:
    """From a run that fails in its first forward pass."""
    job, limit = recording.job, recording.failing_mib
    traces = folder / f"{job}-failing"
    try:
        run_job(machine, job, "--limit-mib", limit, traces=traces)
    except OutOfMemory:
        summary = summary_of(machine, traces)
    else:
        raise RuntimeError(f"{job} was meant to fail within {limit} MiB")
    is_estimated = summary["failures"][-1]["shortfall_is"] == "estimated"
    return Need(summary["findings"][0]["figures"]["need_bytes"], is_estimated)


def check_need(machine: Machine, folder: Path, recording: Recording) -> Figure:
    """An estimate must be near the need, and a lower bound must not be above it."""
    need = need_of(machine, folder, recording)
    said = f"{'about' if need.is_estimated else 'at least'} {mib(need.size)}"
    heading = f"`{recording.job}`, failing within {recording.failing_mib:,} MiB: {said}"
    heading += f", needs {mib(recording.peak)} MiB"
    if need.is_estimated:
        return Figure(f"{heading}; off by", [100 * abs(need.size / recording.peak - 1)], "%", NEED_PERCENT)
    return Figure(f"{heading}; that is", [100 * need.size / recording.peak], "%", 100)


def check_largest_batch(machine: Machine, recording: Recording) -> Figure:
    """It must fit. The share of the card that it fills shows how cautious the estimate is."""
    batch = recording.estimates.get("largest_batch")
    if not batch:
        return Figure(f"`{recording.job}`: no largest batch is given", [0], "")
    heading = f"`{recording.job}`: the largest batch, {batch:,} against {recording.batch},"
    try:
        peak = int(run_job(machine, recording.job, "--batch", batch)[-1])
    except OutOfMemory:
        return Figure(f"{heading} does not fit", [math.inf], "%", 100)
    return Figure(f"{heading} fills the card to", [100 * peak / recording.device["capacity_bytes"]], "%", 100)


def remedies(machine: Machine, folder: Path) -> Iterator[Figure]:
    cores = min(len(os.sched_getaffinity(0)), MOST_AT_ONCE)
    # The largest batch is estimated and tried on an empty card. Each simulated run has its own.
    whole_cards = 1 if machine.is_real else cores
    with ThreadPoolExecutor(whole_cards) as alone, ThreadPoolExecutor(cores) as together:
        recordings = list(alone.map(lambda job: record(machine, folder, job), JOBS))
        trials = [(recording, remedy) for recording in recordings for remedy in recording.remedies]
        yield from together.map(lambda trial: check_remedy(machine, *trial), trials)
        training = [recording for recording in recordings if recording.failing_mib]
        yield from together.map(lambda recording: check_need(machine, folder, recording), training)
        yield from alone.map(lambda recording: check_largest_batch(machine, recording), recordings)
