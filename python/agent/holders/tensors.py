"""Reads tensors and storages through PyTorch's C types, which no subclass can override."""

from __future__ import annotations

import gc
from contextlib import suppress
from typing import Any, Callable, Sequence

import torch

from .attributes import instance_dict

_TENSOR: Any = torch._C._TensorBase
_STORAGE: Any = torch._C.StorageBase

# Unlike data_ptr(), this copies no copy-on-write tensor and leaves no storage object behind.
_data_address: Callable[[object], int] = getattr(
    torch._C, "_data_address", lambda tensor: storage_address(_TENSOR.untyped_storage(tensor))
)
_is_leaf = _TENSOR.is_leaf.__get__
_retains_grad = _TENSOR.retains_grad.__get__
_grad = _TENSOR.grad.__get__
_grad_fn = _TENSOR.grad_fn.__get__
_layout = _TENSOR.layout.__get__
# Even the size and layout of such a tensor may be answered by its __torch_dispatch__.
_dispatches_to_python = _TENSOR._python_dispatch.__get__
_base = _TENSOR._base.__get__

_ROWS = ("values", "crow_indices", "col_indices")
_COLUMNS = ("values", "ccol_indices", "row_indices")
_SPARSE_PARTS = {
    torch.sparse_coo: ("_values", "_indices"),
    torch.sparse_csr: _ROWS,
    torch.sparse_bsr: _ROWS,
    torch.sparse_csc: _COLUMNS,
    torch.sparse_bsc: _COLUMNS,
}
_ALLOCATOR_GRAIN = 512


def storage_address(storage: object) -> int:
    try:
        # A fake tensor's storage warns when asked for its address.
        is_real = _STORAGE.device.__get__(storage).type in ("cuda", "cpu")
        return int(_STORAGE.data_ptr(storage)) if is_real else 0
    except RuntimeError:
        return 0


def tensor_address(tensor: object) -> int:
    """The address of the tensor's storage, or 0 if it has none."""
    try:
        return _data_address(tensor)
    except RuntimeError:
        return 0


def base_of(tensor: object) -> object:
    try:
        return _base(tensor)
    except RuntimeError:  # The collector has emptied it.
        return None


def grad_of(tensor: object) -> object:
    try:
        # Asking any other tensor prints a warning.
        return _grad(tensor) if _is_leaf(tensor) or _retains_grad(tensor) else None
    except RuntimeError:
        return None


def grad_fn_of(tensor: object) -> object:
    try:
        return _grad_fn(tensor)
    except RuntimeError:  # Some views refuse once their base has been modified.
        return None


def hooks_of(tensor: object) -> dict[int, str]:
    """The attributes that hold the tensor's hooks, by the id of their value."""
    names = ("_backward_hooks", "_post_accumulate_grad_hooks")
    return {id(getattr(_TENSOR, name).__get__(tensor)): name for name in names if hasattr(_TENSOR, name)}


def contents_of(tensor: object, address: int) -> list[object]:
    """What a tensor holds, apart from its base and its graph."""
    contents = gc.get_referents(tensor)
    if not contents and type(tensor) is not torch.Tensor:
        # Older versions of PyTorch hide the attributes of a tensor that C++ holds too.
        contents.append(instance_dict(tensor))
    contents.append(grad_of(tensor))
    if not address and not _dispatches_to_python(tensor):
        for part in _SPARSE_PARTS.get(_layout(tensor), ()):
            with suppress(RuntimeError):
                contents.append(getattr(_TENSOR, part)(_TENSOR.detach(tensor)))
    return contents


def alias_of(tensor: object) -> object:
    """The same memory without the graph."""
    return tensor if _dispatches_to_python(tensor) else _TENSOR.detach(tensor)


def is_shared_with_native_code(tensor: object) -> bool:
    return not hasattr(_TENSOR, "_use_count") or _TENSOR._use_count(tensor) > 1


def visible_bytes(carriers: Sequence[object], size: int) -> int:
    """How much of a block some tensors and storages show, or 0 if that is unknown."""
    total = 0
    for carrier in carriers:
        if not issubclass(type(carrier), torch.Tensor):
            total += _STORAGE.nbytes(carrier)
        elif _dispatches_to_python(carrier):
            return 0
        else:
            total += _TENSOR.numel(carrier) * _TENSOR.element_size(carrier)
    return min(total, size)


def is_small_part(visible: int, size: int) -> bool:
    # A scalar fills little of the smallest block, and a copy of it would do no better.
    return visible > 0 and 2 * max(visible, _ALLOCATOR_GRAIN) <= size
