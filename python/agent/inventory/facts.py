"""What the models' and optimizers' settings say about the memory that training will take."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Mapping, Sequence

import torch

from .modules import Node
from .optimizer_costs import combined
from .optimizers import Optimizer
from .reading import attributes, word
from .sharding import Sharding
from .tensors import NOWHERE, Extent, dtype_name, extents, is_parameter, is_trainable

if TYPE_CHECKING:
    from ..names import FactName

_ACCELERATE_PRECISIONS = {"fp16": "float16", "bf16": "bfloat16", "fp8": "float8"}


def _distinct(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))


def _at_rest(shardings: Sequence[Sharding]) -> Mapping[int, Extent]:
    return {key: extent for sharding in shardings for key, extent in sharding.at_rest.items()}


def optimizer_facts(
    optimizers: Sequence[Optimizer], shardings: Sequence[Sharding], device: int
) -> dict[FactName, str]:
    if not optimizers:
        return {}
    at_rest = _at_rest(shardings)
    unmanaged = [optimizer for optimizer in optimizers if not optimizer.is_managed]
    parameters = {id(each): each for optimizer in unmanaged for each in optimizer.parameters}
    plain = [each for key, each in parameters.items() if key not in at_rest and is_trainable(each)]
    gradients = sum(extent.size for extent in extents(plain) if extent.device == device)
    gradients += sum(sharding.gradient_bytes + sharding.unsynced_bytes for sharding in shardings)
    facts: dict[FactName, str] = {
        "optimizer": ", ".join(_distinct(optimizer.name for optimizer in optimizers)),
        "expected_gradient_bytes": str(gradients),
    }
    need = combined(optimizer.need(at_rest, device) for optimizer in optimizers)
    if need is not None:
        facts["expected_optimizer_bytes"] = str(need.state_bytes)
        facts["expected_step_bytes"] = str(need.step_bytes)
    return facts


def sharding_facts(shardings: Sequence[Sharding]) -> dict[FactName, str]:
    facts: dict[FactName, str] = {
        "sharding": "; ".join(_distinct(sharding.description for sharding in shardings)) or "none"
    }
    counts: dict[FactName, int] = {
        "shard_ranks": max((sharding.ranks or 0 for sharding in shardings), default=0),
        "shard_units": sum(sharding.is_unit for sharding in shardings),
        "unsynced_gradient_bytes": sum(sharding.unsynced_bytes for sharding in shardings),
    }
    facts.update((key, str(count)) for key, count in counts.items() if count)
    return facts


def precision_facts(
    nodes: Sequence[Node], shardings: Sequence[Sharding], accelerators: Sequence[object]
) -> dict[FactName, str]:
    at_rest = _at_rest(shardings)
    parameters = {id(each): each for node in nodes for each in node.parameters}
    # FSDP leaves views in its parameters' places during a pass, in the precision that it computes in.
    plain = [each for key, each in parameters.items() if key not in at_rest and is_parameter(each)]
    totals: dict[torch.dtype, int] = {}
    for extent in (*at_rest.values(), *extents(plain)):
        totals[extent.dtype] = totals.get(extent.dtype, 0) + extent.size
    if not totals:
        return {}
    precision = " and ".join(map(dtype_name, sorted(totals, key=lambda dtype: -totals[dtype]))) + " weights"

    compute = [dtype_name(each.compute_dtype) for each in shardings if each.compute_dtype is not None]
    for accelerator in accelerators:
        setting = word(attributes(attributes(accelerator).get("state")).get("_mixed_precision"))
        if setting in _ACCELERATE_PRECISIONS:
            compute.append(_ACCELERATE_PRECISIONS[setting])
    if compute and precision != f"{compute[0]} weights":
        precision += f", {compute[0]} compute"
    return {"precision": precision}


def checkpointing_facts(nodes: Sequence[Node]) -> dict[FactName, str]:
    """`nodes` has parents before their children."""
    count = in_eval = 0
    covered: set[int] = set()
    for node in reversed(nodes):
        has_flag = node.fields.get("gradient_checkpointing") is True
        # Transformers flags a stack of layers as well as each layer.
        if any(id(child) in covered for _, child in node.children):
            covered.add(node.id)
        elif has_flag or node.fields.get("grad_checkpointing") is True or "CheckpointWrapper" in node.classes:
            covered.add(node.id)
            count += 1
            # The other two kinds checkpoint in eval mode too.
            in_eval += has_flag and node.fields.get("training") is False
    return {"checkpointing_modules": str(count), "checkpointing_modules_in_eval": str(in_eval)}


def placement_facts(nodes: Sequence[Node], shardings: Sequence[Sharding], device: int) -> dict[FactName, str]:
    """A sharded model is left out, since it was never meant to be on one device."""
    sharded = {sharding.node.root for sharding in shardings}
    trees: dict[int, dict[int, object]] = {}
    for node in nodes:
        if node.root not in sharded:
            held = node.parameters + node.buffers
            trees.setdefault(node.root, {}).update((id(tensor), tensor) for tensor in held)
    unmoved = 0
    facts: dict[FactName, str] = {}
    # Models of one class whose tensors have the same sizes, with the bytes that each has when it is whole.
    seen: set[tuple[str, tuple[int, ...]]] = set()
    names = {node.id: node.name for node in nodes}
    largest_copy = 0
    for root, tensors in trees.items():
        parts = extents(tensors)
        if any(part.device == device for part in parts):
            unmoved += sum(part.size for part in parts if part.device not in (device, NOWHERE))
            likeness, size = (
                (names[root], tuple(part.elements for part in parts)),
                sum(part.size for part in parts),
            )
            if likeness in seen and size > largest_copy:
                largest_copy = size
                facts = {"copied_model": names[root], "copied_model_bytes": str(size)}
            seen.add(likeness)
    return {**facts, "unmoved_bytes": str(unmoved)} if unmoved else facts
