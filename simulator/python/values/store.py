"""Says which storages have values. The values lie in the device's memory, which the host can address."""

from __future__ import annotations

import enum
import weakref

import torch

from .native import foreign_launches

# Masks and indices are as large as a batch of tokens, pixels or edges. The floats that matter are smaller.
MOST_INTEGERS, MOST_FLOAT_BYTES = 4 << 20, 256 << 10
# Values take host memory, so once a job keeps this much, only the smallest tensors get more.
MOST_BYTES_IN_ALL, SMALLEST_BLOCK = 256 << 20, 512

HOST = torch.device("cpu")
storage_id = torch._C._storage_address  # type: ignore[attr-defined]


class Certainty(enum.IntEnum):
    """What is computed from several has the greatest."""

    KNOWN = 0
    GUESSED = 1
    UNDECIDED = 2  # a guess too arbitrary to count by, such as whether scores pass a threshold


class Values(weakref.ref):  # type: ignore[type-arg]
    __slots__ = ("address", "certainty", "key", "size", "zeroed_at")
    address: int
    certainty: Certainty
    key: int
    size: int
    zeroed_at: int | None  # the count of foreign launches, while it has only been filled with zeros


stored: dict[int, Values] = {}
total_bytes = 0


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.dtype.is_floating_point or tensor.dtype.is_complex


def is_small(tensor: torch.Tensor, size: int | None = None) -> bool:
    size = tensor.numel() * tensor.element_size() if size is None else size
    return size <= (MOST_FLOAT_BYTES if is_inexact(tensor) else MOST_INTEGERS * tensor.element_size())


def is_gradient(tensor: torch.Tensor) -> bool:
    """Autograd would not add to one in place, once its storage has a Python object."""
    return is_inexact(tensor) and not torch.is_grad_enabled() and torch._C._current_graph_task_id() >= 0


def discard(key: int) -> None:
    global total_bytes
    values = stored.pop(key, None)
    if values is not None:
        total_bytes -= values.size


def _discard_dead(values: Values) -> None:
    if stored.get(values.key) is values:
        discard(values.key)


def values_of(tensor: torch.Tensor) -> Values | None:
    values = stored.get(storage_id(tensor))
    if values is None:
        return None
    storage = values()
    if storage is None or storage.data_ptr() != values.address or storage.nbytes() != values.size:
        discard(values.key)  # It was resized.
        return None
    # An extension's kernel, or Triton's, is mostly given zeros to count in.
    if values.zeroed_at is not None and values.zeroed_at != foreign_launches():
        values.certainty, values.zeroed_at = Certainty.UNDECIDED, None
    return values


def add_values(tensor: torch.Tensor) -> Values | None:
    """Nothing if its storage is too large. The caller fills them."""
    global total_bytes
    if not is_small(tensor) or is_gradient(tensor):
        return None
    storage = tensor.untyped_storage()
    address, size = storage.data_ptr(), storage.nbytes()
    if not is_small(tensor, size) or (total_bytes > MOST_BYTES_IN_ALL and size > SMALLEST_BLOCK):
        return None
    values = Values(storage, _discard_dead)
    values.key, values.address, values.size = storage_id(tensor), address, size
    values.certainty, values.zeroed_at = Certainty.KNOWN, None
    stored[values.key] = values
    total_bytes += size
    return values


def whole_on_host(tensor: torch.Tensor, values: Values) -> torch.Tensor:
    """Its storage's memory, as a tensor of the host's. That is not kept, or it would pass for a holder."""
    memory = torch._C._construct_storage_from_data_pointer(values.address, HOST, values.size)
    return torch.empty(0, dtype=tensor.dtype, device=HOST).set_(memory)


def on_host(tensor: torch.Tensor, values: Values) -> torch.Tensor:
    return whole_on_host(tensor, values).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
