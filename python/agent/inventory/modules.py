"""Arranges the job's modules into trees, and names them."""

from __future__ import annotations

from typing import Any, Iterable, Sequence

import torch

from .reading import attributes, class_name, entries, field, is_instance, lineage

_PLUMBING = {"_fsdp_wrapped_module", "_orig_mod", "_checkpoint_wrapped_module", "_forward_module"}
# These keep the model under "module", a name that models may use too.
_WRAPPERS = {"DistributedDataParallel", "DataParallel", "DeepSpeedEngine", "InferenceEngine"}


class Node:
    """One module. It refers to others by id, so that no cycle keeps the job's objects alive."""

    def __init__(self, module: object) -> None:
        self.id = id(module)
        self.fields = attributes(module)
        self.classes = lineage(module)
        self.children = [(key, child) for key, child in self._table("_modules") if is_module(child)]
        self.parameters = [tensor for _, tensor in self._table("_parameters") if tensor is not None]
        self.buffers = [tensor for _, tensor in self._table("_buffers") if tensor is not None]
        self.name = ""
        self.root = self.id
        self.in_use = False

    def _table(self, name: str) -> list[tuple[Any, object]]:
        found = self.fields.get(name)
        if is_instance(found, dict):
            return entries(found)
        # TorchScript keeps its tables in C++.
        if class_name(found) == "OrderedDictWrapper":
            native: Any = field(found, "_c")
            return list(native.items())
        return entries(field(found, "_python_modules"))

    def is_plumbing(self, key: str) -> bool:
        return key in _PLUMBING or (key == "module" and not _WRAPPERS.isdisjoint(self.classes))


def is_module(value: object) -> bool:
    return is_instance(value, torch.nn.Module)


class Forest:
    """Every module under `used` and `others`, once, with parents before their children."""

    def __init__(self, used: Sequence[object], others: Sequence[object]) -> None:
        self.by_id: dict[int, Node] = {}
        self.nodes: list[Node] = []
        for node in self._discover(used):
            node.in_use = True
        self._discover(others)

        children = {id(child) for node in self.by_id.values() for _, child in node.children}
        given = [self.by_id[id(module)] for module in (*used, *others) if is_module(module)]
        # Children come last: one is still unnamed by then only if it is part of a cycle.
        for node in sorted(given, key=lambda node: node.id in children):
            self._name_tree(node)

    def at_work(self) -> list[Node]:
        """The trees with weights in use or, before any has been called, all of them."""
        roots = {node.root for node in self.nodes if node.in_use and node.parameters}
        return [node for node in self.nodes if node.root in roots] or self.nodes

    def _discover(self, modules: Iterable[object]) -> list[Node]:
        found = []
        pending = [module for module in modules if is_module(module)]
        while pending:
            module = pending.pop()
            if id(module) not in self.by_id:
                node = self.by_id[id(module)] = Node(module)
                found.append(node)
                pending += [child for _, child in node.children]
        return found

    def _name_tree(self, root: Node) -> None:
        pending = [(root, self.title(root))]
        while pending:
            node, name = pending.pop()
            if node.name:
                continue
            node.name, node.root = name, root.id
            self.nodes.append(node)
            for key, child in reversed(node.children):
                step = "" if node.is_plumbing(key) else ".*" if key.isdigit() else f".{key}"
                pending.append((self.by_id[id(child)], name + step))

    def unwrapped(self, node: Node) -> Node:
        seen = set()
        while node.children and node.id not in seen:
            seen.add(node.id)
            inner = (self.by_id[id(child)] for key, child in node.children if node.is_plumbing(key))
            node = next(inner, node)
        return node

    def title(self, node: Node) -> str:
        """The class of the module inside any wrappers."""
        node = self.unwrapped(node)
        name = node.classes[0]
        # fully_shard swaps the class for one with a prefix.
        return name[len("FSDP") :] if node.classes[1:2] == ["FSDPModule"] else name
