"""Gives small tensors values, since sizes and branches depend on them.

Each CUDA kernel of PyTorch's still runs, so the allocator sees what it would see on a GPU.
Its results are then computed on the host, or guessed.
"""

from __future__ import annotations

import os
from typing import Any

from ..imports import after_import
from ..log import log


def start() -> None:
    import torch

    if os.environ.get("GPUMEMTRACE_SIM_VALUES") == "0" or not hasattr(torch.library, "get_kernel"):
        return log("shortcut", "no-values")
    from .kernels import wrap_all

    wrap_all()


def start_with_cuda(cuda: Any) -> None:
    """A launcher or a data loader's worker never starts CUDA, and so pays nothing."""
    cuda._lazy_call(start)


after_import({"torch.cuda": start_with_cuda}.get)
