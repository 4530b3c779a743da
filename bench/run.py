"""Measures the figures of performance.md and cards.md in docs/reference/. A missed goal exits with 1."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import Callable, Iterator

import answers
import deaths
import holders
import long_trace
import measured
import metrics
import overhead
import ranks
import remedies
import shapes
import snapshots
import vllm_logs
from figures import HEADING, Figure
from workers import Machine

BENCHMARKS: dict[str, Callable[..., Iterator[Figure]]] = {
    "allocations": overhead.allocations,
    "steps": overhead.steps,
    "native": overhead.native,
    "memory": overhead.memory,
    "threads": overhead.threads,
    "start": overhead.start,
    "deaths": deaths.deaths,
    "holders": holders.holders,
    "metrics": metrics.metrics,
    "shapes": shapes.shapes,
    "ranks": ranks.ranks,
    "remedies": remedies.remedies,
    "blocks": long_trace.blocks,
    "long": long_trace.long,
    "longer": long_trace.long_and_longer,
    "snapshot": snapshots.snapshot,
    "fit": answers.answers,
    "measured": measured.measured,
    "vllm": vllm_logs.compare,
}
# These are about the simulator, and have rows that can be picked.
ROWS = {"fit": list(answers.ROWS), "measured": list(measured.ROWS), "vllm": list(vllm_logs.ROWS)}
# "longer" begins with "long", and the other two rewrite the manual.
ALL = [name for name in BENCHMARKS if name not in ("long", "measured", "vllm")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    built = Path(__file__).resolve().parent.parent / "build/native"
    parser.add_argument("build", type=Path, nargs="?", default=built, help="the build folder")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--rows", nargs="+", default=[], metavar="ROW", help="only these rows of a table")
    parser.add_argument("--real", action="store_true", help="use this machine's GPU, and not the simulator")
    options = parser.parse_args()
    names = options.only or [name for name in ALL if not (options.real and name in ROWS)]
    if options.real and set(names) & set(ROWS):
        parser.error("fit, measured and vllm run only on the simulator")
    rows = [row for name in names for row in ROWS.get(name, [])]
    if set(options.rows) - set(rows):
        parser.error(f"--rows takes {', '.join(rows) or 'the rows of fit, measured or vllm'}")
    machine = Machine(options.build.resolve(), options.real)
    print(f"On {'a real GPU' if options.real else 'the simulator'}:\n\n{HEADING}")
    is_missed = False
    for name in names:
        picked = [options.rows] if name in ROWS else []
        with tempfile.TemporaryDirectory() as folder:
            for figure in BENCHMARKS[name](machine, Path(folder), *picked):
                print(figure, flush=True)
                is_missed |= figure.is_missed
    return int(is_missed)


if __name__ == "__main__":
    raise SystemExit(main())
