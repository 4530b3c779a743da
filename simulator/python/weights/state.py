"""Makes up what a model's checkpoint would hold."""

from __future__ import annotations

import math
import sys
from typing import Any

import torch

from . import hollow

# As bitsandbytes quantizes a weight, and then its scales.
BLOCK, NESTED_BLOCK = 64, 256


def layout_of(tensor: torch.Tensor) -> torch.Tensor:
    """ZeRO 3 has already emptied its parameters."""
    return torch.empty(getattr(tensor, "ds_shape", tensor.shape), dtype=tensor.dtype, device="meta")


def made_up(layout: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: hollow.from_checkpoint(like.shape, like.dtype) for name, like in layout.items()}


def tensors_of(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    state = model.state_dict(keep_vars=True)
    return {name: value for name, value in state.items() if isinstance(value, torch.Tensor)}


def packed_4bit(layer: Any, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    from bitsandbytes.functional import QuantState

    weight, shape = layer.weight, torch.Size((layer.out_features, layer.in_features))
    blocks = math.ceil(shape.numel() / BLOCK)
    scales = {"absmax": hollow.from_checkpoint([blocks], torch.float32)}
    if weight.compress_statistics:
        nested = hollow.from_checkpoint([math.ceil(blocks / NESTED_BLOCK)], torch.float32)
        code = hollow.from_checkpoint([2**8], torch.float32)
        scales = {
            "absmax": hollow.from_checkpoint([blocks], torch.uint8),
            "offset": hollow.from_checkpoint([], torch.float32),
            "state2": QuantState(nested, blocksize=NESTED_BLOCK, code=code, dtype=torch.float32),
        }
    code = hollow.from_checkpoint([2**4], torch.float32)
    state = QuantState(shape=shape, code=code, blocksize=BLOCK, quant_type=weight.quant_type, dtype=dtype, **scales)
    length = math.ceil(shape.numel() / (2 * weight.quant_storage.itemsize))
    packed = {f"weight.{name}": tensor for name, tensor in state.as_dict(packed=True).items()}
    return {"weight": hollow.from_checkpoint([length, 1], weight.quant_storage), **packed}


def packed_8bit(layer: Any) -> dict[str, torch.Tensor]:
    return {
        "weight": hollow.from_checkpoint([layer.out_features, layer.in_features], torch.int8),
        "SCB": hollow.from_checkpoint([layer.out_features], torch.float32),
    }


def packed_weights(model: torch.nn.Module, quantizer: Any, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    """Of a checkpoint that bitsandbytes saved. Other quantizers' layers have the checkpoint's shapes already."""
    layers = sys.modules.get("bitsandbytes.nn")
    if layers is None or quantizer is None or not quantizer.pre_quantized:
        return {}
    state = {}
    for prefix, layer in model.named_modules():
        if isinstance(layer, (layers.Linear4bit, layers.Linear8bitLt)):
            packed = packed_4bit(layer, dtype) if isinstance(layer, layers.Linear4bit) else packed_8bit(layer)
            state.update({f"{prefix}.{name}": tensor for name, tensor in packed.items()})
    return state
