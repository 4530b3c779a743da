"""Picks the most durable of the ways in which the search reached each block.

The first way found is short and starts in an outer frame, but for the newest blocks it often starts at a
loop's variable. So an object moves to another route if more blocks were first found along that one.
"""

from __future__ import annotations

from collections import Counter
from itertools import compress
from typing import Any

from . import tensors
from .holder import CELL_OUTPUT, GRAPH, LAST_ERROR, MODULE, VIEW, Holder
from .kinds import CLASS, NODE, TENSOR
from .roots import Root, Roots
from .routes import INTO_GRAPH, Route, Routes
from .search import Search
from .steps import ITEM, Role, Steps

_MOST_RIVALS = 8


def _rank(route: Route) -> int:
    """A weight is best known by its name in the model, and a graph holds only what nothing else does."""
    if CELL_OUTPUT in route.traits or LAST_ERROR in route.traits:
        return -1
    return 0 if GRAPH in route.traits else 2 if MODULE in route.traits else 1


def _is_better(rival: Route, route: Route) -> bool:
    if _rank(rival) != _rank(route):
        return _rank(rival) > _rank(route)
    if rival.blocks == route.blocks:
        return rival.blocks > 0 and ITEM.text in rival.path and ITEM.text not in route.path
    return rival.blocks > route.blocks


class _Router:
    def __init__(self, search: Search, roots: Roots, steps: Steps) -> None:
        self._search = search
        self._roots = roots
        self._steps = steps
        self._routes = Routes()
        self._starts: dict[int, Route] = {}
        self._objects: dict[int, object] = {}
        self._chosen: dict[int, Route] = {}

    def route_to(self, item: object) -> Route:
        chain: list[object] = []
        while True:
            route = self._chosen.get(id(item)) or self._start_at(item)
            if route:
                break
            chain.append(item)
            item = self._search.parents[id(item)]
        for child in reversed(chain):
            route = self._chosen[id(child)] = self._follow(route, item, child)
            item = self._objects[id(child)] = child
        return route

    def reconsider(self) -> None:
        """Moves the objects routed so far to better routes, which what they hold then follows."""
        for parent in self._rivals()[::2]:
            self.route_to(parent)
        rivals = self._rivals()
        moved: dict[int, Route] = {}
        # Rivals have rivals: after `item = Item(x); items.append(item)`, first `item` moves and then `x`.
        for _ in range(2):
            better: dict[int, Route] = {}
            for parent, child in zip(rivals[::2], rivals[1::2]):
                rival = self._follow(self.route_to(parent), parent, child)
                if _is_better(rival, better.get(id(child)) or self.route_to(child)):
                    better[id(child)] = rival
            if not better:
                break
            moved.update(better)
            self._chosen = dict(moved)

    def _rivals(self) -> list[object]:
        """The later references to objects routed so far: a parent, its child, a parent, and so on."""
        search = self._search
        counts: Counter[int] = Counter()
        found: list[object] = []
        references = zip(search.met_again, search.met_again_from)
        for key, parent in compress(references, map(self._objects.__contains__, search.met_again)):
            counts[key] += 1
            if counts[key] <= _MOST_RIVALS:
                found += (parent, self._objects[key])
        return found

    def _start_at(self, item: Any) -> Route | None:
        start = self._starts.get(id(item))
        if start is None:
            root = self._search.parents[id(item)]
            if type(root) is Root:
                start = self._starts[id(item)] = self._routes.begin(root, Role.VARIABLES)
            elif self._search.kinds.of(item) == CLASS:
                start = self._starts[id(item)] = self._routes.begin(self._roots.of_class(item), Role.VALUE)
        return start

    def _follow(self, route: Route, parent: object, child: object) -> Route:
        if GRAPH in route.traits:
            return route
        kind_of = self._search.kinds.of
        is_node = kind_of(child) == NODE
        # A node that is held directly has a name, which its tensor's grad_fn does not need.
        if route.step.role is not Role.OPAQUE and not (is_node and kind_of(parent) == TENSOR):
            route = self._routes.extend(route, self._steps.between(route.step, parent, child))
        return self._routes.extend(route, INTO_GRAPH) if is_node else route


def _holder(address: int, size: int, carriers: list[object], router: _Router) -> Holder:
    route = router.route_to(carriers[0])
    if len(carriers) > 1:
        groups: dict[Route, list[object]] = {}
        for carrier in carriers:
            groups.setdefault(router.route_to(carrier), []).append(carrier)
        route = max(
            groups,
            key=lambda route: (
                _rank(route),
                max(route.blocks, 1),
                tensors.visible_bytes(groups[route], size),
            ),
        )
        carriers = groups[route]
    visible = tensors.visible_bytes(carriers, size)
    # What a graph saves is not the user's to copy.
    is_view = tensors.is_small_part(visible, size) and GRAPH not in route.traits
    traits = route.traits | {VIEW} if is_view else route.traits
    return Holder(address, route.path, traits, visible)


def choose_holders(search: Search, roots: Roots, steps: Steps) -> list[Holder]:
    router = _Router(search, roots, steps)
    first_found = Counter(router.route_to(carriers[0]) for carriers in search.carriers.values())
    for route, count in first_found.items():
        route.add_blocks(count)
    for carriers in search.carriers.values():
        for carrier in carriers[1:]:
            router.route_to(carrier)
    router.reconsider()
    return [
        _holder(address, search.wanted[address], carriers, router)
        for address, carriers in search.carriers.items()
    ]
