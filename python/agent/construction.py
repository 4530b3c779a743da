"""Tells when the job is building its first model.

Layer after layer looks like growth, and a half-built list of them is in no variable. Proving that takes a
walk through the whole heap, the dearest thing that the agent does.
"""

from __future__ import annotations

from .census.modules import is_module
from .holders.roots import running_frames
from .usage import Known
from .variables import variables_of


def _model_being_built() -> object:
    """The outermost module whose constructor is running, or None."""
    for frame in running_frames():
        if frame.f_code.co_name == "__init__" and frame.f_code.co_argcount:
            _, first_argument = next(variables_of(frame), ("", None))
            if is_module(first_argument):
                return first_argument
    return None


class FirstModel:
    """Only the first, since a loop that builds one model after another may leak them."""

    def __init__(self) -> None:
        self._known = Known()

    def is_being_built(self) -> bool:
        model = _model_being_built()
        if model is not None and not self._known.additions:
            self._known.add(model)
        return model is not None and self._known.has(model)
