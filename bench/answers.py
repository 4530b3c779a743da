"""The time and the host's memory that it takes to learn whether a job of real size fits."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

import psutil
from figures import MB, Figure
from remedies import output_of, summary_of
from workers import Machine

JOBS = Path(__file__).resolve().with_name("fit_jobs")
CORES, GOAL_SECONDS, GOAL_MB = 2, 60, 4000
# A run that passes either is ended, so that it cannot take the machine down.
MOST_SECONDS, MOST_MB = 900, 6000
SECONDS_BETWEEN_SAMPLES = 0.2


class Row(NamedTuple):
    gpus: str
    command: str
    has_ranks: bool = False  # and then one process plays the first
    goal_seconds: float | None = GOAL_SECONDS


ROWS = {
    "lora": Row("A100-80GB", "lora_trainer.py llama3-8b"),
    "qlora": Row("L4", "lora_trainer.py llama3-8b --4bit --checkpointing"),
    "liger": Row("L4", "lora_trainer.py llama3-8b --liger --checkpointing"),
    "sft": Row("A100-40GB", "lora_trainer.py llama3-8b --sft --checkpointing"),
    "dpo": Row("L4", "trl_preferences.py dpo"),
    "grpo": Row("L4", "trl_preferences.py grpo", goal_seconds=None),
    "diffusers": Row("RTX-4090", "diffusers_lora.py"),
    "experts": Row("H100", "lora_trainer.py qwen3-30b-a3b --checkpointing"),
    "fsdp2-8b": Row("8xA100-40GB", "fsdp2_trainer.py", has_ranks=True),
    "fsdp2-70b": Row("512xH100", "llama70b_fsdp2.py", has_ranks=True),
    "forum-gptj": Row("6xA100-40GB", "forum_gptj_fsdp.py", has_ranks=True),
    "forum-t5-8bit": Row("A10G", "forum_t5_8bit_lora.py"),
    "forum-t5-device-map": Row("6xRTX-3090", "forum_t5_device_map.py"),
    "forum-zero2": Row("16xA100-40GB", "forum_zero2_save_state.py", has_ranks=True),
}


class Cost(NamedTuple):
    seconds: float
    resident_bytes: int
    was_ended: bool


def resident_bytes(processes: Sequence[psutil.Process]) -> int:
    """A page that several share counts in each."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def watch(command: Sequence[object], folder: Path, log: Path) -> Cost:
    cores = sorted(os.sched_getaffinity(0))[:CORES]
    with log.open("w") as output:
        began, peak = time.perf_counter(), 0
        run = psutil.Popen(
            [str(word) for word in command],
            cwd=folder,
            stdout=output,
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
    while run.poll() is None:
        processes = [run, *run.children(recursive=True)]
        peak = max(peak, resident_bytes(processes))
        if peak > MOST_MB * MB or time.perf_counter() - began > MOST_SECONDS:
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            run.wait()
            return Cost(time.perf_counter() - began, peak, was_ended=True)
        time.sleep(SECONDS_BETWEEN_SAMPLES)
    return Cost(time.perf_counter() - began, peak, was_ended=False)


def measure(machine: Machine, folder: Path, name: str) -> Iterator[Figure]:
    row, traces, log = ROWS[name], folder / f"{name}-traces", folder / f"{name}.log"
    script, *arguments = row.command.split()
    command = [
        *["env", f"PYTHONPATH={machine.build / 'bench-packages'}", "HF_HUB_OFFLINE=1"],
        *[machine.tool, "run", "--simulate", row.gpus, "--no-weights", "--steps", 10, "-o", f"{traces}/"],
        *(["--as-rank", 0] if row.has_ranks else []),
        *["--", sys.executable, JOBS / script, *arguments],
    ]
    cost = watch(command, folder, log)
    has_traces = not cost.was_ended and any(traces.glob("*.db"))
    fit = (summary_of(machine, traces)["fit"] if has_traces else None) or {}
    yield Figure(f"`{name}`: {fit.get('headline', 'it did not end')}", [cost.seconds], "s", row.goal_seconds)
    yield Figure("… its memory", [cost.resident_bytes / MB], "MB", GOAL_MB)
    if fit.get("answer") not in ("fits", "fails"):
        print(*log.read_text(errors="replace").splitlines()[-60:], sep="\n", file=sys.stderr)
        yield Figure("… runs that gave no answer", [1], "", 0)


def answers(machine: Machine, folder: Path, names: Sequence[str] = ()) -> Iterator[Figure]:
    output_of([sys.executable, JOBS / "make_models.py", folder])
    for name in ROWS:
        if not names or name in names:
            yield from measure(machine, folder, name)
