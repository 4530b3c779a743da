"""Takes an inventory and searches for holders while the job's thread waits.

preload/recorder/search_schedule.h decides whether, and for how long.
"""

from __future__ import annotations

import atexit
import os
import sys
import time
from types import GetSetDescriptorType
from typing import TYPE_CHECKING, Callable, Mapping, Sequence

import torch

from . import collector, guard, native
from .batches import Batches, tensors_in
from .frameworks import vllm
from .holders import Holder, list_holders, report_holders
from .holders.roots import Namespace
from .inventory import take_inventory
from .inventory.process_group import group_facts
from .inventory.tensors import cuda_address, dtype_name, is_leaf, plain_tensors
from .native import text
from .reports import add_fact, add_lasting_fact
from .usage import Usage

if TYPE_CHECKING:
    from .names import FactName

# aggregate::Occasion
GROWTH, STEADY_STATE, FAILURE, EXIT, INVENTORY = range(5)

LONGEST_WAIT_SECONDS = 10.0  # for another thread's inspection
MOST_TRIES_FOR_THE_GIL = 100

# Bound now, because a job may replace them.
_clock = time.monotonic
# And these so that a PyTorch that lacks one is found out at start-up.
_current_device, _device_count = torch._C._cuda_getDevice, torch._C._cuda_getDeviceCount
_allocator_backend = torch._C._cuda_getAllocatorBackend
_attach_observer = torch._C._cuda_attach_out_of_memory_observer  # type: ignore[attr-defined]
_DisableTorchFunction = torch._C.DisableTorchFunction
_tensor_attributes = vars(torch._C._TensorBase)

Objects = Callable[[], Sequence[object]]


def can_read_frames() -> bool:
    """Without a GIL, other threads change their frames while they are read."""
    return bool(getattr(sys, "_is_gil_enabled", lambda: True)())


def inspect(task: Callable[[], object], most_seconds: float) -> None:
    """Calls `task` on a thread of its own, while no other thread runs and the collector does not."""

    def work() -> None:
        try:
            collector.pause()
            for _ in range(MOST_TRIES_FOR_THE_GIL):
                if native.keep_gil():
                    break
            with _DisableTorchFunction():
                task()
        except Exception as error:
            guard.turn_off(error)
        finally:
            # In this order and last, since a collection runs the job's finalizers, which may wait.
            native.share_gil()
            collector.resume()

    native.run_on_own_thread(work, most_seconds)


