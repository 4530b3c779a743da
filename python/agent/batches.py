"""Remembers the shapes that models were called with, to set a failing batch beside the usual one."""

from __future__ import annotations

import math
from collections import deque
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Callable, Iterable

import torch

from .inventory.reading import field, integer
from .kv_cache import KvCache

if TYPE_CHECKING:
    from .names import FactName

# trace::input_in
ELEMENTS_SHIFT, BATCH_SIZE_SHIFT, HAS_TOKENS = 3, 41, 1 << 62
MOST_ELEMENTS, LARGEST_BATCH = (1 << 38) - 1, (1 << 21) - 1

REMEMBERED = 64
MOST_ITEMS = 16

# Bound now, because a job may replace them.
_Tensor = torch.Tensor
_is_grad_enabled = torch._C.is_grad_enabled
_is_autocast_enabled = torch._C.is_autocast_enabled
_tracing_state = torch._C._get_tracing_state
_DisableTorchFunction = torch._C.DisableTorchFunction
_autocast_dtype: Callable[[], torch.dtype] = (
    partial(torch._C.get_autocast_dtype, "cuda")
    if hasattr(torch._C, "get_autocast_dtype")
    else torch._C.get_autocast_gpu_dtype
)


def tensors_in(values: Iterable[Any], depth: int = 2) -> list[torch.Tensor]:
    """Plain tensors in plain containers only: any other type could run the job's code."""
    found = []
    for value in values:
        kind = type(value)
        if kind is _Tensor:
            found.append(value)
        elif depth and (kind is tuple or kind is list):
            found += tensors_in(value[:MOST_ITEMS], depth - 1)
        elif depth and issubclass(kind, dict):
            found += tensors_in(_first_values(value), depth - 1)
    return found


def _first_values(mapping: dict[Any, object]) -> list[object]:
    try:
        return list(islice(dict.values(mapping), MOST_ITEMS))
    except RuntimeError:  # Another thread has resized it.
        return []


class Batches:
    def __init__(self) -> None:
        self.calls: deque[tuple[int, tuple[int, ...]]] = deque(maxlen=REMEMBERED)
        self.autocast = ""
        self.builds_graph = False
        self.kv_cache = KvCache()
        self.sequences_per_prompt = 1

    def note(self, module: object, args: tuple[object, ...], kwargs: dict[str, object]) -> int:
        """Returns the bits that describe the first tensor, or 0."""
        self.builds_graph = _is_grad_enabled()
        if kwargs and not self.builds_graph and kwargs.get("past_key_values") is not None:
            self.kv_cache.note(kwargs["past_key_values"])
        tensors: Any = args if args and type(args[0]) is _Tensor else tensors_in((*args, *kwargs.values()))
        # Reading a shape under torch.jit.trace would add to the graph.
        if not tensors or _tracing_state():
            return 0
        with _DisableTorchFunction():
            shape = None if tensors[0].is_nested else (*tensors[0].shape,)
            is_integer = not tensors[0].is_floating_point()
        # Comparing symbolic sizes would add guards.
        seen = 0
        if shape is not None and {*map(type, shape)} <= {int}:
            seen = min(math.prod(shape), MOST_ELEMENTS) << ELEMENTS_SHIFT
            if len(shape) > 1 and shape[0] <= LARGEST_BATCH:
                seen |= shape[0] << BATCH_SIZE_SHIFT | HAS_TOKENS * (is_integer and len(shape) == 2)
            self.calls.append((id(module), shape))
        if not self.autocast and _is_autocast_enabled():
            self.autocast = str(_autocast_dtype()).rpartition(".")[2]
        return seen

    def note_generation(self, settings: object) -> None:
        counts = (integer(field(settings, name)) for name in ("num_beams", "num_return_sequences"))
        self.sequences_per_prompt = max(1, *counts)
        self.kv_cache.most_tokens = integer(field(settings, "max_length"))

    def facts(self) -> dict[FactName, str]:
        facts: dict[FactName, str] = {
            "autocast": self.autocast,
            "builds_graph": "yes" if self.builds_graph else "",
        }
        if self.sequences_per_prompt > 1:
            facts["sequences_per_prompt"] = str(self.sequences_per_prompt)
        calls = list(self.calls)
        if calls:
            module, shape = calls.pop()
            earlier = sorted((other for caller, other in calls if caller == module), key=math.prod)
            facts["batch_shape"] = "x".join(map(str, shape))
            facts["usual_batch_shape"] = "x".join(map(str, earlier[len(earlier) // 2])) if earlier else ""
        return facts
