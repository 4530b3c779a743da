"""The operators that are more than computed: those that fill, choose, count, or hand values to the host."""

from __future__ import annotations

import math
from typing import Any

import torch

from .collectives import delivers
from .guesses import guess_for, next_loss, report_guess, spread_indices
from .native import expect_count, foreign_launches
from .operators import (
    SIZE_TYPES,
    Args,
    Computed,
    Kwargs,
    Operator,
    Tensor,
    certainty_of,
    tensors_in,
    to_host,
    write,
)
from .store import HOST, Certainty, is_inexact, is_small, on_host, storage_id, stored, values_of
from .wrapping import hidden

NO_COUNT = -1


def is_integer(tensor: Tensor) -> bool:
    return not is_inexact(tensor) and tensor.dtype != torch.bool


def keep_every_row(mask: Tensor) -> None:
    """A mask that is about to be counted, where guesses have left it empty."""
    values = values_of(mask)
    if values is not None and values.certainty == Certainty.UNDECIDED and not on_host(mask, values).any():
        on_host(mask, values).fill_(1)


class Fill(Computed):
    """It does not read what it writes."""

    def is_hopeless(self, result: Any, args: Args) -> bool:
        return not isinstance(result, Tensor) or not is_small(result)

    def inputs(self, named: Kwargs) -> list[Tensor]:
        return tensors_in([value for name, value in named.items() if name not in self.written])

    def compute(self, outputs: list[Tensor], named: Kwargs, certainty: Certainty) -> bool:
        if not super().compute(outputs, named, certainty):
            return False
        value = named.get("value", None if named.keys() - {"self"} else 0)
        values = values_of(outputs[0])
        if values is not None and not is_inexact(outputs[0]) and not isinstance(value, Tensor) and value == 0:
            values.zeroed_at = foreign_launches()
        return True


class Copy(Fill):
    def after(self, result: Any, args: Args, kwargs: Kwargs) -> Any:
        return result if delivers(args[2], result) else super().after(result, args, kwargs)

    def is_hopeless(self, result: Any, args: Args) -> bool:
        source = args[2]
        is_on_gpu = isinstance(source, Tensor) and source.is_cuda
        if result.is_cuda:
            return result.is_floating_point() and is_on_gpu and storage_id(source) not in stored
        if is_on_gpu:
            self.hand_to_host(source, result)
        return True

    def hand_to_host(self, source: Tensor, destination: Tensor) -> None:
        """A large one is left as zeros, which take no memory. So are bytes, as which storages are saved."""
        values = values_of(source)
        if values is None and source.dtype == torch.uint8:
            return
        if values is not None:
            destination.copy_(on_host(source, values))
        elif is_small(source):
            destination.fill_(guess_for(destination))
        is_size = source.dtype in SIZE_TYPES and is_small(source)
        if is_size and certainty_of([source]) != Certainty.KNOWN:
            report_guess()

    def guess(self, outputs: list[Tensor], named: Kwargs) -> bool:
        """A guess is written into a part of a tensor too, so that the rest keeps its values."""
        (output,) = outputs
        values = values_of(output)
        is_part = values is not None and values.size != output.numel() * output.element_size()
        if not is_part and output.dtype not in SIZE_TYPES:
            return False
        write(output, guess_for(output), Certainty.UNDECIDED)
        return True


class Scatter(Computed):
    """It may fill integers that were never written, as when a permutation is inverted."""

    def inputs(self, named: Kwargs) -> list[Tensor]:
        target = named["self"]
        is_unwritten = self.written == ["self"] and target.dtype in SIZE_TYPES and values_of(target) is None
        return [tensor for tensor in super().inputs(named) if tensor is not target or not is_unwritten]


class Item(Operator):
    def after(self, result: Any, args: Args, kwargs: Kwargs) -> Any:
        with torch._C.DisableTorchFunction():
            values = values_of(args[1])
            if is_integer(args[1]) and (values is None or values.certainty != Certainty.KNOWN):
                report_guess()
            if values is not None:
                return result
            guess = next_loss() if args[1].is_floating_point() else guess_for(args[1])
            write(args[1], guess, Certainty.GUESSED)
            values = values_of(args[1])
            return type(result)(guess) if values is None else on_host(args[1], values).item()


class Random(Computed):
    """A draw is as good as the GPU's. It follows that one's generator, so that recomputing repeats it."""

    def is_hopeless(self, result: Any, args: Args) -> bool:
        return not isinstance(result, Tensor) or not is_small(result)

    def inputs(self, named: Kwargs) -> list[Tensor]:
        return tensors_in([value for name, value in named.items() if name not in self.written])

    def compute(self, outputs: list[Tensor], named: Kwargs, certainty: Certainty) -> bool:
        theirs = named.get("generator") or torch.cuda.default_generators[outputs[0].device.index]
        seed = hash((theirs.initial_seed(), theirs.get_offset())) % 2**32
        return super().compute(
            outputs, {**named, "generator": torch.Generator().manual_seed(seed)}, certainty
        )


