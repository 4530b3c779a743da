"""Reads tensors through PyTorch's C++ base class, so that no subclass's code runs."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

import torch

from .reading import attributes, class_name, is_instance, members, namespaces, slots

HOST = -1
NOWHERE = -2  # on the meta device, or on another kind of accelerator

_BLOCK = 512
_base: Any = torch.Tensor.__mro__[1]
_no_dispatch = torch._C._disabled_torch_dispatch_impl
# Unlike data_ptr(), this does not copy a copy-on-write storage. Older versions have neither feature.
_data_address = getattr(torch._C, "_data_address", lambda tensor: _base.untyped_storage(tensor).data_ptr())


class Extent(NamedTuple):
    """How large a tensor is, and where."""

    elements: int
    dtype: torch.dtype
    device: int

    @property
    def size(self) -> int:
        """The bytes that the caching allocator takes for a tensor like it."""
        return -(-self.elements * self.dtype.itemsize // _BLOCK) * _BLOCK


def is_tensor(value: object) -> bool:
    return issubclass(type(value), torch.Tensor)


def is_parameter(value: object) -> bool:
    return is_instance(value, torch.nn.Parameter) or (is_tensor(value) and "_is_param" in attributes(value))


def plain_tensors(value: object, depth: int = 3) -> list[object]:
    """The tensors with memory of their own in a tensor, a wrapper such as DTensor, or containers of them."""
    if type(value) is torch.nn.Parameter or type(value) is torch.Tensor:
        return [value]
    if value is None or depth < 0:
        return []
    if not is_tensor(value):
        inner = members(value)
    elif _dispatches(value):
        inner = [held for held in (*slots(value), *attributes(value).values()) if is_tensor(held)]
    else:
        return [value]
    return [tensor for held in inner for tensor in plain_tensors(held, depth - 1)]


def _dispatches(tensor: object) -> bool:
    """Whether even its size and device may be computed in Python."""
    for namespace in namespaces(tensor):
        if "__torch_dispatch__" in namespace:
            return namespace["__torch_dispatch__"] is not _no_dispatch
    return False


def cuda_address(plain: object) -> int:
    """Where a plain tensor's storage begins, or 0 if it has none on a GPU."""
    try:
        return int(_data_address(plain)) if _base.is_cuda.__get__(plain) else 0
    except RuntimeError:  # It is sparse, or a CUDA graph has overwritten it.
        return 0


def extents(value: object) -> list[Extent]:
    return [Extent(_base.numel(plain), dtype_of(plain), device_of(plain)) for plain in plain_tensors(value)]


def shape_of(plain: object) -> tuple[int, ...]:
    return () if _base.is_nested.__get__(plain) else tuple(_base.size(plain))


def whole_shape(parameter: object) -> tuple[int, int]:
    """Its elements and rows on all ranks together, or zeros if Python code could compute them."""
    if not is_tensor(parameter) or (_dispatches(parameter) and class_name(parameter) != "DTensor"):
        return 0, 0
    shape = shape_of(parameter)
    return math.prod(shape), shape[0] if shape else 0


def size_on(device: int, value: object) -> int:
    return sum(extent.size for extent in extents(value) if extent.device == device)


def device_of(plain: object) -> int:
    if _base.is_cuda.__get__(plain):
        return int(_base.get_device(plain))
    return HOST if _base.is_cpu.__get__(plain) else NOWHERE


def device_index(device: object) -> int:
    if type(device) is not torch.device or device.type != "cuda":
        return HOST
    return device.index or 0


def dtype_of(tensor: object) -> torch.dtype:
    dtype: torch.dtype = _base.dtype.__get__(tensor)
    return dtype


def first_dtype(*choices: object) -> torch.dtype | None:
    return next((choice for choice in choices if type(choice) is torch.dtype), None)


@lru_cache(maxsize=None)
def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).rpartition(".")[2]


def element_count(shape: object) -> int:
    return shape.numel() if type(shape) is torch.Size else 0


def is_trainable(value: object) -> bool:
    return is_tensor(value) and bool(_base.requires_grad.__get__(value))


def is_leaf(tensor: object) -> bool:
    """A view that autograd tracks answers under a lock, whose owner may be waiting for the GIL."""
    return not is_trainable(_base._base.__get__(tensor)) and bool(_base.is_leaf.__get__(tensor))


def gradient_of(value: object) -> object:
    # Reading the gradient of a tensor that is no leaf warns.
    return _base.grad.__get__(value) if is_tensor(value) and is_leaf(value) else None
