"""Adds to the log of simulator/common/log.h."""

from __future__ import annotations

import functools
import os


@functools.lru_cache(maxsize=None)
def log(kind: str, text: str) -> None:
    """A line is written once."""
    path = os.environ.get("GPUMEMTRACE_SIM_LOG", "")
    if os.path.exists(path):
        with open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"{kind} {text}\n")
