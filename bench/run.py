"""Measures the figures of docs/performance.md. The exit status is 1 if a goal is missed."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import holders
import long_trace
import overhead
import ranks
import remedies
import shapes
from figures import HEADING
from workers import Machine

BENCHMARKS = {
    "allocations": overhead.allocations,
    "steps": overhead.steps,
    "native": overhead.native,
    "memory": overhead.memory,
    "threads": overhead.threads,
    "start": overhead.start,
    "holders": holders.holders,
    "shapes": shapes.shapes,
    "ranks": ranks.ranks,
    "remedies": remedies.remedies,
    "blocks": long_trace.blocks,
    "long": long_trace.long,
    "longer": long_trace.long_and_longer,
}
ALL = [name for name in BENCHMARKS if name != "long"]  # "longer" begins with it


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=ALL)
    parser.add_argument("--real", action="store_true", help="use this machine's GPU, and not the simulator")
    options = parser.parse_args()
    machine = Machine(options.build.resolve(), options.real)
    print(f"On {'a real GPU' if options.real else 'the simulator'}:\n\n{HEADING}")
    is_missed = False
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            for figure in BENCHMARKS[name](machine, Path(folder)):
                print(figure, flush=True)
                is_missed |= figure.is_missed
    return int(is_missed)


if __name__ == "__main__":
    raise SystemExit(main())
