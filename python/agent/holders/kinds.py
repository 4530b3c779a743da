"""Asks questions of types without running their code.

`isinstance` may read `__class__`, and a metaclass may take over attributes, hashing and comparison. So
types are known by `id`, and are read through the descriptors of `type` itself.
"""

from __future__ import annotations

from itertools import compress
from types import GetSetDescriptorType
from typing import Any, Callable, Collection, Iterable, Iterator, Mapping

import torch

PLAIN, CLASS, TENSOR, STORAGE, NODE = range(5)

_Storage = torch._C.StorageBase
_CustomNode = torch._C._FunctionBase
_built_in_nodes = torch._C._functions

mro_of: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
namespace_of: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__
name_of: Callable[[type], str] = vars(type)["__name__"].__get__
qualified_name_of: Callable[[type], str] = vars(type)["__qualname__"].__get__


def definitions(cls: type, name: str) -> Iterator[Any]:
    """What the class and its bases define under a name, nearest first."""
    for base in mro_of(cls):
        if name in namespace_of(base):
            yield namespace_of(base)[name]


def _classify(cls: type) -> int:
    if issubclass(cls, type):
        return CLASS
    if issubclass(cls, torch.Tensor):
        return TENSOR
    if issubclass(cls, _Storage):
        return STORAGE
    # The types of autograd's built-in nodes share no base class.
    if any(type(found) is GetSetDescriptorType for found in definitions(cls, "next_functions")):
        return NODE
    return PLAIN


def torch_type_ids() -> set[int]:
    """The ids of all types of tensors, storages and autograd nodes."""
    types: list[type] = [torch.Tensor, _Storage, _CustomNode]
    for cls in types:
        types += type.__subclasses__(cls)
    return set(map(id, [*types, *vars(_built_in_nodes).values()]))


def of_types(items: Collection[object], type_ids: set[int]) -> Iterable[object]:
    """Filters what may be millions of items with no loop in Python."""
    return compress(items, map(type_ids.__contains__, map(id, map(type, items))))


class Kinds:
    """Sorts objects into the few kinds that the search treats differently."""

    def __init__(self) -> None:
        self.by_type_id: dict[int, int] = {}
        self._types: list[type] = []  # Keeps the ids valid.

    def of(self, item: object) -> int:
        cls = type(item)
        kind = self.by_type_id.get(id(cls))
        if kind is None:
            kind = self.by_type_id[id(cls)] = _classify(cls)
            self._types.append(cls)
        return kind
