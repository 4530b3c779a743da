"""Finds what keeps blocks of GPU memory alive.

The walk runs none of the job's code, allocates nothing on the GPU and keeps no reference. Its own state
has no cycles and few tuples, whose free lists the collector counts, so it leaves no collection due.
"""

from __future__ import annotations

import gc
from contextlib import suppress
from typing import AbstractSet, Mapping

from .choice import choose_holders
from .graphs import Graphs, UnlessInBackward
from .heap import all_but_tuples
from .holder import NATIVE, Holder
from .kinds import Kinds, of_types, torch_type_ids
from .roots import Namespace, Roots, VariablesOf
from .search import OutOfTime, Search
from .steps import Steps
from .unreachable import explain_unreachable, held_natively

__all__ = ["Holder", "find_holders"]

# Some versions of Python freeze a few hundred objects of their own; gc.freeze() takes in all of torch.
_FROZEN_BY_THE_JOB = 10_000


def find_holders(
    wanted: Mapping[int, int],
    variables_of: VariablesOf,
    deadline: float,
    unless_in_backward: UnlessInBackward,
    being_built: AbstractSet[int] = frozenset(),
    extra_roots: Mapping[str, Namespace] | None = None,
) -> list[Holder]:
    """Explains the blocks in `wanted` (address to size), as far as it gets by `deadline`.

    Call it on a thread of its own, with the collector paused and under `DisableTorchFunction`.
    `variables_of` is also asked to name the variables of finished and suspended frames.
    While no variable leads to a block in `being_built`, the whole heap is not searched again.
    `extra_roots` are more variables, by what is written before their names. They rank below the user's own.
    """
    if not wanted:
        return []
    kinds = Kinds()
    steps = Steps(variables_of)
    roots = Roots(variables_of, extra_roots or {})
    search = Search(wanted, kinds, Graphs(unless_in_backward), roots.fence(), deadline)
    unreached: list[Holder] = []
    with suppress(OutOfTime):
        _search_nearby(search, roots)
        if search.missing and search.missing.isdisjoint(being_built):
            unreached += _set_aside_native(search)
            if search.missing:
                search.visit_everything(roots.libraries)
            if search.missing:
                unreached += explain_unreachable(search, steps)
    if not search.graphs.is_complete:  # Then a graph may hold what nothing else seems to.
        unreached = [holder for holder in unreached if NATIVE not in holder.traits]
    found = choose_holders(search, roots, steps)
    return found + [holder for holder in unreached if holder.address not in search.carriers]


def _search_nearby(search: Search, roots: Roots) -> None:
    """Looks where most memory is held, with the most telling holders first."""
    for namespace in roots.user_frames:
        if search.missing:
            search.visit([namespace])
    if search.missing:
        search.visit(roots.user_modules)
        search.visit_classes(roots.is_users_class)
    for namespace in roots.library_frames:
        if search.missing:
            search.visit([namespace])
    search.visit_postponed()
    # Last, so that the notebook is blamed only for what the user has let go of.
    for namespace in roots.kept_by_notebook:
        if search.missing:
            search.visit([namespace])
            search.visit_postponed()
    for item in roots.notebook_plumbing:
        search.parents.pop(id(item), None)


def _set_aside_native(search: Search) -> list[Holder]:
    """Gives up on blocks that no tensor leads to, which costs a fraction of a walk through every module."""
    if gc.get_freeze_count() > _FROZEN_BY_THE_JOB:
        return []  # Frozen objects are not listed.
    loose = [item for item in of_types(all_but_tuples(), torch_type_ids()) if id(item) not in search.parents]
    fence = {**search.parents, **dict.fromkeys(map(id, loose))}
    trial = Search(dict.fromkeys(search.missing, 0), search.kinds, search.graphs, fence, search.deadline)
    trial.visit(loose)
    trial.visit_postponed()
    search.missing -= trial.missing
    return [held_natively(address) for address in trial.missing]
