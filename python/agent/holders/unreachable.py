"""Says why blocks that no variable reaches are still alive.

It reasons as the collector does: an object with more references than its referrers account for is held
from outside, by a frame's stack for example. Whatever else is alive hangs from a cycle, or from C++.
"""

from __future__ import annotations

import gc
import sys
import types
from collections import Counter, OrderedDict, deque
from typing import Iterable

from . import tensors
from .heap import objects_outside
from .holder import GARBAGE, GRAPH, NATIVE, NATIVE_CYCLE, TEMPORARY, TRACEBACK, Holder, shortened
from .kinds import NODE, STORAGE, TENSOR, name_of, of_types, torch_type_ids
from .search import Search
from .steps import SILENT, Role, Step, Steps

_NATIVE = frozenset([NATIVE])
_PLUMBING = set(map(id, (dict, OrderedDict, list, tuple, set, deque, types.CellType, types.TracebackType)))


def held_natively(address: int) -> Holder:
    return Holder(address, "", _NATIVE, 0)


class _Heap:
    """The objects that the search did not reach. Only `objects` refers to them, which keeps counts simple."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.objects = objects_outside(search.parents, search.check_time)
        for own in (search.parents, search.visited, search.met_again, search.met_again_from):
            self.objects.pop(id(own), None)
        self.carriers: dict[int, list[int]] = {}
        self.referrers: dict[int, list[int]] = {}  # Those that the collector sees.
        self.native_referrers: dict[int, list[int]] = {}
        self._made_by_us: set[int] = set()

    def link(self) -> None:
        for count, (key, item) in enumerate(self.objects.items()):
            for child in filter(self.objects.__contains__, map(id, gc.get_referents(item))):
                self.referrers.setdefault(child, []).append(key)
            if not count % 512:
                self._search.check_time()
        queue = list(map(id, of_types(self.objects.values(), torch_type_ids())))
        for key in queue:
            self._search.check_time()
            for item in filter(gc.is_tracked, self._native_contents(key)):
                if id(item) not in self._search.parents:
                    if id(item) not in self.objects:
                        self.objects[id(item)] = item
                        self._made_by_us.add(id(item))
                        queue.append(id(item))
                    self.native_referrers.setdefault(id(item), []).append(key)

    def parents_of(self, key: int) -> list[int]:
        return self.referrers.get(key, []) + self.native_referrers.get(key, [])

    def is_held_from_outside(self, key: int) -> bool:
        kind = self._search.kinds.of(self.objects[key])
        if kind in (NODE, STORAGE) or key in self._made_by_us:
            return False  # C++ keeps these for as long as it keeps what they stand for.
        probe = {key: object()}
        unexplained = sys.getrefcount(self.objects[key]) - sys.getrefcount(probe[key])
        unexplained -= len(self.referrers.get(key, ()))
        if kind == TENSOR and tensors.is_shared_with_native_code(self.objects[key]):
            unexplained -= 1
        return unexplained > 0

    def _native_contents(self, key: int) -> list[object]:
        """What an object holds that the collector does not see. Notes the carriers in passing."""
        item = self.objects[key]
        kind = self._search.kinds.of(item)
        if kind == NODE:
            return self._search.graphs.contents_of(item)
        if kind not in (TENSOR, STORAGE):
            return []
        address = tensors.tensor_address(item) if kind == TENSOR else tensors.storage_address(item)
        if address in self._search.missing:
            self.carriers.setdefault(address, []).append(key)
        if kind == STORAGE:
            return []
        hidden = tensors.contents_of(item, address)[len(gc.get_referents(item)) :]
        return [*hidden, tensors.base_of(item), tensors.grad_fn_of(item)]


class _Fate:
    __slots__ = ("path", "rank", "traits")

    def __init__(self, rank: int, traits: Iterable[str], path: str = "") -> None:
        self.rank = rank  # Of two reasons to stay alive, the higher is the one to tell.
        self.traits = frozenset(traits)
        self.path = path


class _Judge:
    """Gives a fate to the carriers and to everything that leads to them."""

    def __init__(self, heap: _Heap, search: Search, steps: Steps) -> None:
        self._heap = heap
        self._search = search
        self._steps = steps
        self.fates: dict[int, _Fate] = {}
        self._children: dict[int, list[int]] = {key: [] for keys in heap.carriers.values() for key in keys}
        queue = list(self._children)
        for key in queue:
            for parent in heap.parents_of(key):
                if parent not in self._children:
                    queue.append(parent)
                self._children.setdefault(parent, []).append(key)

    def judge(self) -> None:
        for key in [key for key in self._children if self._heap.is_held_from_outside(key)]:
            self._pass_down(key, _Fate(2, [TEMPORARY]))
        below_cycles = self._below_cycles()
        for key in below_cycles:
            if key not in self.fates:
                cycle = self._cycle_above(key, below_cycles)
                self._pass_down(cycle[0], self._fate_of(cycle))

    def _pass_down(self, start: int, fate: _Fate) -> None:
        self._search.check_time()
        self.fates.setdefault(start, fate)
        in_graph = _Fate(fate.rank, fate.traits | {GRAPH}, fate.path)
        queue = [start]
        for key in queue:
            is_node = self._search.kinds.of(self._heap.objects[key]) == NODE
            for child in self._children[key]:
                if child not in self.fates:
                    self.fates[child] = in_graph if is_node else self.fates[key]
                    queue.append(child)

    def _below_cycles(self) -> dict[int, int]:
        """What is left of the unjudged after removing, again and again, whatever nothing refers to."""
        unjudged = [key for key in self._children if key not in self.fates]
        counts = Counter(child for key in unjudged for child in self._children[key])
        left = {key: counts[key] for key in unjudged}
        queue = [key for key in unjudged if not left[key]]
        for key in queue:
            del left[key]
            for child in self._children[key]:
                if child in left:
                    left[child] -= 1
                    if not left[child]:
                        queue.append(child)
        return left

    def _cycle_above(self, key: int, among: dict[int, int]) -> list[int]:
        """A cycle that holds the object, in the direction of its references, from its nearest member."""
        climbed: dict[int, int] = {}
        while key not in climbed:
            climbed[key] = len(climbed)
            key = next(parent for parent in self._heap.parents_of(key) if parent in among)
        return [key, *reversed(list(climbed)[climbed[key] + 1 :])]

    def _fate_of(self, cycle: list[int]) -> _Fate:
        heap, kinds = self._heap, self._search.kinds
        is_native = any(cycle[at - 1] not in heap.referrers.get(key, ()) for at, key in enumerate(cycle))
        members = [heap.objects[key] for key in cycle]
        traits = [NATIVE_CYCLE if is_native else GARBAGE]
        if any(type(member) is types.TracebackType for member in members):
            traits.append(TRACEBACK)
        if any(kinds.of(member) == NODE for member in members):
            return _Fate(1, [*traits, GRAPH])
        return _Fate(1, traits, "" if is_native else self._describe(members))

    def _describe(self, members: list[object]) -> str:
        """Spells a cycle by type and attribute, as in "Frame.tracker > Tracker.frame"."""
        named = [at for at, member in enumerate(members) if id(type(member)) not in _PLUMBING] or [0]
        # The dict of the object that holds the block comes first in the cycle, and that object last.
        first = named[0] if named[0] == 0 else named[-1]
        members = members[first:] + members[:first]
        links: list[str] = []
        step: Step = SILENT
        for at, member in enumerate(members[:100]):
            arrival = step if step.role is not Role.OPAQUE else SILENT
            step = self._steps.between(arrival, member, members[(at + 1) % len(members)])
            if links and id(type(member)) in _PLUMBING:
                links[-1] += step.text
            elif type(member) is types.FrameType:
                links.append(step.text[len(" > ") :])
            else:
                links.append(name_of(type(member)) + step.text)
        return shortened(" > ".join(filter(None, dict.fromkeys(links))))


def explain_unreachable(search: Search, steps: Steps) -> list[Holder]:
    """Explains the blocks still missing after a search that went everywhere."""
    heap = _Heap(search)
    try:
        return _explain(heap, search, steps)
    finally:
        # The walk's own state is among these objects: a cycle, which would keep the job's garbage alive.
        heap.objects.clear()


def _explain(heap: _Heap, search: Search, steps: Steps) -> list[Holder]:
    heap.link()
    judge = _Judge(heap, search, steps)
    judge.judge()
    holders = []
    for address in search.missing:
        judged = [key for key in heap.carriers.get(address, ()) if key in judge.fates]
        if not judged:
            holders.append(held_natively(address))
            continue
        key = max(judged, key=lambda key: judge.fates[key].rank)
        fate, carrier = judge.fates[key], heap.objects[key]
        visible = tensors.visible_bytes([carrier], search.wanted[address])
        holders.append(Holder(address, fate.path, fate.traits, visible))
    return holders
