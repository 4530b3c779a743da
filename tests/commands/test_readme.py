"""Runs the README's commands as they are written, and follows the manual's links."""

import re

from support import JOBS, PREFIX, PYTHON, ROOT, execute, on_gpus, write_job

TRAIN = """
    import driver

    driver.start()
    for step in range(20):
        driver.free(driver.allocate(8 * driver.MIB))
"""

TEST = """
    import pytest

    @pytest.mark.limit_gpu_memory("2 GiB")
    def test_training():
        import train
"""


def test_each_command_of_the_readme_works(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    # CI runs these itself, and `make wheel-check` installs the wheel.
    lines = [line for line in "".join(blocks).splitlines() if not line.startswith(("make ", "pip install "))]
    write_job(tmp_path, TRAIN, "train.py")
    write_job(tmp_path, TEST, "test_train.py")
    path = f"{PREFIX}/bin:{PYTHON.parent}:/usr/bin:/bin"
    env = {"PATH": path, "PYTHONPATH": str(JOBS), "PYTEST_ADDOPTS": ""}

    printed = ""
    for line in ["gpumemtrace run -o old/ python train.py", *lines]:
        # The preload that a line sets replaces the simulator's, of which this job needs only the driver.
        gpus = [] if "simulate" in line else on_gpus()
        result = execute(*gpus, "sh", "-c", line, cwd=tmp_path, env=env)
        printed += result.stdout + result.stderr
    assert "FITS on 1 x A100-40GB" in printed
    assert "1 passed" in printed and "NOT CHECKED" not in printed
    assert (tmp_path / "report.html").exists()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_manuals_links_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
