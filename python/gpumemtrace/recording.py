"""This process's own recording."""

from __future__ import annotations

import os
from pathlib import Path

from . import native
from .errors import Error

HOW_TO_RECORD = "start it with `gpumemtrace run`, or put `import gpumemtrace.auto` first in the script"


def is_active() -> bool:
    """Whether this process runs under gpumemtrace. It has a trace once it has used a GPU."""
    return native.find("python_is_recording") is not None


def has_begun() -> bool:
    """Whether it has used a GPU, and is still being recorded."""
    return bool(native.call("python_is_recording"))


def has_lost_events() -> bool:
    """Whether events were dropped, the recording has stopped, or this is a fork of a recorded process."""
    return bool(native.call("python_has_lost_events"))


def commit() -> Path | None:
    """Brings this process's trace up to date, and returns its path. None if it is not being recorded."""
    path = native.call_for_text("python_commit")
    if path is None and has_begun():
        raise Error("the trace cannot be written: its folder is full, read-only or does not answer")
    return None if path is None else Path(os.fsdecode(path))


def metrics(prefix: str = "gpumemtrace/") -> dict[str, int]:
    """This process's current figures, for `wandb.log` and the like. Empty if it is not being recorded."""
    words = (native.call_for_text("python_metrics") or b"").decode().split()
    return {prefix + name: int(value) for name, value in zip(words[::2], words[1::2])}
