"""Ends the job after GPUMEMTRACE_SIM_STEPS optimizer steps. docs/reference/fit.md has the rules in words."""

from __future__ import annotations

import collections
import functools
import os
import sys
import weakref

from .imports import after_import
from .log import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

LIMIT = int(os.environ["GPUMEMTRACE_SIM_STEPS"])
OUTSIDE_BACKWARD = -1
# A job goes on for an optimizer that steps seldom, as a generator's does, until that has reached its peak.
MOST_EXTRA_STEPS, SETTLED = 256, min(LIMIT, 2)


class Optimizers:
    """How often the weights of each have been updated, by itself or by another."""

    def __init__(self) -> None:
        self.alive: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.steps: collections.Counter[int] = collections.Counter()  # by an optimizer's or a weight's id

    def add(self, optimizer: Any, *_: object, **__: object) -> None:
        self.alive[id(optimizer)] = optimizer
        self.steps.pop(id(optimizer), None)

    def count(self, optimizer: Any) -> None:
        self.steps.update(map(id, [optimizer, *weights_of(optimizer)]))

    def fewest_steps(self) -> int:
        return min(
            (
                max(self.steps[id(one)] for one in [optimizer, *weights_of(optimizer)])
                for optimizer in list(self.alive.values())
                if any(weight.is_cuda and weight.requires_grad for weight in weights_of(optimizer))
            ),
            default=SETTLED,
        )


def weights_of(optimizer: Any) -> list[Any]:
    return [weight for group in getattr(optimizer, "param_groups", ()) for weight in group["params"]]


