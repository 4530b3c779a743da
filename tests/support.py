"""Runs the installed command and real jobs, on the simulator or, for `make gpu-check`, on the GPU."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from json_schema import checked

ROOT = Path(__file__).resolve().parent.parent
JOBS = ROOT / "tests" / "jobs"
PREFIX = Path(os.environ.get("TEST_PREFIX", ROOT / ".venv"))
TOOL = PREFIX / "bin" / "gpumemtrace"
LIBRARY = PREFIX / "lib" / "libgpumemtrace.so"
PYTHON = Path(sys.executable)
ON_REAL_GPU = "TEST_ON_REAL_GPU" in os.environ
MIB = 2**20
# Whether a holder is found, or a load measured, must not depend on the speed of the machine.
UNHURRIED = {"GPUMEMTRACE_HOLDER_SECONDS": "15", "GPUMEMTRACE_NVML_SECONDS": "60"}
# What `leaks` says when it passes, and what the other commands and the page say of a healthy job.
NO_LEAK, NO_FAULT = "No leak was found.", "No leak or other fault"


def execute(*command, cwd=None, env=None, status=0):
    """Runs a command to its end, and checks its exit status unless that is None."""
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**os.environ, **UNHURRIED, **(env or {})},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


def tool(*words, **options):
    return execute(TOOL, *words, **options)


def summarise(*traces):
    return checked("Summary", tool("summary", "--json", *traces).stdout)


def shown_sizes():
    """Pairs of bytes and their text, which hold wherever a size is shown."""
    rows = (ROOT / "tests" / "sizes.tsv").read_text().splitlines()[1:]
    return [(int(size), text) for size, text in (row.split("\t") for row in rows)]


def lines_with(text, *terms):
    """The lines that have all the terms, whatever words lie between them."""
    # "50.0 MiB" must not match "150.0 MiB".
    patterns = [
        re.sub(r"^(?=\d)", r"(?<![\\d.])", re.sub(r"(?<=\d)$", r"(?!\\d)", re.escape(str(term))))
        for term in terms
    ]
    return [line for line in text.splitlines() if all(re.search(pattern, line) for pattern in patterns)]


def figures_in(text):
    """The numbers in a message, in order. A size keeps its unit."""
    return re.findall(r"(?<![\w.])\d+(?:\.\d+)?(?: (?:[KMGT]i)?B\b)?", text)


def alarms(summary):
    """The findings that are more than advice."""
    return [finding["headline"] for finding in summary["findings"] if finding["verdict"] != "retained"]


def write_job(folder, source, name="job.py"):
    path = Path(folder) / name
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path


def line_of(job, marker):
    """The number of the one line that ends in `# marker`."""
    lines = Path(job).read_text(encoding="utf-8").splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"# {marker}")]
    return number


def on_gpus(gpus="1x16GiB"):
    """The words to put before a command that needs a GPU."""
    return [] if ON_REAL_GPU else [TOOL, "simulate", gpus, "--"]


@dataclass
class Recording:
    folder: Path
    stdout: str
    stderr: str

    @property
    def trace(self):
        (path,) = self.folder.glob("*.db")
        return path

    @cached_property
    def summary(self):
        return summarise(self.folder)

    @property
    def summary_text(self):
        return tool("summary", self.folder).stdout

    @property
    def printed(self):
        """The JSON on the job's last line of output."""
        return json.loads(self.stdout.splitlines()[-1])

    def query(self, sql, *values):
        with closing(sqlite3.connect(self.trace)) as database, database:
            return database.execute(sql, values).fetchall()


def record(folder, *command, gpus="1x16GiB", flags=(), **options):
    """Records a command with `gpumemtrace run` into a new folder."""
    simulate = [] if ON_REAL_GPU else ["--simulate", gpus]
    result = tool("run", *simulate, *flags, "-o", f"{folder}/", "--", *command, **options)
    return Recording(Path(folder), result.stdout, result.stderr)


def record_source(folder, source, *arguments, **options):
    """Records a script, which can import the modules in tests/jobs."""
    options["env"] = {"PYTHONPATH": str(JOBS), **options.get("env", {})}
    return record(Path(folder) / "trace", PYTHON, write_job(folder, source), *arguments, **options)
