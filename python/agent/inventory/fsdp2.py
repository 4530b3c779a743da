"""fully_shard, which keeps each parameter as a DTensor and gathers a group of them at a time."""

from __future__ import annotations

from .labels import GRADIENTS, PARAMETERS, LabelSet, Owner, owner_at
from .modules import Forest, Node
from .reading import attributes, field, integer, lineage, members, word
from .sharding import Sharding, over_ranks
from .tensors import (
    Extent,
    device_index,
    dtype_of,
    element_count,
    extents,
    first_dtype,
    gradient_of,
    is_trainable,
    size_on,
)

_COPIES = ("all_gather_outputs", "_unsharded_inner_tensors", "_sharded_post_forward_param_data")


def read_fsdp2(node: Node, forest: Forest, label_set: LabelSet, device: int) -> list[Sharding]:
    found = []
    for key, states in list(node.fields.items()):
        if key.startswith("__composable_api_state_key"):
            for state in map(attributes, members(states)):
                # Modules that were sharded as a list share one state.
                if [id(first) for first in members(state.get("_modules"))[:1]] != [node.id]:
                    continue
                groups = members(state.get("_fsdp_param_groups")) or [state.get("_fsdp_param_group")]
                for group in map(attributes, groups):
                    if group:
                        _label(node, group, forest, label_set)
                        found.append(_describe(node, group, device))
    return found


def _label(node: Node, group: dict[str, object], forest: Forest, label_set: LabelSet) -> None:
    parameters = [attributes(parameter) for parameter in members(group.get("fsdp_params"))]
    for parameter in parameters:
        shard = parameter.get("sharded_param")
        owner = owner_at(forest.by_id.get(id(field(parameter.get("_module_info"), "module")), node), shard)
        for tensor in (shard, parameter.get("_unsharded_param")):
            if tensor is not None:
                label_set.add_parameter(owner, tensor)
        label_set.add(PARAMETERS, owner, *(parameter.get(name) for name in _COPIES))
        label_set.add(GRADIENTS, owner, parameter.get("unsharded_accumulated_grad"))

    trainable = any(is_trainable(parameter.get("sharded_param")) for parameter in parameters)
    unit = Owner(node.name, trainable, node.in_use)
    shared = attributes(group.get("comm_ctx"))
    # In each of these records the first member is the buffer; the rest are events and sizes.
    gathers = [group.get("_all_gather_result"), *members(shared.get("all_gather_state"))[:1]]
    reductions = [shared.get("reduce_scatter_state"), group.get("_all_reduce_state")]
    label_set.add(PARAMETERS, unit, *(members(gather)[:1] for gather in gathers))
    label_set.add(GRADIENTS, unit, *(members(reduction)[:1] for reduction in reductions))
    label_set.add(GRADIENTS, unit, group.get("_partial_reduce_output"))


def _describe(node: Node, group: dict[str, object], device: int) -> Sharding:
    ranks = integer(field(group.get("mesh_info"), "shard_mesh_size"))
    is_offloaded = "CPUOffloadPolicy" in lineage(group.get("offload_policy"))
    sharding = Sharding(node, f"FSDP2{over_ranks(ranks)}{', parameters offloaded' if is_offloaded else ''}")
    sharding.ranks = ranks if ranks and not is_offloaded else None
    sharding.is_unit = True
    sharding.compute_dtype = first_dtype(field(group.get("mp_policy"), "param_dtype"))

    reduce_dtype = field(group.get("mp_policy"), "reduce_dtype")
    is_here = device_index(group.get("device")) == device
    in_backward = word(group.get("_training_state")).endswith("BACKWARD")
    for parameter in map(attributes, members(group.get("fsdp_params"))):
        shard, gathered = parameter.get("sharded_param"), parameter.get("_unsharded_param")
        if gathered is not None:
            sharding.at_rest.update((id(gathered), extent) for extent in extents(shard))
        # Those of earlier batches stay until the synced backward pass reaches the group.
        held = parameter.get("unsharded_accumulated_grad") is not None or gradient_of(gathered) is not None
        keeps_whole = group.get("reduce_grads") is False or (held and not in_backward)
        if is_here and keeps_whole and is_trainable(shard):
            dtype = first_dtype(reduce_dtype, sharding.compute_dtype) or dtype_of(shard)
            whole = Extent(element_count(parameter.get("_orig_size")), dtype, device)
            sharding.unsynced_bytes += max(0, whole.size - size_on(device, shard))
    return sharding
