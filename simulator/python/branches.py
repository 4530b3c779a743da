"""Decides branches that libraries take on values from the device, which the simulator does not compute.

Each is decided so that the job does all its work.
"""

from __future__ import annotations

import functools
import threading

from .imports import after_import
from .log import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def generate_to_greatest_length(module: Any) -> None:
    """Every decoding loop applies its stopping criteria, and then asks whether to go on."""
    criteria, mixin = getattr(module, "StoppingCriteriaList", None), getattr(module, "GenerationMixin", None)
    if criteria is None or mixin is None or not hasattr(mixin, "_has_unfinished_sequences"):
        return
    apply, ask = criteria.__call__, mixin._has_unfinished_sequences
    latest = threading.local()

    @functools.wraps(apply)
    def apply_criteria(self: Any, input_ids: Any, *args: Any, **kwargs: Any) -> Any:
        is_done = apply(self, input_ids, *args, **kwargs)
        if input_ids.is_cuda and self.max_length is not None:
            latest.has_room = input_ids.shape[-1] < self.max_length
            log("shortcut", "generate")
        return is_done

    @functools.wraps(ask)
    def has_unfinished_sequences(self: Any, this_peer_finished: Any, *args: Any, **kwargs: Any) -> Any:
        has_room = vars(latest).pop("has_room", None)
        return ask(self, this_peer_finished, *args, **kwargs) if has_room is None else has_room

    criteria.__call__, mixin._has_unfinished_sequences = apply_criteria, has_unfinished_sequences


def never_skip_a_step(module: Any) -> None:
    """A scaler that kept finding infinities would leave the optimizer without its state."""
    step_if_finite = getattr(getattr(module, "GradScaler", None), "_maybe_opt_step", None)
    if step_if_finite is None:
        return

    @functools.wraps(step_if_finite)
    def step(self: Any, optimizer: Any, state: Any, *args: Any, **kwargs: Any) -> Any:
        if any(found.is_cuda for found in state["found_inf_per_device"].values()):
            return optimizer.step(*args, **kwargs)
        return step_if_finite(self, optimizer, state, *args, **kwargs)

    module.GradScaler._maybe_opt_step = step


def trust_distributions(module: Any) -> None:
    """Their checks would refuse the garbage that they are given."""
    module.Distribution.set_default_validate_args(False)


CHANGES = {
    "transformers.generation.utils": generate_to_greatest_length,
    "torch.amp.grad_scaler": never_skip_a_step,
    "torch.distributions.distribution": trust_distributions,
}
after_import(CHANGES.get)
