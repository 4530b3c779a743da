"""Runs the command, which does all reading of traces."""

from __future__ import annotations

import os
import subprocess

from . import installation
from .errors import Error


def run(*words: str | os.PathLike[str], given: str = "") -> str:
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    result = subprocess.run(
        [installation.command(), *words],
        input=given,
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
        env=environment,
    )
    if result.returncode != 0:
        last_line = result.stderr.strip().rpartition("\n")[2].replace("gpumemtrace: ", "", 1)
        raise Error(last_line or f"{installation.command()} ended with status {result.returncode}")
    return result.stdout
