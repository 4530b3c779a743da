"""FullyShardedDataParallel, which keeps each unit's parameters in one flat tensor."""

from __future__ import annotations

from .labels import GRADIENTS, PARAMETERS, LabelSet, owner_at
from .modules import Node
from .reading import attributes, field, integer, members, word
from .sharding import Sharding, over_ranks
from .tensors import (
    HOST,
    Extent,
    device_index,
    dtype_of,
    element_count,
    extents,
    first_dtype,
    gradient_of,
    is_tensor,
    is_trainable,
)

_COPIES = ("_local_shard", "_mp_shard", "_full_param_padded", "_full_prec_full_param_padded")


def read_fsdp1(node: Node, label_set: LabelSet, device: int) -> Sharding:
    strategy = word(node.fields.get("sharding_strategy"))
    ranks = integer(node.fields.get("world_size"))
    is_offloaded = field(node.fields.get("cpu_offload"), "offload_params") is True
    description = f"FSDP {strategy}".strip() + over_ranks(ranks)
    sharding = Sharding(node, description + (", parameters offloaded" if is_offloaded else ""))
    # Over one rank FSDP switches to NO_SHARD, whatever was asked for.
    if ranks and not is_offloaded and (strategy != "NO_SHARD" or ranks == 1):
        sharding.ranks = ranks
    sharding.compute_dtype = first_dtype(field(node.fields.get("mixed_precision"), "param_dtype"))

    handle = attributes(node.fields.get("_handle"))
    flat = handle.get("flat_param")
    if not is_tensor(flat):
        return sharding
    sharding.is_unit = True
    _label(node, flat, label_set)

    fields = attributes(flat)
    home = device_index(handle.get("device"))
    dtype = first_dtype(handle.get("_orig_param_dtype")) or dtype_of(flat)
    shard = Extent(element_count(fields.get("_sharded_size")), dtype, HOST if is_offloaded else home)
    originals = members(fields.get("_params"))
    sharding.at_rest[id(flat)] = shard
    for original, part in zip(originals, members(fields.get("_shard_param_infos"))):
        _, _, elements, *_ = members(part)
        sharding.at_rest[id(original)] = shard._replace(elements=integer(elements))

    if home == device and is_trainable(flat):
        sharding.gradient_bytes = 0 if is_offloaded else shard.size
        if strategy != "NO_SHARD" and _keeps_whole_gradient(node, handle, shard):
            whole = Extent(shard.elements * ranks, sharding.compute_dtype or dtype, home)
            sharding.unsynced_bytes = max(0, whole.size - sharding.gradient_bytes)
    return sharding


def _label(node: Node, flat: object, label_set: LabelSet) -> None:
    owner = owner_at(node, flat)
    fields = attributes(flat)
    label_set.add_parameter(owner, flat)
    label_set.add(PARAMETERS, owner, *(fields.get(name) for name in _COPIES))
    label_set.add(GRADIENTS, owner, fields.get("_saved_grad_shard"))
    # With use_orig_params the optimizer has these, while a forward pass hides them from their modules.
    for original in members(fields.get("_params")):
        label_set.add_parameter(owner_at(node, original), original)


def _keeps_whole_gradient(node: Node, handle: dict[str, object], shard: Extent) -> bool:
    if node.fields.get("_sync_gradients") is False:
        return True
    # Those of earlier batches stay until the synced backward pass reaches the unit.
    held = extents(gradient_of(handle.get("flat_param")))
    in_backward = word(handle.get("_training_state")).startswith("BACKWARD")
    return not in_backward and any(gradient.elements > shard.elements for gradient in held)
