"""For jobs under test: holds up the simulator's calls, and waits for the trace to show something."""

import glob
import os
import subprocess
import sys
import time
from pathlib import Path

PRINT_ROWS = "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]), end='')"


def stall(function):
    """The function's calls block until the file is removed. Each adds a byte to it."""
    path = Path(os.environ["GPUMEMTRACE_SIM_STALLS"], function)
    path.touch()
    return path


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def trace_has(query):
    """Asks in a child. This process does not see its own locks, and would roll back a commit under way."""
    for path in glob.glob(f"{os.environ['GPUMEMTRACE_OUTPUT']}*.{os.getpid()}.db"):
        return bool(subprocess.check_output([sys.executable, "-I", "-S", "-c", PRINT_ROWS, path, query]))
    return False
