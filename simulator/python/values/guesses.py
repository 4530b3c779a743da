"""What stands in for values that are not computed. Each is chosen so that the job does all its work."""

from __future__ import annotations

import itertools
import sys
from types import FrameType

import torch

from ..log import log
from .store import HOST, is_inexact

# Special tokens lie at either end of a vocabulary. No simple fraction will do, since beam search lays several
# vocabularies end to end.
FIRST_CHOICE = 0.382
MOST_FRAMES = 64

_reads = itertools.count()


def guess_for(tensor: torch.Tensor) -> float:
    """Finite, a valid probability, and no size of zero."""
    return 0.5 if is_inexact(tensor) else 1


def next_loss() -> float:
    """Each float that the host reads is a little lower, so that nothing converges or stops early."""
    return 0.25 + 250 / (1000 + next(_reads))


def stand_in(tensor: torch.Tensor) -> torch.Tensor:
    return torch.full((), guess_for(tensor), dtype=tensor.dtype, device=HOST).expand(tensor.shape)


def spread_indices(shape: torch.Size, dimension: int | None, choices: int) -> torch.Tensor:
    """Each row takes the next ones, so that tokens are spread evenly over experts.

    A row has several along `dimension`, or else one.
    """
    picks = 1 if dimension is None else shape[dimension]
    rows = torch.arange(shape.numel() // picks, device=HOST)[:, None] * (picks if picks < choices else 1)
    indices = (rows + torch.arange(picks, device=HOST) + int(choices * FIRST_CHOICE)) % choices
    if dimension is None:
        return indices.view(shape)
    others = [size for index, size in enumerate(shape) if index != dimension % len(shape)]
    return indices.view(*others, picks).movedim(-1, dimension)


def report_guess() -> None:
    """The job is about to take a size from a guess. The command picks the user's line from the stack."""
    fields: list[str] = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and len(fields) < 3 * MOST_FRAMES:
        fields += frame.f_code.co_filename, str(frame.f_lineno), frame.f_code.co_name
        frame = frame.f_back
    log("guess", "\t".join(field.replace("\t", " ").replace("\n", " ") for field in fields))
