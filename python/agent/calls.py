"""Finds the job's functions, and has their calls reported."""

from __future__ import annotations

from typing import Any, Callable

from . import native

# agent::WatchOption
CALLED_FROM_C, RUNS_BACKWARD, COMPILES, GIVES_RESULT = 1, 2, 4, 8


def watch(
    function: object,
    name: str = "",
    category: str = "other",
    role: str = "call",
    before: Callable[..., Any] | None = None,
    after: Callable[..., Any] | None = None,
    options: int = 0,
) -> None:
    """Anything but a plain Python function is left alone."""
    if type(function) is classmethod or type(function) is staticmethod:
        function = function.__func__
    native.watch(function, before, after, *map(native.text, (name, category, role)), options)


def find(owner: object, qualified_name: str) -> Any:
    """None if this version lacks it. A lazy module is not made to load."""
    for name in qualified_name.split("."):
        try:
            read = type.__getattribute__ if issubclass(type(owner), type) else object.__getattribute__
            owner = read(owner, "__dict__").get(name)
        except AttributeError:
            return None
    return owner
