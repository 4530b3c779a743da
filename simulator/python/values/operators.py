"""Follows one of PyTorch's operators: what has values in is computed on the host, and the rest has none."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Dict, Tuple

import torch

from .guesses import guess_for, stand_in
from .store import (
    HOST,
    Certainty,
    Values,
    add_values,
    discard,
    is_inexact,
    is_small,
    on_host,
    storage_id,
    stored,
    values_of,
    whole_on_host,
)
from .wrapping import kernel_of

Tensor = torch.Tensor
Args = Tuple[Any, ...]
Kwargs = Dict[str, Any]
SIZE_TYPES = torch.int32, torch.int64
NUMBERS = frozenset({bool, int, float, complex})


def tensors_in(value: Any) -> list[Tensor]:
    """Those on the GPU."""
    if isinstance(value, Tensor):
        return [value] if value.is_cuda else []
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def to_host(value: Any) -> Any:
    if isinstance(value, Tensor) and value.is_cuda:
        values = values_of(value)
        return stand_in(value) if values is None else on_host(value, values)
    if isinstance(value, (list, tuple)):
        return [to_host(item) for item in value]
    return HOST if isinstance(value, torch.device) else value


def certainty_of(tensors: list[Tensor]) -> Certainty | None:
    """Nothing unless all have values."""
    certainty = Certainty.KNOWN
    for tensor in tensors:
        values = values_of(tensor)
        if values is None and tensor.numel():
            return None
        certainty = max(certainty, values.certainty if values else certainty)
    return certainty


def prepare_output(tensor: Tensor, certainty: Certainty) -> Values | None:
    """Gives values to a tensor that is about to be written. The rest of its storage keeps what it has."""
    values = values_of(tensor)
    if values is None:
        values = add_values(tensor)
        if values is None:
            return None
        if values.size != tensor.numel() * tensor.element_size():
            # Floats may be a kernel's results, but integers without values were never written.
            whole_on_host(tensor, values).fill_(guess_for(tensor) if is_inexact(tensor) else 0)
            values.certainty = Certainty.GUESSED if is_inexact(tensor) else Certainty.KNOWN
    is_whole = values.size == tensor.numel() * tensor.element_size()
    values.certainty, values.zeroed_at = certainty if is_whole else max(certainty, values.certainty), None
    return values


def write(tensor: Tensor, source: Tensor | float, certainty: Certainty) -> None:
    values = prepare_output(tensor, certainty)
    if values is not None:
        alias = on_host(tensor, values)
        alias.copy_(source) if isinstance(source, Tensor) else alias.fill_(source)


@functools.lru_cache(maxsize=None)
def scalar_of(dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):
        return torch.ones((), dtype=dtype, device=HOST)


class Operator:
    """One whose results never have values, as with all that a model's layers compute."""

    def __init__(self, op: Any) -> None:
        self.op = op
        formals = op._schema.arguments
        self.names = [formal.name for formal in formals]
        self.operands = [index for index, formal in enumerate(formals) if formal.type.kind() == "TensorType"]
        self.written = [formal.name for formal in formals if formal.is_write]

    def kernel(self) -> Any:
        return kernel_of(self.op)

    def before(self, args: Args, kwargs: Kwargs) -> Args:
        """Returns the kernel's arguments, of which the first is the set of dispatch keys."""
        for index in self.operands:
            if index + 1 < len(args) and type(args[index + 1]) in NUMBERS:
                return self.with_tensors_for_numbers(args)
        return args

    def with_tensors_for_numbers(self, args: Args) -> Args:
        """Python is handed the 2 of `x * 2` as a number. To the kernel only its type matters."""
        with torch._C.DisableTorchFunction():
            like = next((arg for arg in args if isinstance(arg, Tensor)), 1)
            return tuple(
                scalar_of(torch.result_type(like, arg))
                if index - 1 in self.operands and type(arg) in NUMBERS
                else arg
                for index, arg in enumerate(args)
            )

    def after(self, result: Any, args: Args, kwargs: Kwargs) -> Any:
        """The kernel may have begun with zeros, which would pass for its results."""
        if self.written:
            named = self.named(args, kwargs)
            self.forget([named.get(name) for name in self.written])
        elif isinstance(result, Tensor):
            with contextlib.suppress(NotImplementedError):  # It is sparse.
                discard(storage_id(result))
        else:
            self.forget(result)
        return result

    def named(self, args: Args, kwargs: Kwargs) -> Kwargs:
        return dict(zip(self.names, args[1:]), **kwargs)

    def forget(self, value: Any) -> None:
        for item in value if isinstance(value, (list, tuple)) else ():
            if isinstance(item, Tensor):
                with contextlib.suppress(NotImplementedError):
                    discard(storage_id(item))
            else:
                self.forget(item)