class Choice(Computed):
    """Its last result is indices into a dimension of its first argument."""

    def guess(self, outputs: list[Tensor], named: Kwargs) -> bool:
        scores, indices = named["self"], outputs[-1]
        if not indices.numel() or not is_small(indices):
            return False
        dimension = named.get("dim", self.default_dimension())
        choices = scores.numel() if dimension is None or not scores.dim() else scores.shape[dimension]
        is_kept = indices.dim() == scores.dim() > 0
        write(
            indices, spread_indices(indices.shape, dimension if is_kept else None, choices), Certainty.GUESSED
        )
        self.forget(outputs[:-1])
        return True

    def default_dimension(self) -> int | None:
        return next(
            (formal.default_value for formal in self.op._schema.arguments if formal.name == "dim"), -1
        )


class Sample(Choice, Random):
    pass


class Comparison(Computed):
    """One guess beats another, so that a search goes on, and the best checkpoint so far is saved."""

    def guess(self, outputs: list[Tensor], named: Kwargs) -> bool:
        (output,) = outputs
        inputs = self.inputs(named)
        if sum(values_of(tensor) is None for tensor in inputs) == 2:
            write(output, True, Certainty.UNDECIDED)
            return True
        return output.dtype == torch.bool and self.compute(outputs, named, Certainty.UNDECIDED)


class Equality(Computed):
    """`isnan` compares a tensor with itself, and `isinf` with infinity. Only their answers are settled."""

    def guess(self, outputs: list[Tensor], named: Kwargs) -> bool:
        other = named["other"]
        is_check = other is named["self"] or (isinstance(other, float) and not math.isfinite(other))
        certainty = Certainty.GUESSED if is_check else Certainty.UNDECIDED
        return outputs[0].dtype == torch.bool and self.compute(outputs, named, certainty)


class Check(Computed):
    """`any` and `all` mostly look for faults in a large tensor, and find none."""

    def guess(self, outputs: list[Tensor], named: Kwargs) -> bool:
        write(outputs[0], self.op._schema.name == "aten::all", Certainty.GUESSED)
        return True


class Factorization(Computed):
    """Its last result is LAPACK's `info`. A matrix that is not known is taken not to be singular."""

    def give_values(self, outputs: list[Tensor], named: Kwargs) -> bool:
        if certainty_of(self.inputs(named)) == Certainty.KNOWN and super().give_values(outputs, named):
            return True
        self.forget(outputs)
        write(outputs[-1], 0, Certainty.GUESSED)
        return True


class Sum(Computed):
    """Of a mask that is guessed, every row counts."""

    def before(self, args: Args, kwargs: Kwargs) -> Args:
        # The kernel makes a copy in its own type, and writes nothing.
        with torch._C.DisableTorchFunction():
            if args[1].dtype == torch.bool:
                keep_every_row(args[1])
        return args

    def guess(self, outputs: list[Tensor], named: Kwargs) -> bool:
        if not is_integer(outputs[0]):
            return False
        write(outputs[0], named["self"].numel() // max(outputs[0].numel(), 1), Certainty.GUESSED)
        return True


class Count(Computed):
    """The size of its results depends on values. The kernel is told that size, and allocates as it would."""

    def before(self, args: Args, kwargs: Kwargs) -> Args:
        with torch._C.DisableTorchFunction():
            source = args[1]
            if certainty_of([source]) != Certainty.KNOWN:
                report_guess()
                keep_every_row(source)
            expect_count(self.count(source, self.named(args, kwargs)))
        return args

    def count(self, source: Tensor, named: Kwargs) -> int:
        return source.numel() if values_of(source) is None else int(torch.count_nonzero(to_host(source)))

    def after(self, result: Any, args: Args, kwargs: Kwargs) -> Any:
        expect_count(NO_COUNT)
        return super().after(result, args, kwargs)

    def is_hopeless(self, result: Any, args: Args) -> bool:
        return False

    def guess(self, outputs: list[Tensor], named: Kwargs) -> bool:
        return is_small(named["self"]) and self.compute(outputs, named, Certainty.GUESSED)


class Unique(Count):
    """Values that are not known all differ."""

    def count(self, source: Tensor, named: Kwargs) -> int:
        dimension = named.get("dim")
        if values_of(source) is not None:
            source = self.run_on_host(named)[0]
        return source.numel() if dimension is None else source.shape[dimension]

    def after(self, result: Any, args: Args, kwargs: Kwargs) -> Any:
        """Most of its forms count in kernels that cannot be told."""
        with torch._C.DisableTorchFunction():
            named = self.named(args, kwargs)
            count, dimension = self.count(args[1], named), named.get("dim")
            shape = [count] if dimension is None else list(args[1].shape)
            shape[dimension or 0] = count
            result[0].resize_(shape)
            if named.get("return_counts"):
                result[2].resize_(count)
        return super().after(result, args, kwargs)

    def guess(self, outputs: list[Tensor], named: Kwargs) -> bool:
        source = named["self"]
        if not is_small(source):
            return False
        different = torch.arange(source.numel(), device=HOST).view(source.shape).to(source.dtype)
        return self.compute(outputs, {**named, "self": different}, Certainty.GUESSED)


class UniqueRows(Unique):
    """Its kernel would allocate by a count of garbage, so only its results are made."""

    def kernel(self) -> Any:
        return hidden(self.allocate)

    def allocate(self, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        named = self.named(args, kwargs)
        rows = args[1].shape[named["dim"]] if named.get("return_inverse") else 0
        return args[1].new_empty(0), *(args[1].new_empty(size, dtype=torch.long) for size in (rows, 0))
