"""Which rank is played, and what to do where it cannot be."""

from __future__ import annotations

import os
import sys

from ..log import log

RANK = int(os.environ["GPUMEMTRACE_SIM_RANK"])
WORLD_SIZE = int(os.environ["GPUMEMTRACE_SIM_WORLD_SIZE"])


class CannotPlay(RuntimeError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"gpumemtrace cannot play rank {RANK} of {WORLD_SIZE} alone: {reason}")


def lacking(what: str, advice: str = "run the real ranks, without --as-rank") -> CannotPlay:
    """The error for something that only another rank could give."""
    log("unanswered", what)
    return CannotPlay(f"it needs {what}; {advice}")


def say(text: str) -> None:
    print(f"gpumemtrace simulator: {text}", file=sys.stderr, flush=True)
