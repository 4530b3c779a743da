"""Ends the process with status 0 from within the job's code, whatever the job does about exceptions."""

from __future__ import annotations

import atexit
import contextlib
import gc
import glob
import io
import multiprocessing
import os
import threading
from pathlib import Path

# For `finally` blocks and exit handlers, which may wait for a thread or a process that waits for more work.
GRACE_SECONDS = 10

unwinding, exiting = threading.Lock(), threading.Lock()


class ExitWhenDropped:
    def __del__(self) -> None:
        run_handlers_and_exit()


def final_exception() -> SystemExit:
    """It runs the job's `finally` blocks, and ends the process once whoever catches it lets go of it."""
    exception = SystemExit(0)  # A thread would print a subclass.
    vars(exception)["ending"] = ExitWhenDropped()
    return exception


def unwind_and_exit() -> None:
    if not unwinding.acquire(blocking=False):
        run_handlers_and_exit()  # The job has kept the exception, and gone on.
    atexit.register(run_handlers_and_exit)
    timer = threading.Timer(GRACE_SECONDS, exit_now)
    timer.daemon = True
    timer.start()
    raise final_exception()


def run_handlers_and_exit() -> None:
    if not exiting.acquire(blocking=False):
        return
    try:
        # A forked process has its parent's handlers, which would remove its parent's files.
        if multiprocessing.parent_process() is None:
            atexit._run_exitfuncs()
        wait_for_ranks()
    finally:
        exit_now()


def wait_for_ranks() -> None:
    """Under Fabric, rank 0 starts the others, and the job is taken to be over when rank 0 is."""

    def rank_of(pid: str) -> list[bytes]:
        variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        return [variable for variable in variables if variable.startswith(b"LOCAL_RANK=")]

    for children in glob.glob("/proc/self/task/*/children"):
        with contextlib.suppress(OSError):
            for pid in Path(children).read_text().split():
                with contextlib.suppress(OSError):
                    if rank_of(pid) not in ([], [b"LOCAL_RANK=0"], rank_of("self")):
                        os.waitpid(int(pid), 0)


def exit_now() -> None:
    try:
        for child in multiprocessing.active_children():
            child.terminate()
        for thing in gc.get_objects():
            if type(thing) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
                with contextlib.suppress(OSError, ValueError, RuntimeError):
                    thing.flush()
    finally:
        os._exit(0)
