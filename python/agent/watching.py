"""Watches each entry point as soon as the job has imported its module."""

from __future__ import annotations

import gc
import sys
from types import FunctionType
from typing import Any, Callable

from . import compatibility, guard, memory_fraction, native
from .calls import CALLED_FROM_C, COMPILES, RUNS_BACKWARD, find, watch
from .frameworks import vllm
from .frameworks.entry_points import ENTRY_POINTS
from .observer import Observer, load_inspector
from .opcodes import describe_opcodes

COMPILER, GROUPS = "torch._dynamo.convert_frame", "torch.distributed.distributed_c10d"
GENERATION = "transformers.generation.utils"

# Any other entry point is only a name in the report, and versions differ in which they have.
ESSENTIAL = [
    ("torch.nn.modules.module", "Module.__call__", "model calls"),
    ("torch.optim.optimizer", "Optimizer._patch_step_function", "optimizer steps"),
]

observer = Observer()
BEFORE_BY_ROLE: dict[str, Callable[..., Any]] = {
    "operation": observer.register,
    "model": observer.before_model_call,
}
waiting = {*ENTRY_POINTS, *vllm.MODULES, "torch", "torch.cuda", COMPILER, GROUPS}
# Those whose import began before the agent did, and so will end unseen.
under_way = {name for name in waiting if name in sys.modules}


def watch_steps(optimizer: object = None, /, *_: object, **__: object) -> None:
    """Each class of optimizer has a `step` of its own, which torch wraps as the first one is made."""
    observer.register_optimizer(optimizer)
    steps = (find(base, "step") for base in type(optimizer).__mro__)
    wrapper = next((step for step in steps if step is not None), None)
    # The wrapper calls it with *args, which goes through C. So a job's own class is pickled as it always was.
    step = find(wrapper, "__wrapped__")
    step = step if type(step) is FunctionType else wrapper
    watch(step, "Optimizer.step", "train", "step", observer.before_step, observer.after_step, CALLED_FROM_C)


def cuda_is_ready() -> None:
    """By now all of torch is imported, so what is not there will not come."""
    for module, name, lost in () if observer.has_cuda else ESSENTIAL:
        if not issubclass(type(find(sys.modules.get(module), name)), FunctionType):
            compatibility.add_notice(f"has no {name}, so {lost} are not seen")
    observer.cuda_is_ready()


def guard_by_attribute(method: str, attribute: str) -> None:
    """Dynamo reads a function's defaults through a C call that refuses the subtype of a watched function."""
    manager = find(sys.modules.get("torch._C"), "_dynamo.guards.GuardManager")
    direct = find(manager, method)
    if direct is None or find(manager, "get_type_of_guarded_value") is None:
        return

    def choose(self: Any, *args: Any, **kwargs: Any) -> Any:
        if FunctionType in self.get_type_of_guarded_value().__mro__[1:]:
            return self.getattr_manager(attribute, *args, **kwargs)
        return direct(self, *args, **kwargs)

    setattr(manager, method, choose)


def watch_module(name: str) -> None:
    module = sys.modules.get(name)
    package = name if name.startswith("torch.") and name != "torch.serialization" else name.partition(".")[0]
    for qualified_name, category, role in ENTRY_POINTS.get(name, ()):
        title = qualified_name if "." in qualified_name else f"{package}.{qualified_name}"
        before = BEFORE_BY_ROLE.get(role)
        after = (
            observer.after_load if category in ("load", "prepare") and name != "torch.serialization" else None
        )
        options = RUNS_BACKWARD if name == "torch.autograd" else 0
        if qualified_name.endswith((".__call__", ".__iter__", ".__next__", ".forward")):
            options |= CALLED_FROM_C
        watch(find(module, qualified_name), title, category, role, before, after, options)
    # Loading modules later would call the job's audit hooks, and could set off a collection of its garbage.
    if name == "torch":
        load_inspector()
    if name == "torch.optim.optimizer":
        watch(find(module, "Optimizer._patch_step_function"), after=watch_steps)
    if name in vllm.MODULES:
        vllm.watch_module(name, observer.after_engine_phase)
    if name == GROUPS:
        watch(find(module, "init_process_group"), after=observer.after_joining_group)
    if name == GENERATION:
        watch(find(module, "GenerationMixin._get_stopping_criteria"), after=observer.after_stopping_criteria)
    # Later versions guard on a function's type, and would compile again when it changed.
    if name == COMPILER and sys.version_info[:2] == (3, 11) and compatibility.is_older_than((2, 2)):
        watch(find(module, "_compile"), options=CALLED_FROM_C | COMPILES)
    if name == COMPILER and sys.version_info[:2] == (3, 11) and not compatibility.is_older_than((2, 12)):
        guard_by_attribute("func_defaults_manager", "__defaults__")
        guard_by_attribute("func_kwdefaults_manager", "__kwdefaults__")
    if name == "torch.cuda":
        watch(find(module, "memory.set_per_process_memory_fraction"), after=memory_fraction.after_setting)
        set_eval_frame = find(sys.modules.get("torch._C"), "_dynamo.eval_frame.set_eval_frame")
        callbacks = cuda_is_ready, observer.check_growth, observer.at_failure
        native.set_callbacks(set_eval_frame, *callbacks)
        # Initialising CUDA ourselves would break launchers that fork.
        lazy_call = find(module, "_lazy_call")
        if lazy_call:
            lazy_call(native.observe_cuda)
        else:
            compatibility.add_notice("does not say when CUDA starts, so there are no kinds or holders")


def after_import(name: object = None, /, *_: object, **__: object) -> None:
    if type(name) is str and (name in waiting or under_way):
        for candidate in waiting & {name, *under_way}:
            if candidate in sys.modules and not find(sys.modules[candidate], "__spec__._initializing"):
                watch_module(candidate)
                waiting.discard(candidate)
                under_way.discard(candidate)


def after_reload(spec: object = None, /, *_: object, **__: object) -> None:
    name = find(spec, "name")
    if type(name) is str and name in ENTRY_POINTS:
        watch_module(name)


def catch_up() -> None:
    """For a start after torch was imported, as in a notebook's running kernel."""
    after_import("torch")
    optimizer = find(sys.modules.get("torch.optim.optimizer"), "Optimizer")
    if type(optimizer) is type:
        for thing in [thing for thing in gc.get_objects() if issubclass(type(thing), optimizer)]:
            watch_steps(thing)


def start() -> None:
    native.set_error_filter(guard.pass_on)
    describe_opcodes()
    watch(find(sys.modules["_frozen_importlib"], "_find_and_load"), after=after_import)
    watch(find(sys.modules["_frozen_importlib"], "_exec"), after=after_reload)
    if "torch._C" in sys.modules:
        catch_up()
