"""The values of what ranks send each other, which the stand-in for NCCL moves."""

from __future__ import annotations

import ctypes
import os
import threading
from typing import Any

import torch

from .guesses import guess_for
from .operators import Args, Kwargs, Operator, Tensor, certainty_of, prepare_output, tensors_in, write
from .store import Certainty, add_values, is_inexact, values_of

MOST_MOVED_BYTES = 4 << 20  # by the stand-in
IS_ALONE = bool(os.environ.get("GPUMEMTRACE_SIM_RANK"))


class Expected(threading.local):
    """The addresses of the running collective's outputs."""

    def __init__(self) -> None:
        self.addresses: set[int] = set()


expected = Expected()


def delivers(source: Any, destination: Tensor) -> bool:
    """Whether this copy hands out what NCCL gathered in a buffer of PyTorch's, which has no values itself."""
    if not expected.addresses or destination.data_ptr() not in expected.addresses:
        return False
    expected.addresses.discard(destination.data_ptr())
    if source.nbytes != destination.nbytes or not (source.is_contiguous() and destination.is_contiguous()):
        return False
    ctypes.memmove(destination.data_ptr(), source.data_ptr(), source.nbytes)
    return True


class Collective(Operator):
    """Integers that have no values are being received, if there is a rank to send them."""

    def before(self, args: Args, kwargs: Kwargs) -> Args:
        with torch._C.DisableTorchFunction():
            named = self.named(args, kwargs)
            sent = tensors_in([value for name, value in named.items() if not name.startswith("output")])
            outputs = tensors_in([value for name, value in named.items() if name.startswith("output")])
            for tensor in sent:
                if values_of(tensor) is None:
                    write(tensor, guess_for(tensor), Certainty(is_inexact(tensor) or IS_ALONE))
            certainty = None if IS_ALONE and not sent else certainty_of(sent)
            if certainty is None or sum(tensor.nbytes for tensor in outputs) > MOST_MOVED_BYTES:
                self.forget(outputs)
            else:
                expected.addresses = {one.data_ptr() for one in outputs if prepare_output(one, certainty)}
        return args

    def after(self, result: Any, args: Args, kwargs: Kwargs) -> Any:
        expected.addresses = set()
        return result


class Resize(Operator):
    """A storage that grows keeps its values, as when pickled objects are padded to the longest."""

    earlier = threading.local()

    def before(self, args: Args, kwargs: Kwargs) -> Args:
        with torch._C.DisableTorchFunction():
            values = values_of(args[1])
        self.earlier.values = None
        if values is not None and values.size:
            self.earlier.values = ctypes.string_at(values.address, values.size), values.certainty
        return args

    def after(self, result: Any, args: Args, kwargs: Kwargs) -> Any:
        with torch._C.DisableTorchFunction():
            earlier = self.earlier.values
            values = add_values(result) if earlier and values_of(result) is None else None
            if values is not None:
                ctypes.memmove(values.address, earlier[0].ljust(values.size, b"\0"), values.size)
                values.certainty = earlier[1]
        return result
