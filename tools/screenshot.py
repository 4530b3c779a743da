"""Records examples/eval_leak.py on the simulator, and takes the README's picture of its report.

Usage: screenshot.py PREFIX PICTURE, with a Python that has PyTorch and Playwright.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def write_report(tool: Path, folder: Path) -> Path:
    # Run from its own folder, the job has no path in its command line.
    job = [tool, "run", "--simulate", "1x24GiB", "-o", f"{folder}/", "--", sys.executable, "eval_leak.py"]
    log = subprocess.run(job, cwd=EXAMPLES, capture_output=True, text=True, check=False).stderr
    if "LEAK on GPU 0" not in log:
        sys.exit(f"{log}\nscreenshot: the example was not found to leak")
    report = folder / "report.html"
    subprocess.run([tool, "report", "-o", report, folder], check=True)
    return report


def photograph(report: Path, picture: Path) -> None:
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1160, "height": 1400})
        page.goto(report.as_uri())
        page.locator(".finding h2").click()
        page.mouse.move(0, 0)
        page.evaluate("scrollTo(0, 0)")
        chart = page.locator(".memory .chart").bounding_box()
        assert chart
        # The end of the page names the host and the trace's path.
        page.screenshot(
            path=picture, clip={"x": 0, "y": 0, "width": 1160, "height": chart["y"] + chart["height"] + 8}
        )


if __name__ == "__main__":
    prefix, picture = (Path(word).resolve() for word in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        photograph(write_report(prefix / "bin/gpumemtrace", Path(folder)), picture)
