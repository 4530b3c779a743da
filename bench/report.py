"""Measures the report of a very long job: its size, and the time to write and to draw it.

Usage: report.py BUILD_FOLDER [--allocations N] [--ranks N]
"""

from __future__ import annotations

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

MOST_BYTES, MOST_SECONDS = 5e6, 1.0
RUNS = 5
# The second frame begins once the first, with the chart in it, has been painted.
PAINTED = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector("canvas")) await frame();
    await frame();
    await frame();
    return performance.now() / 1000;
}"""


def seconds_to_draw(report: Path) -> list[float]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times = []
        for _ in range(RUNS):
            page = browser.new_page()
            page.goto(report.as_uri(), wait_until="commit")
            times.append(float(page.evaluate(PAINTED)))
            page.close()
        return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--allocations", type=int, default=100_000_000, help="of all ranks together")
    parser.add_argument("--ranks", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.html"
        for rank in range(options.ranks):
            words = [f"{folder}/{rank}.db", options.allocations // options.ranks, rank]
            subprocess.run([options.build / "bench/long_job", *map(str, words)], check=True)
        began = time.monotonic()
        subprocess.run([options.build / "bin/gpumemtrace", "report", "-o", report, folder], check=True)
        written = time.monotonic() - began
        size, times = report.stat().st_size, seconds_to_draw(report)
    drawn = statistics.median(times)
    print(f"written in {written:.2f} s")
    print(f"size {size / 1e6:.2f} MB; goal {MOST_BYTES / 1e6:g} MB")
    print(f"drawn in {drawn:.2f} s ({min(times):.2f} to {max(times):.2f}); goal {MOST_SECONDS:g} s")
    return int(size > MOST_BYTES or drawn > MOST_SECONDS)


if __name__ == "__main__":
    raise SystemExit(main())
