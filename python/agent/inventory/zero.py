"""DeepSpeed's engine, whose optimizer steps on flat master copies of the parameters."""

from __future__ import annotations

import torch

from .labels import GRADIENTS, OPTIMIZER, PARAMETERS, LabelSet, Owner
from .modules import Forest, Node
from .optimizer_costs import Need, combined, need_of
from .optimizers import Optimizer, unwrap
from .reading import attributes, field, integer, members
from .sharding import Sharding, over_ranks
from .tensors import extents, first_dtype, gradient_of, plain_tensors, size_on

# The attributes of the optimizers for ZeRO 1 and 2, ZeRO 3, bfloat16 and float16.
_WEIGHTS = ("bit16_groups_flat", "fp16_partitioned_groups_flat", "bf16_groups_flat", "fp16_groups_flat")
_MASTERS = (
    "single_partition_of_fp32_groups",
    "fp32_partitioned_groups_flat",
    "fp32_groups_flat_partition",
    "fp32_groups_flat",
    "fp32_groups",
)
_LASTING_GRADIENTS = ("grad_partitions_flat_buffer", "fp32_groups_gradients_flat")
_PASSING_GRADIENTS = (
    "averaged_gradients",
    "all_grad_tensors",
    "grads_in_partition",
    "temp_grad_buffer_for_gpu_offload",
    "ipg_buffer",
    "_DeepSpeedZeroOptimizer_Stage3__ipg_bucket_flat_buffer",
    "ipg_bucket_flat_buffer",
)


def is_engine(node: Node) -> bool:
    return "DeepSpeedEngine" in node.classes


def read_engine(
    node: Node, forest: Forest, optimizers: dict[int, Optimizer], label_set: LabelSet, device: int
) -> Sharding:
    config = attributes(node.fields.get("_config"))
    wrapper = attributes(node.fields.get("optimizer"))
    stage = integer(config.get("zero_optimization_stage"))
    sharding = _describe(node, stage, wrapper)
    sharding.compute_dtype = _compute_dtype(config)

    masters = plain_tensors([wrapper.get(name) for name in _MASTERS])
    layers = unwrap(node.fields.get("basic_optimizer"))
    optimizer = optimizers.get(id(layers[-1])) if layers else None
    if optimizer is None or not masters:
        return sharding
    owner = Owner(node.name, True, any(each.in_use for each in forest.nodes if each.root == node.root))
    _label(owner, wrapper, masters, label_set)
    optimizer.is_managed = True
    optimizer.in_use = owner.in_use
    passing = _passing_gradient_bytes(stage, wrapper, masters, device)
    sharding.gradient_bytes = passing + size_on(device, _lasting_gradients(stage, wrapper))
    # ZeRO steps on one master at a time, and frees the passing gradients first.
    calls = [[master] for master in masters] if stage else [masters]
    need = combined(_need(optimizer, call, device) for call in calls)
    if need is not None and stage:
        need = need._replace(step_bytes=max(0, need.step_bytes - passing))
    optimizer.managed_need = need
    return sharding


def _describe(node: Node, stage: int, wrapper: dict[str, object]) -> Sharding:
    ranks = integer(node.fields.get("seq_dp_world_size")) or integer(node.fields.get("dp_world_size"))
    if stage == 0:
        return Sharding(node, f"DeepSpeed{over_ranks(ranks)} (not sharded)")
    offloaded = []
    if wrapper.get("cpu_offload") is True or wrapper.get("offload_optimizer") is True:
        offloaded.append("optimizer")
    if wrapper.get("offload_param") is True or wrapper.get("offload_device") is not None:
        offloaded.append("parameters")
    description = f"ZeRO stage {stage}{over_ranks(ranks)}"
    if offloaded:
        return Sharding(node, f"{description}, {' and '.join(offloaded)} offloaded")
    sharding = Sharding(node, description)
    sharding.ranks = ranks or None
    return sharding


def _compute_dtype(config: dict[str, object]) -> torch.dtype | None:
    for dtype, section, flag in (
        (torch.bfloat16, "bfloat16_config", "bfloat16_enabled"),
        (torch.float16, "float16_config", "fp16_enabled"),
    ):
        if field(config.get(section), "enabled") is True or config.get(flag) is True:
            return dtype
    is_autocast = config.get("torch_autocast_enabled") is True
    return first_dtype(config.get("torch_autocast_dtype")) if is_autocast else None


def _label(owner: Owner, wrapper: dict[str, object], masters: list[object], label_set: LabelSet) -> None:
    label_set.add(PARAMETERS, owner, *(wrapper.get(name) for name in _WEIGHTS))
    label_set.add(OPTIMIZER, owner, masters)
    label_set.owners.update((id(master), owner) for master in masters)
    label_set.add(GRADIENTS, owner, *map(gradient_of, masters), *_buckets(wrapper))
    label_set.add(GRADIENTS, owner, *(wrapper.get(name) for name in _LASTING_GRADIENTS + _PASSING_GRADIENTS))


def _buckets(wrapper: dict[str, object]) -> list[object]:
    return [field(bucket, "buffer") for bucket in members(wrapper.get("ipg_buckets"))]


def _need(optimizer: Optimizer, masters: list[object], device: int) -> Need | None:
    """The masters count as state, and a step begins by copying the gradients to their precision."""
    sizes = [extent.size for extent in extents(masters) if extent.device == device]
    need = need_of(optimizer.algorithm, optimizer.groups[0], sizes, True) if sizes else Need(0, 0)
    return need and Need(need.state_bytes + sum(sizes), need.step_bytes + sum(sizes))


def _lasting_gradients(stage: int, wrapper: dict[str, object]) -> list[object]:
    return [wrapper.get(name) for name in _LASTING_GRADIENTS] + (_buckets(wrapper) if stage == 3 else [])


def _passing_gradient_bytes(
    stage: int, wrapper: dict[str, object], masters: list[object], device: int
) -> int:
    """Those in the weights' precision, which each backward pass makes anew."""
    if stage == 3 or wrapper.get("fp32_groups_gradients_flat") is not None:
        return 0
    weights = extents([wrapper.get(name) for name in _WEIGHTS]) or extents(wrapper.get("fp16_groups"))
    if stage == 2:
        weights = [part._replace(dtype=whole.dtype) for part, whole in zip(extents(masters), weights)]
    return sum(extent.size for extent in weights if extent.device == device)
