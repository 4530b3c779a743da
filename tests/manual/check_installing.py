"""Runs the blocks of the page on installing, for `make test-install`. They download and build everything."""

import os
import shutil
from contextlib import closing

from support import ROOT, execute, summarise
from transcripts import Shell, block_that_begins

PAGE = "docs/reference/installing.md"


def test_apt_knows_the_build_dependencies():
    block = block_that_begins(PAGE, "sudo apt").replace("sudo apt", "apt --simulate")
    execute("sh", "-ec", block.replace(" npm ", " ") if shutil.which("npm") else block)


def test_cmake_alone_builds_a_library_that_records(tmp_path):
    with closing(Shell(tmp_path, timeout=3600)) as shell:
        execute("git", "checkout-index", "--all", "--force", f"--prefix={shell.folder}/", cwd=ROOT)
        # The system's tools build, and the home folder is the test's. pip keeps its settings and its cache.
        block = block_that_begins(PAGE, "cmake -S").replace("~/", f"{tmp_path}/")
        shell.run(f"PATH={os.environ['PATH']}:$PATH\n{block}")
        (trace,) = shell.folder.glob("gpumemtrace.*.db")
    assert summarise(trace)["devices"][0]["driver"]["allocations"] == 20
