"""Puts functions around PyTorch's CUDA kernels."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch._C._dynamo import eval_frame

from .native import wrap_kernel

Function = Callable[..., Any]

libraries: dict[str, Any] = {
    space: torch._C._dispatch_library("IMPL", space, "CUDA") for space in ("aten", "c10d")
}
replaced: dict[Any, Function] = {}


def hidden(function: Function) -> Function:
    """Between compiled graphs, Dynamo would try to compile any Python function that is called."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function


def kernel_of(op: Any) -> Function:
    """One of ours is called directly. Under a dispatch mode, PyTorch would call the newest in its place."""
    return replaced.get(op) or torch.library.get_kernel(op, "CUDA").call_boxed


def surround(op: Any, before: Function, kernel: Function, after: Function) -> None:
    """Each is given the arguments, which begin with the set of dispatch keys, as `Operator` describes."""
    replaced[op] = wrap_kernel((hidden(before), kernel, hidden(after)))
    libraries[op.namespace].impl(op.name(), "CUDA", replaced[op], True)