class Inspector:
    def __init__(self, usage: Usage, known: Objects) -> None:
        self.usage, self.known, self.batches = usage, known, Batches()
        native.start_budget(text(os.environ.get("GPUMEMTRACE_HOLDER_SECONDS", "").strip()))
        self.is_closed = False
        native.register_exit_callback(atexit, self.close)
        for name in ("grad", "_grad"):
            descriptor = _tensor_attributes.get(name)
            if isinstance(descriptor, GetSetDescriptorType):
                native.guard_gradient(descriptor)
        self.device, self.devices = 0, _device_count()
        self.told: set[FactName] = set()  # facts, which must be withdrawn when they no longer hold
        self.is_place_final = False  # It is that of the first group in which the job is seen at work.
        self.tell_place()
        # cudaMallocAsync has no observers.
        if _allocator_backend() == "native":
            _attach_observer(native.observe_failure)
        native.offer_search(self.search_on_demand)

    def close(self) -> None:
        """A daemon thread's inspection must not be under way as the interpreter ends."""
        self.run(EXIT, lambda deadline: self.report_holders(EXIT, deadline))
        self.is_closed = True
        native.wait_for_inspection(LONGEST_WAIT_SECONDS)

    def tell_place(self, is_final: bool = False) -> None:
        """As soon as it is known, since the rank that fails first may never reach an inventory."""
        for name, value in () if self.is_place_final else group_facts().items():
            self.is_place_final = is_final
            add_lasting_fact(name, value)

    def is_setting_up(self) -> bool:
        return not self.usage.called.references

    def take_inventory(self) -> None:
        self.run(INVENTORY, lambda deadline: self.report_inventory())

    def in_steady_state(self, inputs: Sequence[object]) -> None:
        def task(deadline: float) -> None:
            for tensor in tensors_in(inputs):
                address = cuda_address(tensor)
                if address and is_leaf(tensor):
                    native.add_label(address, b"inputs", b"", text(dtype_name(tensor.dtype)), -1, False, 0)
            self.report_inventory(inputs=() if self.batches.builds_graph else inputs)
            self.report_holders(STEADY_STATE, deadline)

        self.run(STEADY_STATE, task)

    def on_growth(self) -> None:
        self.run(GROWTH, lambda deadline: self.report_holders(GROWTH, deadline))

    def at_failure(self, device: int, limit: int, free_bytes: int, is_late: bool) -> None:
        def task(deadline: float) -> None:
            add_fact("allowed_bytes", limit)
            add_fact("free_bytes", free_bytes)
            vllm.report_worker()
            self.report_inventory(device)
            # Once the error is raised, its traceback would pass for the holder of everything.
            if not is_late:
                self.report_holders(FAILURE, deadline)

        native.wait_for_inspection(1)
        self.run(FAILURE, task)

    def search_on_demand(
        self,
        wanted: Mapping[int, int],
        seconds: float,
        nearby_only: bool,
        extra_roots: Mapping[str, Namespace] | None,
    ) -> list[Holder]:
        """For the Python package. The job has asked, so this takes nothing from the allowance."""
        found: list[Holder] = []

        def work() -> None:
            found.extend(list_holders(wanted, seconds, nearby_only, extra_roots or {}))

        if can_read_frames() and not self.is_closed:
            native.wait_for_inspection(LONGEST_WAIT_SECONDS)
            inspect(work, 2 * seconds)
        return found

    def run(self, occasion: int, task: Callable[[float], None]) -> None:
        left, now = native.grant_ns(occasion, self.is_setting_up()) / 1e9, _clock()
        if not left or self.is_closed or sys.is_finalizing() or not native.is_recording():
            return
        device = _current_device()

        def work() -> None:
            if self.is_closed:
                return
            self.device = device
            task(now + left / 2)
            native.note_time_spent(occasion, self.is_setting_up(), _clock() - now)

        inspect(work, left)

    def report_inventory(self, failed_device: int = -1, inputs: Sequence[object] = ()) -> None:
        device = self.device if failed_device < 0 else failed_device
        inventory = take_inventory(self.usage.in_use(), [*self.known(), *self.usage.called.alive()], device)
        keys_and_values, kv_facts = self.batches.kv_cache.read(inputs, device)
        for tensor in keys_and_values:
            native.add_label(cuda_address(tensor), b"kv_cache", b"", b"", -1, False, 0)
        for tensor in plain_tensors(vllm.kv_cache()):
            native.add_label(cuda_address(tensor), b"kv_cache", b"", b"", -1, True, 0)
        for address, kind, module, dtype, *rest in inventory.labels:
            native.add_label(address, text(kind), text(module), text(dtype), *rest)
        for identity, name, kind, *rest in inventory.modules:
            native.add_module(identity, text(name), text(kind), *rest)
        optimizers = sum(issubclass(type(thing), torch.optim.Optimizer) for thing in self.known())
        self.tell_place(is_final=True)
        facts: dict[FactName, object] = {
            **inventory.facts,
            **kv_facts,
            **self.batches.facts(),
            **self.usage.facts(),
            "optimizers": optimizers,
            "visible_devices": self.devices,
        }
        for name, value in {**dict.fromkeys(self.told, ""), **facts}.items():
            add_fact(name, value)
        self.told = set(facts)
        native.submit_inventory(failed_device)

    def report_holders(self, occasion: int, deadline: float) -> None:
        if can_read_frames():
            report_holders(occasion, occasion == GROWTH and self.is_setting_up(), deadline - _clock())
