"""The trace of a very long job: its size, and what it costs to summarise, report and draw."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Iterator

from figures import MB, MIB, RESIDENT_NOISE_MIB, Figure, cost_of
from workers import Machine

ALLOCATIONS, LEAKED_BLOCKS, RUNS = 100_000_000, 50_000, 5
AGGREGATING = "… memory to aggregate and write it"
# The second frame begins once the first, with the chart in it, has been painted.
PAINTED = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector("canvas")) await frame();
    await frame();
    await frame();
    return performance.now() / 1000;
}"""


def seconds_to_draw(report: Path) -> list[float]:
    # Imported here, so that the other benchmarks run on a GPU machine that has no browser.
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times = []
        for _ in range(RUNS):
            page = browser.new_page()
            page.goto(report.as_uri(), wait_until="commit")
            times.append(float(page.evaluate(PAINTED)))
            page.close()
        return times


def measure(machine: Machine, folder: Path, factor: int) -> Iterator[Figure]:
    trace, report = folder / f"{factor}.db", folder / "report.html"
    aggregating = cost_of(machine.build / "bench/long_job", trace, factor * ALLOCATIONS, LEAKED_BLOCKS)
    yield Figure(f"Trace of {factor * ALLOCATIONS:,} allocations", [trace.stat().st_size / MB], "MB", 50)
    yield Figure(AGGREGATING, [aggregating.resident_bytes / MIB], "MiB", 64)
    for name, options in [("summary", []), ("report", ["-o", report])]:
        costs = [cost_of(machine.tool, name, *options, trace) for _ in range(RUNS)]
        yield Figure(f"… `{name}`", [cost.seconds for cost in costs], "s", 2)
        yield Figure(f"… `{name}`'s memory", [max(cost.resident_bytes for cost in costs) / MB], "MB", 500)
    yield Figure("… the report's size", [report.stat().st_size / MB], "MB", 5)
    yield Figure("… drawn in Chromium", seconds_to_draw(report), "s", 1)


def long(machine: Machine, folder: Path) -> Iterator[Figure]:
    return measure(machine, folder, 1)


def blocks(machine: Machine, folder: Path) -> Iterator[Figure]:
    """What does grow with a job that leaks."""
    count = 1_000_000
    few, many = (
        cost_of(machine.build / "bench/long_job", folder / f"{leaked}.db", ALLOCATIONS // 10, leaked)
        for leaked in (0, count)
    )
    extra = many.resident_bytes - few.resident_bytes
    yield Figure(f"Host memory for each of {count:,} blocks that are live at once", [extra / count], "B")


def long_and_longer(machine: Machine, folder: Path) -> Iterator[Figure]:
    """At ten times the length, each goal follows from what was measured before."""
    shorter = list(long(machine, folder))
    yield from shorter
    for before, figure in zip(shorter, measure(machine, folder, 10)):
        goal = before.median + RESIDENT_NOISE_MIB if figure.what == AGGREGATING else 10 * before.median
        yield figure._replace(goal=goal)
