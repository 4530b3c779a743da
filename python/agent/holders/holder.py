"""The walk's result, and the words from which the analyzer draws its advice."""

from __future__ import annotations

from typing import NamedTuple

VIEW = "view"
GRAPH = "graph"
TRACEBACK = "traceback"
HOOK = "hook"
CLOSURE = "closure"
CACHE = "cache"
LIBRARY = "library"
MODULE = "module"
OPTIMIZER = "optimizer"

# For what IPython keeps, and no variable of the user's.
CELL_OUTPUT = "cell-output"
LAST_ERROR = "last-error"

# For blocks that no variable reaches.
GARBAGE = "garbage"
NATIVE_CYCLE = "native-cycle"
TEMPORARY = "temporary"
NATIVE = "native"

LONGEST_PATH = 200


class Holder(NamedTuple):
    address: int
    path: str  # "main(): scores[*]"; for a cycle, its links; otherwise "" if no variable reaches the block
    traits: frozenset[str]
    visible_bytes: int  # what the holding tensors show of the block, or 0 if unknown


def shortened(path: str) -> str:
    return path if len(path) <= LONGEST_PATH else path[: LONGEST_PATH - 3] + "..."
