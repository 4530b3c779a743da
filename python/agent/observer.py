"""Decides when an inventory is due, and remembers the objects that it starts from."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Callable

from . import compatibility, native
from .usage import Known, Usage

if TYPE_CHECKING:
    from .inspector import Inspector

# trace::ModelCall
IN_EVAL_MODE, WITHOUT_WEIGHTS, OPTIMIZER_EXISTS = 1, 2, 4

# A metaclass can override this as an attribute.
_name = vars(type)["__name__"].__get__


@lru_cache(maxsize=None)
def load_inspector() -> type[Inspector] | str:
    """The class, or why it cannot work.

    Its modules look up PyTorch's private names as they load, and not at a failure hours later.
    """
    if compatibility.is_older_than(compatibility.OLDEST):
        return "is older than {}.{}".format(*compatibility.OLDEST)
    try:
        from .inspector import Inspector
    except AttributeError as error:
        return f"lacks what the agent needs ({error})"
    return Inspector


def _is_empty(table: Any) -> bool:
    """Other types, TorchScript's among them, would run code to answer."""
    return table is None or (issubclass(type(table), dict) and not dict.__len__(table))


class Schedule:
    """Due each of the first few times, and then ever more rarely.

    Once the job has settled and has no new model or optimizer, it waits until the count is `spacing` times
    as high.
    """

    SETTLED = 64

    def __init__(self, objects_known: Callable[[], int], spacing: int) -> None:
        self.objects_known, self.spacing = objects_known, spacing
        self.count = self.next = self.last = self.objects = 0

    def is_due(self) -> bool:
        self.count += 1
        if self.count < self.next:
            return False
        self.next = self.count + 1 + self.count // 3
        objects = self.objects_known()
        if self.SETTLED <= self.count < self.spacing * self.last and objects == self.objects:
            return False
        self.last, self.objects = self.count, objects
        return True


class Observer:
    def __init__(self) -> None:
        self.usage, self.known = Usage(), Known()
        self.has_optimizer = False
        self.model_calls, self.step_begins = Schedule(self.objects_known, 2), Schedule(self.objects_known, 2)
        # A step adds state only when the optimizer is new, and the inventory before a later step sees it too.
        self.step_ends = Schedule(self.objects_known, 16)
        self.loads = Schedule(self.objects_known, 16)
        self.owes_inventory = False  # until a step ends without an error
        self.inspector: Inspector | None = None
        self.has_cuda = False

    def objects_known(self) -> int:
        return self.known.additions + self.usage.called.additions

    def cuda_is_ready(self) -> None:
        if self.has_cuda:
            return
        self.has_cuda = True
        loaded = load_inspector()
        if isinstance(loaded, str):
            compatibility.add_notice(f"{loaded}, so there are no kinds or holders")
        else:
            self.inspector = loaded(self.usage, self.known.alive)

    def register(self, /, *args: object, **kwargs: object) -> None:
        module = getattr(sys.modules.get("torch.nn.modules.module"), "Module", None)
        for thing in args:
            if type(module) is type and (
                issubclass(type(thing), module) or _name(type(thing)) == "Accelerator"
            ):
                self.known.add(thing)

    def register_optimizer(self, optimizer: object) -> None:
        self.has_optimizer = True
        if not self.known.has(optimizer):
            self.usage.note_optimizer()
        self.known.add(optimizer)

    def before_model_call(self, module: object = None, /, *args: object, **kwargs: object) -> int:
        try:
            state: dict[str, Any] = object.__getattribute__(module, "__dict__")
        except AttributeError:  # A wrong call, which is for the job to hear of.
            return WITHOUT_WEIGHTS
        if _is_empty(state.get("_modules")) and _is_empty(state.get("_parameters")):
            return WITHOUT_WEIGHTS
        seen = 0
        if self.inspector:
            is_back = self.usage.note_call(module)
            seen = self.inspector.batches.note(module, args, kwargs)
            if self.model_calls.is_due():
                self.inspector.in_steady_state([*args, *kwargs.values()])
            elif is_back:
                self.inspector.take_inventory()
        # TorchScript keeps the mode elsewhere.
        seen |= IN_EVAL_MODE if state.get("training") is False else 0
        return seen | OPTIMIZER_EXISTS if self.has_optimizer else seen

    def before_step(self, /, *args: object, **kwargs: object) -> bool:
        """Returns whether to be called after it too."""
        self.usage.note_step()
        if self.inspector and self.step_begins.is_due():
            self.inspector.take_inventory()
        self.owes_inventory |= not self.inspector or self.step_ends.is_due()
        return self.owes_inventory

    def after_step(self, /, *args: object, **kwargs: object) -> None:
        self.owes_inventory = False
        if self.inspector:
            self.inspector.take_inventory()

    def after_load(self, /, *args: object, **kwargs: object) -> None:
        """Weights may be moved or dropped before the model is ever called."""
        if self.inspector and self.loads.is_due():
            self.inspector.take_inventory()

    def after_engine_phase(self, *models: object) -> None:
        self.register(*models)
        if self.inspector:
            self.inspector.take_inventory()

    def after_stopping_criteria(self, /, *args: object, **kwargs: object) -> None:
        """By then `generate` has settled its lengths."""
        if self.inspector:
            self.inspector.batches.note_generation(args[1] if args[1:] else kwargs.get("generation_config"))

    def after_joining_group(self, /, *args: object, **kwargs: object) -> None:
        if self.inspector:
            self.inspector.tell_place()

    def check_growth(self) -> None:
        if self.inspector:
            self.inspector.on_growth()

    def at_failure(self, device: int, limit: int, free_bytes: int, is_late: bool = False) -> None:
        if self.inspector:
            self.inspector.at_failure(device, limit, free_bytes, is_late)
            native.commit_now()
