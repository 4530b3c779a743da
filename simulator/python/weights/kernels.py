"""Puts Python functions in front of PyTorch's kernels. Unlike a dispatch mode, they serve every thread."""

from __future__ import annotations

import ctypes
import functools
import os
import warnings
from typing import Any, Callable

import torch

Kernel = Callable[..., Any]
NUMBERS = {bool, int, float, complex}

libraries = []  # a library's kernels last as long as it does
bindings = ctypes.PyDLL("libtorch_python.so", os.RTLD_NOLOAD | os.RTLD_LAZY)


def allowing_numbers(call: Kernel, /, *args: Any, **kwargs: Any) -> Any:
    """Python is handed the 2 of `x * 2` as a number. A tensor in its place would round or promote otherwise.

    So this holds PyTorch's own guard, torch::jit::ToIValueAllowNumbersAsTensors, which Python has no name for.
    """
    guard = ctypes.byref(ctypes.c_int64())
    bindings._ZN5torch3jit29ToIValueAllowNumbersAsTensorsC1Eb(guard, True)
    try:
        return call(*args, **kwargs)
    finally:
        bindings._ZN5torch3jit29ToIValueAllowNumbersAsTensorsD1Ev(guard)


def kernel_for(operator: Any, key: str, around: Kernel) -> Kernel:
    call = torch.library.get_kernel(operator, key).call_boxed

    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        has_numbers = not NUMBERS.isdisjoint(map(type, args))
        run = functools.partial(allowing_numbers, call, keys) if has_numbers else functools.partial(call, keys)
        with torch._C.DisableTorchFunction():
            return around(run, *args, **kwargs)

    # Between compiled graphs, Dynamo would try to compile any Python function that is called.
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    return kernel


def stand_in_front(key: str, functions: dict[Any, Kernel]) -> None:
    """Each operator's function is given the kernel, and then its arguments."""
    library = torch.library.Library("aten", "IMPL")
    libraries.append(library)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that kernels are overridden
        for operator, around in functions.items():
            library.impl(operator, kernel_for(operator, key, around), key, with_keyset=True, allow_override=True)
