"""Lets a job say what it is doing. Unless the job is being recorded, nothing comes of it."""

from __future__ import annotations

import sys
from contextlib import _GeneratorContextManager, contextmanager
from typing import Any, Iterator

from . import native


def _call(function: str, *arguments: object) -> Any:
    # torch.compile cannot follow a call into C, and would split its graph there.
    is_compiling = getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", None)
    if is_compiling is not None and is_compiling():
        return None
    texts = [text.encode(errors="backslashreplace") if isinstance(text, str) else text for text in arguments]
    return native.call(function, *texts)


def _checked(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    return name


@contextmanager
def _phase(name: str) -> Iterator[None]:
    begun = _call("v1_begin_phase", name)
    try:
        yield
    finally:
        if begun:
            _call("v1_end_phase", begun)


def phase(name: str) -> _GeneratorContextManager[None]:
    """Names a stretch of the job, in a `with` statement or as the decorator of a plain function."""
    return _phase(_checked(name))


def step() -> None:
    """Ends one iteration of this thread's loop."""
    _call("v1_step")


def mark(name: str) -> None:
    """Names this moment."""
    _call("v1_mark", _checked(name))
