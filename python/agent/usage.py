"""Tells the models that the job is using from those that it has left behind."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .names import FactName

# A model that training does without for this many steps, such as an encoder of the data, is out of use.
STEPS_TO_SETTLE = 4

# A metaclass can override this as an attribute.
_weak_list_offset = vars(type)["__weakrefoffset__"].__get__


class Known:
    """Objects, held weakly and by identity, since their own __hash__ is the job's code."""

    LIMIT = 4096

    def __init__(self) -> None:
        self.references: dict[int, weakref.ref[object]] = {}
        self.additions = 0

    def add(self, thing: object) -> None:
        if not self.has(thing) and _weak_list_offset(type(thing)):
            if len(self.references) >= self.LIMIT:
                # One at a time, since another thread may be about to drop any of them.
                living = [entry for entry in list(self.references.items()) if entry[1]() is not None]
                self.references = dict(living[-self.LIMIT // 2 :])
            self.references[id(thing)] = weakref.ref(thing)
            self.additions += 1

    def has(self, thing: object) -> bool:
        known = self.references.get(id(thing))
        return known is not None and known() is thing

    def alive(self) -> list[object]:
        things = [reference() for reference in list(self.references.values())]
        return [thing for thing in things if thing is not None]


class Usage:
    """A new optimizer with a new model begins a later stage of training, which earlier models are not in."""

    def __init__(self) -> None:
        self.called, self.in_stage = Known(), Known()
        self.since_optimizer: Known | None = None
        self.steps = 0  # of this stage
        self.is_later_stage = False

    def note_optimizer(self) -> None:
        if self.steps >= STEPS_TO_SETTLE:
            self.since_optimizer = Known()

    def note_step(self) -> None:
        self.steps += 1

    def note_call(self, module: object) -> bool:
        """Returns whether it had been out of use."""
        is_known = self.called.has(module)
        is_training = self.steps or self.is_later_stage
        if is_known and self.since_optimizer is None and (not is_training or self.in_stage.has(module)):
            return False
        is_back = is_known and self._has_settled() and not self.in_stage.has(module)
        self.called.add(module)
        if self.since_optimizer is not None:
            self.since_optimizer.add(module)
            if not is_known:
                self.in_stage, self.since_optimizer = self.since_optimizer, None
                self.steps, self.is_later_stage = 0, True
        if self.steps or self.is_later_stage:
            self.in_stage.add(module)
        return is_back

    def in_use(self) -> list[object]:
        return (self.in_stage if self._has_settled() else self.called).alive()

    def facts(self) -> dict[FactName, str]:
        return {"later_stage_steps": str(self.steps)} if self.is_later_stage else {}

    def _has_settled(self) -> bool:
        return self.is_later_stage or self.steps >= STEPS_TO_SETTLE
