"""Puts Python functions in front of PyTorch's kernels. Unlike a dispatch mode, they serve every thread."""

from __future__ import annotations

import ctypes
import functools
import os
import warnings
from typing import Any, Callable

import torch

from ..values.wrapping import hidden, kernel_of, surround

Kernel = Callable[..., Any]
NUMBERS = {bool, int, float, complex}

library: Any = torch._C._dispatch_library("IMPL", "aten", "")
bindings = ctypes.PyDLL("libtorch_python.so", os.RTLD_NOLOAD | os.RTLD_LAZY)
make_guard = bindings._ZN5torch3jit29ToIValueAllowNumbersAsTensorsC1Eb
end_guard = bindings._ZN5torch3jit29ToIValueAllowNumbersAsTensorsD1Ev


def allowing_numbers(call: Kernel, /, *args: Any, **kwargs: Any) -> Any:
    """Python is handed the 2 of `x * 2` as a number. A tensor in its place would round or promote otherwise.

    So this holds torch::jit::ToIValueAllowNumbersAsTensors, a guard that Python has no name for.
    """
    guard = ctypes.byref(ctypes.c_int64())
    make_guard(guard, True)
    try:
        return call(*args, **kwargs)
    finally:
        end_guard(guard)


def register(operator: Any, kernel: Kernel) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        library.impl(operator.name(), "CPU", kernel, True)


def around_host_kernel(operator: Any, around: Kernel) -> None:
    """`around` is given the kernel, and then the operator's arguments."""
    call = torch.library.get_kernel(operator, "CPU").call_boxed

    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(call, keys)
        if not NUMBERS.isdisjoint(map(type, args)):
            run = functools.partial(allowing_numbers, run)
        with torch._C.DisableTorchFunction():
            return around(run, *args, **kwargs)

    register(operator, hidden(kernel))


def before_device_kernel(operator: Any, observe: Kernel) -> None:
    """`observe` is given the operator's arguments. It has returned before the recorder can see the stack."""

    def before(args: Any, kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            observe(*args[1:])
        return args

    surround(operator, before, kernel_of(operator), lambda result, *_: result)
