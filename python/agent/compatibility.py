"""Says at start-up what the agent cannot do with this PyTorch."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from . import native

if TYPE_CHECKING:
    from .inspector import Inspector
    from .usage import Known, Usage

# Before it, an out-of-memory observer is called under the allocator's lock.
OLDEST = (2, 1)


def version() -> str:
    found = getattr(sys.modules.get("torch.version"), "__version__", None)
    return found if type(found) is str else ""


def is_older_than(release: tuple[int, int]) -> bool:
    numbers = version().split(".")[:2]
    return len(numbers) == 2 and all(map(str.isdecimal, numbers)) and tuple(map(int, numbers)) < release


def tell(problem: str) -> None:
    native.add_notice(native.text(f"PyTorch {version() or 'of an unknown version'} {problem}"))


def load_inspector(usage: Usage, met: Known) -> Inspector | None:
    """Its modules look up PyTorch's private names as they load, and not at a failure hours later."""
    if is_older_than(OLDEST):
        tell("is older than {}.{}, so there are no kinds or holders".format(*OLDEST))
        return None
    try:
        from .batches import Batches
        from .inspector import Inspector
    except AttributeError as error:
        tell(f"lacks what the agent needs ({error}), so there are no kinds or holders")
        return None
    return Inspector(usage, met.alive, Batches())
