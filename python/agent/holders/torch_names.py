"""The parts of PyTorch's C types through which the search reads tensors. None is what a version lacks."""

from __future__ import annotations

from typing import Any

import torch

_tensor: Any = torch._C._TensorBase
_storage: Any = torch._C.StorageBase
_saved: Any = torch._C._autograd.SavedTensor

_VERSION = tuple(map(int, torch.__version__.split(".")[:2]))
_ATTRIBUTES = ("is_cuda", "requires_grad", "is_leaf", "retains_grad", "grad", "grad_fn", "_base", "layout")
_METHODS = ("numel", "element_size", "detach", "untyped_storage")
_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")
_BY_ROWS = (_tensor.values, _tensor.crow_indices, _tensor.col_indices)
_BY_COLUMNS = (_tensor.values, _tensor.ccol_indices, _tensor.row_indices)

TORCH_NAMES: dict[str, object] = {
    "Tensor": torch.Tensor,
    "Storage": _storage,
    "SavedTensor": _saved,
    "Module": torch.nn.Module,
    "Optimizer": torch.optim.Optimizer,
    **{name: getattr(_tensor, name) for name in (*_ATTRIBUTES, "_python_dispatch", *_METHODS)},
    "_use_count": getattr(_tensor, "_use_count", None),
    # Unlike data_ptr(), this copies no copy-on-write tensor and leaves no storage object behind.
    "data_address": getattr(torch._C, "_data_address", None),
    "storage_of": getattr(torch._C, "_storage_address", None),
    "storage_use_count": getattr(torch._C, "_storage_Use_Count", None),
    "counts_cpp_reference": True if _VERSION >= (2, 10) else None,
    "counts_node_reference": True if _VERSION >= (2, 16) else None,
    "storage_device": _storage.device,
    "storage_address": _storage.data_ptr,
    "storage_bytes": _storage.nbytes,
    "saved_data": getattr(_saved, "data", None),
    "unpack_hook": getattr(_saved, "unpack_hook", None),
    "hooks": {name: getattr(_tensor, name) for name in _HOOKS if hasattr(_tensor, name)},
    "sparse_parts": {
        torch.sparse_coo: (_tensor._values, _tensor._indices),
        torch.sparse_csr: _BY_ROWS,
        torch.sparse_bsr: _BY_ROWS,
        torch.sparse_csc: _BY_COLUMNS,
        torch.sparse_bsc: _BY_COLUMNS,
    },
}
