"""Explains the memory that is held only because the job is a notebook."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Sequence

from ..explanation import Holder
from ..held import Holders
from ..words import printable, size_text
from .cells import Run
from .reruns import Rerun, find_reruns

_LEAST_BYTES, _LEAST_SHARE_OF_PEAK, _MOST_NAMES = 1 << 20, 10, 3

# What keeps it, and what to try.
_BY_TRAIT = {
    "cell-output": (
        "outputs that were shown, which are Out[n], _n, and _, __ and ___ for the last three",
        "%gpumemtrace release; to show a value and not keep it, use print() or display()",
    ),
    "last-error": (
        "the last error's traceback",
        "%gpumemtrace release, before you run the cell again",
    ),
}
_OWN_UNDERSCORE = ("_, which is a variable like any other once you assign to it", "del _")


def _listed(names: Iterable[str]) -> str:
    every = [printable(name) for name in names]
    rest = len(every) - _MOST_NAMES
    return ", ".join(every[:_MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")


def _kept(holder: Holder) -> str | None:
    known = [_BY_TRAIT[trait] for trait in holder.traits if trait in _BY_TRAIT]
    if holder.bytes < _LEAST_BYTES or not (known or holder.name == "_"):
        return None
    keeper, advice = known[0] if known else _OWN_UNDERSCORE
    return f"KEPT on GPU {holder.device} by {keeper}\n{holder}\n  try  {advice}"


def _run_again(rerun: Rerun, holders: Holders) -> str | None:
    earlier = _listed(run.name for run in sorted(rerun.earlier))
    heading = f"RUN AGAIN on GPU {rerun.device}: {rerun.latest.name} is the cell that ran as {earlier}"
    if rerun.live_bytes >= _LEAST_BYTES:
        names = _listed(holder.name for holder in holders if holder.sites & rerun.sites)
        return (
            f"{heading}\n  {size_text(rerun.live_bytes)} from before is still held, by {names}\n"
            "  try  if it is no longer needed, delete or empty that at the top of the cell"
        )
    if rerun.bytes_at_peak >= max(_LEAST_BYTES, rerun.peak_bytes // _LEAST_SHARE_OF_PEAK):
        return (
            f"{heading}\n  {size_text(rerun.bytes_at_peak)} from before was still there "
            f"beside its replacement, at the peak of {size_text(rerun.peak_bytes)}\n"
            "  try  set the variable to None at the top of the cell: "
            "it keeps its old value until the new is made"
        )
    return None


def explain(trace: Path, holders: Holders, runs: Sequence[Run]) -> list[str]:
    """A paragraph for each trap."""
    reruns = [_run_again(rerun, holders) for rerun in find_reruns(trace, runs)]
    notes = [f"note: {note}" for note in holders.notes]
    return [paragraph for paragraph in (*map(_kept, holders), *reruns, *notes) if paragraph]
