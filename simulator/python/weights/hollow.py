"""Which host tensors are hollow: their values are made up, so nothing need be written to them.

It is a mark on the storage, so views, `.data` and a storage that FSDP frees and regrows all have it.
"""

from __future__ import annotations

import enum
import os
import threading
import weakref
from typing import Any

import torch

from ..log import log
from . import pages

# Tensors up to this size keep their values, as they do on the device.
LARGEST_KEPT = max(256 * 1024, int(os.environ.get("GPUMEMTRACE_SIM_COPY_LIMIT") or 0))
# The host's need is added up again when it may have risen by this share.
NEED_PRECISION = 1 / 256
MARK = "_gpumemtrace_origin"


class Origin(enum.IntEnum):
    NONE = 0
    BUFFER = 1  # made-up values were put in it, and the job may put real ones there later
    WEIGHTS = 2  # a parameter, or computed from one


class Need:
    """The bytes of the hollow storages that are alive, which a real host would have to hold."""

    def __init__(self) -> None:
        self.storages: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self.lock = threading.RLock()
        self.at_most = self.highest = 0

    def add(self, storage: torch.UntypedStorage) -> None:
        with self.lock:
            if storage in self.storages:
                return
            self.storages.add(storage)
            self.at_most += storage.nbytes()
            if self.at_most > self.highest * (1 + NEED_PRECISION):
                self.at_most = sum(each.nbytes() for each in self.storages)
                if self.at_most > self.highest:
                    self.highest = self.at_most
                    log("host", f"{os.getpid()} {self.highest}")


need = Need()
# A loader's worker shares its parent's weights.
os.register_at_fork(after_in_child=lambda: need.__init__())  # type: ignore[misc]


def is_large(value: Any) -> bool:
    """Whether it is a plain host tensor that is too large to be sure of keeping its values."""
    return (
        isinstance(value, torch.Tensor)
        and value.is_cpu
        and value.layout is torch.strided
        and value.nbytes > LARGEST_KEPT
        and not (value.is_nested or value.is_quantized)
        and type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    )


def origin_of(value: Any) -> Origin:
    """Whole numbers are never hollow: they are tokens, labels and indices."""
    if is_large(value) and value.is_floating_point():
        return getattr(value.untyped_storage(), MARK, Origin.NONE)
    return Origin.NONE


def mark(tensor: torch.Tensor, origin: Origin) -> None:
    storage = tensor.untyped_storage()
    setattr(storage, MARK, origin)
    if origin:
        need.add(storage)


def fills_storage(tensor: torch.Tensor) -> bool:
    return tensor.nbytes == tensor.untyped_storage().nbytes()


def take_over(tensor: torch.Tensor, origin: Origin) -> bool:
    """For a tensor that made-up values go to. It becomes hollow, unless real ones lie beside it."""
    if origin_of(tensor):
        return True
    is_whole = fills_storage(tensor)
    if not (is_whole or pages.is_mostly_zeros(tensor.untyped_storage())) or not pages.clear(tensor):
        return False
    if tensor.is_floating_point():
        mark(tensor, origin if is_whole else Origin.BUFFER)
    return True


def from_checkpoint(shape: Any, dtype: torch.dtype) -> torch.Tensor:
    """It is not counted until it is a parameter, since a real one is a mapping of the checkpoint's file."""
    tensor = torch.zeros(shape, dtype=dtype, device="cpu")
    if is_large(tensor):
        setattr(tensor.untyped_storage(), MARK, Origin.WEIGHTS)
    return tensor


def note_parameter(module: torch.nn.Module, name: str, parameter: torch.Tensor) -> None:
    """Most are registered before they are initialised."""
    if torch.compiler.is_compiling() or not is_large(parameter) or not fills_storage(parameter):
        return
    storage = parameter.untyped_storage()
    # One use is the parameter's, and one is `storage`. Values that another tensor shares may be data.
    is_alone = torch._C._storage_Use_Count(storage._cdata) <= 2 and storage.resizable()
    if getattr(storage, MARK, None) or (
        ((is_alone and parameter.is_floating_point()) or pages.is_zeros(parameter)) and pages.clear(parameter)
    ):
        mark(parameter, Origin.WEIGHTS)
