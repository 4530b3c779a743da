"""Starts bench/worker.py bare, under our recorder or under PyTorch's, and takes samples of its cost."""

from __future__ import annotations

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice, permutations
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

BARE, OURS, NATIVE, TORCH = "bare", "gpumemtrace", "gpumemtrace --native", "PyTorch's recorder"
RECORDED = OURS, NATIVE


class Sample(NamedTuple):
    wall: float
    recorder_cpu: float
    resident: int
    allocations: int


@dataclass
class Machine:
    build: Path
    is_real: bool

    @property
    def tool(self) -> Path:
        return self.build / "bin/gpumemtrace"

    @property
    def library(self) -> Path:
        return self.build / "lib/libgpumemtrace.so"

    def command(self, variant: str, traces: Path, script: str, *arguments: object) -> list[str]:
        """For a script in this folder."""
        recording = [f"LD_PRELOAD={self.library}", f"GPUMEMTRACE_OUTPUT={traces}/", "GPUMEMTRACE_QUIET=1"]
        return [
            *["env", "PYTHONHASHSEED=0", "TRANSFORMERS_VERBOSITY=error"],
            # Values would slow the bare job, and so flatter a recorder.
            "GPUMEMTRACE_SIM_VALUES=0",
            *(recording if variant in RECORDED else []),
            *(["GPUMEMTRACE_NATIVE=1"] if variant == NATIVE else []),
            *([] if self.is_real else [str(self.tool), "simulate", "1x80GiB", "--"]),
            *[sys.executable, str(Path(__file__).with_name(script)), *map(str, arguments)],
            *(["--torch-recorder"] if variant == TORCH else []),
        ]

    @contextmanager
    def worker(self, work: str, variant: str, traces: Path) -> Iterator[Callable[[int], Sample]]:
        command = self.command(variant, traces, "worker.py", work)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

            def measure(amount: int) -> Sample:
                assert process.stdin and process.stdout
                print(amount, file=process.stdin, flush=True)
                return Sample(**json.loads(process.stdout.readline()))

            yield measure

    def alternate(
        self, work: str, variants: Sequence[str], traces: Path, warm_up: int, amount: int, rounds: int
    ) -> dict[str, list[Sample]]:
        """Short samples in every order, so that a change in the machine's speed meets all alike."""
        samples: dict[str, list[Sample]] = {variant: [] for variant in variants}
        with ExitStack() as stack:
            workers = [(name, stack.enter_context(self.worker(work, name, traces))) for name in variants]
            for _, measure in workers:
                measure(warm_up)
            for order in islice(cycle(permutations(workers)), rounds):
                for name, measure in order:
                    samples[name].append(measure(amount))
        if not all(
            any(sample.recorder_cpu for sample in samples[name]) for name in RECORDED if name in samples
        ):
            raise RuntimeError("the recorder's threads were not found, so their time is unknown")
        return samples