class Computed(Operator):
    """One that is cheap on small tensors."""

    def after(self, result: Any, args: Args, kwargs: Kwargs) -> Any:
        with torch._C.DisableTorchFunction():
            if self.is_hopeless(result, args):
                return Operator.after(self, result, args, kwargs)
            named = self.named(args, kwargs)
            outputs = tensors_in([named.get(name) for name in self.written] if self.written else result)
            # A kernel that is captured does not run, and its replays are not seen.
            if not torch._C._cuda_isCurrentStreamCapturing():
                # The host lacks some operators and types, and a guessed index can be out of range.
                with contextlib.suppress(RuntimeError, IndexError, TypeError, ValueError):
                    if self.give_values(outputs, named):
                        return result
            return Operator.after(self, result, args, kwargs)

    def is_hopeless(self, result: Any, args: Args) -> bool:
        """Most calls end here: floats, from a tensor that has no values."""
        first = args[1]
        return (
            isinstance(result, Tensor)
            and result.dtype.is_floating_point
            and isinstance(first, Tensor)
            and first.is_cuda
            and storage_id(first) not in stored
        )

    def inputs(self, named: Kwargs) -> list[Tensor]:
        return tensors_in(
            [value for name, value in named.items() if name == "self" or name not in self.written]
        )

    def give_values(self, outputs: list[Tensor], named: Kwargs) -> bool:
        if not any(is_small(output) for output in outputs):
            return False
        certainty = certainty_of(self.inputs(named))
        if certainty is None:
            return self.guess(outputs, named)
        return self.compute(outputs, named, certainty)

    def guess(self, outputs: list[Tensor], named: Kwargs) -> bool:
        """Only a truth is worked out from stand-ins, so that `isnan` and `isfinite` agree."""
        if len(outputs) != 1:
            return False
        if outputs[0].dtype in SIZE_TYPES:
            write(outputs[0], guess_for(outputs[0]), Certainty.UNDECIDED)
            return True
        if outputs[0].dtype != torch.bool:
            return False
        return all(tensor.numel() <= outputs[0].numel() for tensor in self.inputs(named)) and self.compute(
            outputs, named, Certainty.GUESSED
        )

    def run_on_host(self, named: Kwargs) -> Any:
        given = {name: to_host(value) for name, value in named.items()}
        like = next((value for value in given.values() if isinstance(value, Tensor)), 1)
        for name in (self.names[index] for index in self.operands):
            if type(given.get(name)) in NUMBERS:
                given[name] = torch.tensor(
                    given[name], dtype=torch.result_type(like, given[name]), device=HOST
                )
        return self.op(**given)

    def compute(self, outputs: list[Tensor], named: Kwargs, certainty: Certainty) -> bool:
        if self.written and not all(prepare_output(output, certainty) for output in outputs):
            return False
        results = self.run_on_host(named)
        if not self.written:
            for output, computed in zip(
                outputs, results if isinstance(results, (list, tuple)) else [results]
            ):
                # Results for the backward pass differ between devices.
                if output.shape == computed.shape:
                    write(output, computed, certainty)
                else:
                    discard(storage_id(output))
        return True
