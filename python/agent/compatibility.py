"""Says at start-up what the agent cannot do with this PyTorch."""

from __future__ import annotations

import sys

from . import native

# Before it, an out-of-memory observer is called under the allocator's lock.
OLDEST = (2, 1)


def version() -> str:
    found = getattr(sys.modules.get("torch.version"), "__version__", None)
    return found if type(found) is str else ""


def is_older_than(release: tuple[int, int]) -> bool:
    numbers = version().split(".")[:2]
    return len(numbers) == 2 and all(map(str.isdecimal, numbers)) and tuple(map(int, numbers)) < release


def add_notice(problem: str) -> None:
    native.add_notice(native.text(f"PyTorch {version() or 'of an unknown version'} {problem}"))
