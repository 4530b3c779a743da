"""Reads the job's objects without running its code. What is missing or of another type reads as empty."""

from __future__ import annotations

from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, Mapping

# A metaclass can override these as attributes, but not the descriptors of `type` itself.
_mro = vars(type)["__mro__"].__get__
_namespace = vars(type)["__dict__"].__get__
_name = vars(type)["__name__"].__get__
_weak_list_offset = vars(type)["__weakrefoffset__"].__get__


def is_instance(value: object, kind: type) -> bool:
    """`isinstance` would ask a proxy for its `__class__`."""
    return issubclass(type(value), kind)


def class_name(value: object) -> str:
    return str(_name(type(value)))


def can_refer_weakly(value: object) -> bool:
    return bool(_weak_list_offset(type(value)))


def lineage(value: object) -> list[str]:
    """The names of an object's classes, which identify a library's types with no import."""
    return [_name(kind) for kind in _mro(type(value))]


def namespaces(value: object) -> list[Mapping[str, Any]]:
    return [_namespace(kind) for kind in _mro(type(value))]


def attributes(value: object) -> dict[str, object]:
    for kind in _mro(type(value)):
        descriptor = _namespace(kind).get("__dict__")
        if type(descriptor) is GetSetDescriptorType or type(descriptor) is MemberDescriptorType:
            found = descriptor.__get__(value)
            return found if type(found) is dict else dict(entries(found))
    return {}


def slots(value: object) -> list[object]:
    found = []
    for namespace in namespaces(value):
        if "__slots__" in namespace:
            for descriptor in namespace.values():
                if type(descriptor) is MemberDescriptorType:
                    try:
                        found.append(descriptor.__get__(value))
                    except AttributeError:
                        continue
    return found


def field(value: object, *path: str) -> object:
    for name in path:
        value = attributes(value).get(name)
    return value


def entries(value: Any) -> list[tuple[Any, object]]:
    """A dictionary's items. Nothing is looked up, since ZeRO gathers a parameter when it is."""
    return list(dict.items(value)) if is_instance(value, dict) else []


def members(value: Any) -> list[object]:
    """The elements of a list or tuple, or the values of a dictionary."""
    if is_instance(value, list):
        return list.copy(value)
    if is_instance(value, tuple):
        return list(tuple.__iter__(value))
    return [member for _, member in entries(value)]


def integer(value: object) -> int:
    return value if type(value) is int else 0


def is_set(value: object) -> bool:
    """Whether a setting is on. One given as a tensor counts as on, since reading it would synchronise."""
    if type(value) is bool or type(value) is int or type(value) is float:
        return bool(value)
    return value is not None


def word(value: object) -> str:
    """A string, or the name of an enumeration's member."""
    if type(value) is not str:
        value = field(value, "_name_")
    return value if type(value) is str else ""
