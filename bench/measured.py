"""Sets the simulator's peaks beside those measured on real cards, in the table of docs/reference/cards.md.

Each job follows its source's recipe. Never adjust a job, or the simulator, to make a row agree.
"""

from __future__ import annotations

import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from figures import MIB, Figure
from remedies import output_of
from workers import Machine

JOBS = Path(__file__).resolve().with_name("measured_jobs")
MANUAL = JOBS.parent.parent / "docs/reference/cards.md"
HEADING = """\
| Row | Job | Cards | Peak | Measured, MiB | Simulated, MiB | Error | Measured by |
|---|---|---|---|--:|--:|--:|---|
"""


class Row(NamedTuple):
    """A line of peaks.tsv."""

    name: str
    job: str
    cards: str
    command: str
    needs: str  # packages, at the source's versions
    figure: str  # allocated or reserved
    bytes: str
    tolerance_percent: str  # empty if the source's recipe is not known well enough
    software: str
    credit: str
    source: str


with open(JOBS / "peaks.tsv", newline="") as table:
    ROWS = {fields["name"]: Row(**fields) for fields in csv.DictReader(table, delimiter="\t")}


def folder_with(package: str, machine: Machine) -> Path:
    """Each has its own, since rows need different versions of one package."""
    folder = machine.build / "measured-packages" / package.replace("==", "-")
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*pip, "--target", str(folder), package], check=True)
    return folder


def simulated_peak(machine: Machine, row: Row) -> int:
    path = os.pathsep.join(str(folder_with(package, machine)) for package in row.needs.split())
    job = [JOBS / word if word.endswith(".py") else word for word in row.command.split()]
    command = ["env", f"PYTHONPATH={path}", machine.tool, "simulate", row.cards, "--", sys.executable, *job]
    return int(json.loads(output_of(command).splitlines()[-1])[row.figure])


def write_in_manual(row: Row, simulated: int, error: float) -> None:
    """The other rows stay as they are."""
    before, rest = MANUAL.read_text().split(HEADING)
    table, _, after = f"\n{rest}".partition("\n\n")
    lines = {line.split("`")[1]: line for line in table.splitlines() if line}
    sizes = [f"{size / MIB:,.0f}" for size in (int(row.bytes), simulated)]
    cells = [f"`{row.name}`", row.job, row.cards, row.figure, *sizes, f"{round(error, 2) + 0.0:+.2f}%"]
    lines[row.name] = f"| {' | '.join(cells)} | [{row.credit}]({row.source}) |"
    table = "\n".join(lines[name] for name in ROWS if name in lines)
    MANUAL.write_text(f"{before}{HEADING}{table}\n\n{after}")


def measured(machine: Machine, folder: Path, names: Sequence[str] = ()) -> Iterator[Figure]:
    for row in ROWS.values():
        if names and row.name not in names:
            continue
        simulated = simulated_peak(machine, row)
        error = 100 * (simulated / int(row.bytes) - 1)
        write_in_manual(row, simulated, error)
        goal = float(row.tolerance_percent) if row.tolerance_percent else None
        yield Figure(f"`{row.name}`: the {row.figure} peak is off by", [round(abs(error), 3)], "%", goal)
