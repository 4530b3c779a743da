"""Says which CUDA storages are parameters, gradients, optimizer state and buffers, and what is to come.

An inventory may be taken in the middle of an out-of-memory error. So it runs none of the job's code, makes no
CUDA call, and keeps no reference. The caller must have entered `torch._C.DisableTorchFunction()`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Sequence

from .facts import checkpointing_facts, optimizer_facts, placement_facts, precision_facts, sharding_facts
from .fsdp1 import read_fsdp1
from .fsdp2 import read_fsdp2
from .labels import Label, LabelSet
from .layers import Module, describe_modules, layout_facts, vocabulary_facts
from .modules import Forest
from .optimizers import Optimizer, find_optimizers
from .reading import field, lineage, members
from .sharding import Sharding, read_ddp
from .zero import is_engine, read_engine

if TYPE_CHECKING:
    from ..names import FactName

__all__ = ["Inventory", "Label", "take_inventory"]


class Inventory(NamedTuple):
    labels: list[Label]  # on all devices
    modules: list[Module]
    facts: dict[FactName, str]  # Byte figures are for the one device. What is not known is left out.


def take_inventory(used: Sequence[object], others: Sequence[object], device: int) -> Inventory:
    """`used` are the modules that the job has called; `others` are modules, optimizers or anything else."""
    accelerators = [other for other in others if "Accelerator" in lineage(other)]
    prepared = [members(field(each, name)) for each in accelerators for name in ("_models", "_optimizers")]
    others = [*others, *(each for group in prepared for each in group)]
    forest = Forest(used, others)
    engines = [node for node in forest.nodes if is_engine(node)]
    optimizers = find_optimizers([*others, *(node.fields.get("basic_optimizer") for node in engines)])

    label_set = LabelSet()
    shardings = _read_models(forest, optimizers, label_set, device)
    for optimizer in optimizers.values():
        optimizer.label(label_set)

    facts = placement_facts(forest.nodes, shardings, device)
    at_work = forest.at_work()
    roots = {node.root for node in at_work}
    shardings = [sharding for sharding in shardings if sharding.node.root in roots]
    stepping = [each for each in optimizers.values() if each.in_use] or list(optimizers.values())
    facts.update(optimizer_facts(stepping, shardings, device))
    if at_work:
        facts.update(layout_facts(at_work))
        facts.update(sharding_facts(shardings))
        facts.update(precision_facts(at_work, shardings, accelerators))
        facts.update(checkpointing_facts([node for node in forest.nodes if node.in_use]))
    modules = describe_modules(forest)
    facts.update(vocabulary_facts([module for module in modules if module.model in roots]))
    return Inventory(list(label_set.labels.values()), modules, facts)


def _read_models(
    forest: Forest, optimizers: dict[int, Optimizer], label_set: LabelSet, device: int
) -> list[Sharding]:
    shardings = []
    for node in forest.nodes:
        if "FullyShardedDataParallel" in node.classes:
            shardings.append(read_fsdp1(node, label_set, device))
        elif "FSDPModule" in node.classes:
            shardings += read_fsdp2(node, forest, label_set, device)
        elif "DistributedDataParallel" in node.classes:
            shardings.append(read_ddp(node))
        label_set.add_module(node)
    for node in filter(is_engine, forest.nodes):
        shardings.append(read_engine(node, forest, optimizers, label_set, device))
    return shardings
