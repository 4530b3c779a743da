"""Finds the keys and values that a model is given back as it generates, and predicts how large they get."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, NamedTuple, Sequence

from .inventory.reading import can_refer_weakly, field, integer, lineage, members
from .inventory.tensors import cuda_address, device_of, dtype_of, is_tensor, shape_of

if TYPE_CHECKING:
    from .names import FactName


class Layer(NamedTuple):
    tensors: list[object]  # none before its first token; each is sequences by heads by tokens by features
    window: int = 0  # the most tokens that it keeps, if it has such a limit


def _filled(*values: object) -> list[object]:
    return [value for value in values if is_tensor(value) and len(shape_of(value)) == 4]


def _layers_of_cache(cache: object) -> list[Layer]:
    """Transformers' `Cache`, which had two lists before it had layers."""
    inner = field(cache, "self_attention_cache")
    cache = cache if inner is None else inner
    pairs = zip(members(field(cache, "key_cache")), members(field(cache, "value_cache")))
    return [Layer(_filled(*pair)) for pair in pairs] or [
        Layer(_filled(field(layer, "keys"), field(layer, "values")), integer(field(layer, "sliding_window")))
        for layer in members(field(cache, "layers"))
    ]


def _layers_of_pairs(value: object) -> list[Layer]:
    """A pair for each layer, as hand-written models keep them."""
    layers = []
    for entry in members(value):
        pair = _filled(*members(entry)[:3])
        if len(pair) != 2 or shape_of(pair[0]) != shape_of(pair[1]):
            return []
        layers.append(Layer(pair))
    return layers if len(layers) > 1 else []


class KvCache:
    def __init__(self) -> None:
        self.cache: weakref.ref[object] | None = None
        self.most_tokens = self.bytes_per_token = 0

    def note(self, value: object) -> None:
        if (
            (self.cache is None or self.cache() is not value)
            and "Cache" in lineage(value)
            and can_refer_weakly(value)
        ):
            self.cache = weakref.ref(value)

    def read(self, inputs: Sequence[object], device: int) -> tuple[list[object], dict[FactName, str]]:
        """Its tensors on any GPU, and facts about those on this one."""
        layers = _layers_of_cache(self.cache and self.cache())
        most_tokens = self.most_tokens if layers else 0
        layers = layers or next(filter(None, map(_layers_of_pairs, inputs)), [])
        tensors = [tensor for layer in layers for tensor in layer.tensors if cuda_address(tensor)]
        per_token = full = 0
        like: list[object] = []  # A layer that is still empty will be like the one before it.
        for layer in layers:
            like = layer.tensors or like
            for tensor in (tensor for tensor in like if device_of(tensor) == device):
                sequences, heads, tokens, features = shape_of(tensor)
                size = heads * features * dtype_of(tensor).itemsize
                per_token += size
                full += size * sequences * max(tokens, min(most_tokens, layer.window or most_tokens))
        self.bytes_per_token = per_token or self.bytes_per_token
        facts: dict[FactName, int] = {
            "kv_bytes_per_token": self.bytes_per_token,
            "kv_full_bytes": full if most_tokens else 0,
        }
        return tensors, {name: str(value) for name, value in facts.items() if value}
