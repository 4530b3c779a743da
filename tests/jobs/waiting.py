"""For jobs under test: holds up the simulator's calls, and waits for the trace to show something."""

import glob
import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path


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
    for path in glob.glob(f"{os.environ['GPUMEMTRACE_OUTPUT']}*.{os.getpid()}.db"):
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as database:
            return bool(database.execute(query).fetchall())
    return False
