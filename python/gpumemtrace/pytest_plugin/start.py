"""Starts pytest again under the preload, and finds a place for the traces."""

from __future__ import annotations

import atexit
import os
import shutil
import sys
import tempfile
import traceback

import pytest

from .. import installation, native, recording, restart
from ..errors import Error


def is_simulated() -> bool:
    return "GPUMEMTRACE_SIM_LEDGER" in os.environ


def _is_arranged(gpus: str | None) -> bool:
    return recording.is_active() and (gpus is None or is_simulated())


def _wrapper(gpus: str | None) -> str:
    return "`gpumemtrace run`" if gpus is None else f"`gpumemtrace run --simulate {gpus}`"


def _is_command_line() -> bool:
    """A program that calls pytest.main() would repeat all that it has done, if it were started again."""
    return any(
        frame.f_globals.get("__name__") == "_pytest.config" and frame.f_code.co_name.endswith("console_main")
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


def _start_again(gpus: str | None) -> None:
    if not _is_command_line():
        raise Error(
            f"a program that calls pytest.main() cannot be started again; start it with {_wrapper(gpus)}"
        )
    command = restart.own_command()
    if gpus is not None and not is_simulated():
        command = [str(installation.command()), "simulate", gpus, "--", *command]
    restart.become(command, os.environ if recording.is_active() else restart.preloading_environment())


def _discard_traces_at_exit() -> None:
    """Workers and other children inherit the folder, and so leave it to this process."""
    folder, owner = tempfile.mkdtemp(prefix="gpumemtrace-"), os.getpid()
    os.environ["GPUMEMTRACE_OUTPUT"] = folder
    os.environ.setdefault("GPUMEMTRACE_QUIET", "1")

    def discard() -> None:
        if os.getpid() == owner:
            native.call("python_finish")
            shutil.rmtree(folder, ignore_errors=True)

    atexit.register(discard)


def arrange_recording(gpus: str | None) -> None:
    """Returns only in a process that is recorded, on the simulator if `gpus` are given."""
    try:
        if not _is_arranged(gpus):
            _start_again(gpus)
        if output := os.environ.get("GPUMEMTRACE_OUTPUT"):
            # Only the name of a folder that exists is no pattern.
            here = os.getcwd() if os.path.isdir(output) else os.getcwd().replace("%", "%%")
            os.environ["GPUMEMTRACE_OUTPUT"] = os.path.join(here, output)
        elif not recording.has_begun():
            _discard_traces_at_exit()
    except (Error, OSError) as error:
        raise pytest.UsageError(f"gpumemtrace: {error}") from None


def check_recording(gpus: str | None) -> None:
    if not _is_arranged(gpus):
        raise pytest.UsageError(
            "gpumemtrace: the plugin was loaded too late to start pytest again; "
            f"load it with `-p gpumemtrace.pytest_plugin`, or start pytest with {_wrapper(gpus)}"
        )