class Steps:
    """A step lasts until some parameters are updated again, however many optimizers take part in it."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.begun = 0
        self.updated: dict[int, int] = {}  # in which backward pass, by a key for the parameters
        self.updated_before: dict[int, int] = {}
        self.compiled: int | None = None  # the key of an update that is yet to be counted

    def count(self, key: int, backward_pass: int = OUTSIDE_BACKWARD) -> None:
        is_again = key in self.updated and (
            backward_pass == OUTSIDE_BACKWARD or self.updated[key] != backward_pass
        )
        if is_again or not self.begun:
            self.begun, self.updated, self.updated_before = self.begun + 1, {}, self.updated
        # Only now is it sure that the last step is whole, and that the job does not end with it.
        if self.begun > LIMIT and (
            self.begun > LIMIT + MOST_EXTRA_STEPS or optimizers.fewest_steps() >= SETTLED
        ):
            cut()
        self.updated[key] = backward_pass

    def count_compiled(self) -> None:
        key, self.compiled = self.compiled, None
        if key is not None:
            optimizers.alive.clear()  # Their steps are not all seen.
            self.count(key)
            if self.begun == LIMIT and self.updated == self.updated_before:
                cut()


class Graphs:
    """A step that a CUDA graph has captured is taken at each replay."""

    def __init__(self) -> None:
        self.capturing: list[int] = []
        self.keys: weakref.WeakKeyDictionary[Any, list[int]] = weakref.WeakKeyDictionary()

    def begin_capture(self, graph: Any, *_: object, **__: object) -> None:
        self.keys[graph] = self.capturing = []

    def replay(self, graph: Any) -> None:
        for key in dict.fromkeys(self.keys.get(graph, ())):
            steps.count(key)


optimizers, steps, graphs = Optimizers(), Steps(), Graphs()


def cut() -> None:
    from .early_exit import unwind_and_exit

    log("shortcut", "cut")
    if not optimizers.fewest_steps():
        log("shortcut", "idle-optimizer")
    unwind_and_exit()


def call_first(owner: Any, name: str, first: Callable[..., None]) -> None:
    """`first` gets the same arguments. A version that lacks the function is left alone."""
    function = getattr(owner, name, None)
    if function is None:
        return

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        first(*args, **kwargs)
        return function(*args, **kwargs)

    setattr(owner, name, wrapper)


def is_reentered(frame: FrameType) -> bool:
    caller = frame.f_back
    while caller is not None and caller.f_code is not frame.f_code:
        caller = caller.f_back
    return caller is not None


def count_optimizers(module: Any) -> None:
    torch: Any = sys.modules["torch"]

    def is_compiling() -> bool:
        """An older PyTorch cannot tell."""
        return hasattr(torch, "compiler") and getattr(torch.compiler, "is_dynamo_compiling", bool)()

    @functools.lru_cache(maxsize=None)
    def watch_backward_once() -> None:
        count = torch.compiler.disable(lambda *_, **__: steps.count_compiled())
        call_first(torch.autograd, "_engine_run_backward", count)

    def watch_backward() -> bool:
        watch_backward_once()
        return True

    # The compiler calls such a function as it traces, and leaves it out of the graph.
    vars(watch_backward)["_dynamo_marked_constant"] = True

    def before_step(optimizer: Any, *_: object) -> None:
        if is_compiling():
            # To read a count here would compile every step anew, and to call out would split the graph.
            watch_backward()
            steps.compiled = id(optimizer)
        elif torch.cuda.is_initialized() and not is_reentered(sys._getframe(1)):
            # ZeRO calls one optimizer for each group of parameters in turn.
            key = hash(tuple(map(id, weights_of(optimizer))))
            if torch.cuda.is_current_stream_capturing():
                graphs.capturing.append(key)
                optimizers.alive.pop(id(optimizer), None)
            else:
                steps.count(key, torch._C._current_graph_task_id())
        if not is_compiling():
            optimizers.count(optimizer)

    call_first(module.Optimizer, "__init__", optimizers.add)
    module.register_optimizer_step_pre_hook(before_step)


def count_replays(module: Any) -> None:
    call_first(module.CUDAGraph, "capture_begin", graphs.begin_capture)
    call_first(module.CUDAGraph, "replay", graphs.replay)


class TrainerSteps:
    """Each call of `train` or `fit` gets the whole number. One that does not stop when told is cut."""

    def __init__(self) -> None:
        self.taken = 0

    def restart(self, *_: object, **__: object) -> None:
        self.taken = 0
        steps.restart()

    def is_last(self) -> bool:
        self.taken += 1
        if self.taken <= LIMIT:
            steps.restart()
        return self.taken >= LIMIT


trainer_steps = TrainerSteps()


def stop_transformers(module: Any) -> None:
    def on_step_end(_: Any, args: Any, state: Any, control: Any, **__: object) -> None:
        if not trainer_steps.is_last() or state.global_step >= state.max_steps:
            return
        log("shortcut", "stopped")
        control.should_training_stop = True
        # What is due at the end of an epoch follows by itself.
        strategy = getattr(args, "eval_strategy", None) or args.evaluation_strategy
        if strategy == "steps" or (strategy == "epoch" and (args.eval_delay or 0) > state.epoch):
            control.should_evaluate = True
        if args.save_strategy == "steps":
            control.should_save = True

    call_first(module.CallbackHandler, "on_train_begin", trainer_steps.restart)
    call_first(module.CallbackHandler, "on_step_end", on_step_end)


def stop_lightning(module: Any) -> None:
    def on_advance_end(loop: Any, *_: object, **__: object) -> None:
        trainer = loop.trainer
        # Under manual optimization, only our own count tells whether the batch had a step.
        has_stepped = not loop._should_accumulate() and (
            trainer.lightning_module.automatic_optimization or steps.begun > 0
        )
        if not has_stepped or not trainer_steps.is_last() or trainer.global_step == trainer.max_steps:
            return
        log("shortcut", "stopped")
        trainer.should_stop = True
        trainer.fit_loop.min_epochs = loop.min_steps = 0
        trainer.check_val_every_n_epoch = trainer.check_val_every_n_epoch and 1

    call_first(getattr(module, "_FitLoop", None), "on_run_start", trainer_steps.restart)
    call_first(getattr(module, "_TrainingEpochLoop", None), "on_advance_end", on_advance_end)


CHANGES = {
    "torch.optim.optimizer": count_optimizers,
    "torch.cuda.graphs": count_replays,
    "transformers.trainer_callback": stop_transformers,
    "lightning.pytorch.loops.fit_loop": stop_lightning,
    "pytorch_lightning.loops.fit_loop": stop_lightning,
}
after_import(CHANGES.get)
