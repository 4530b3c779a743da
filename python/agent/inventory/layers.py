"""Finds a model's repeated blocks: those that activation checkpointing would wrap."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from .modules import Forest, Node
from .tensors import is_trainable, whole_shape

if TYPE_CHECKING:
    from ..names import FactName

_CONTAINERS = {"Sequential", "ModuleList"}
# Libraries mark the block itself, or the module that checkpoints the members of its lists.
_MARKED_BLOCKS = {"GradientCheckpointingLayer", "CheckpointWrapper"}
_SWITCHES = {"gradient_checkpointing", "grad_checkpointing"}
_FEWEST_PLAIN_LAYERS = 4  # With fewer, they are the parts of one block.


class Module(NamedTuple):
    """A row of the table `modules`, with ids of objects."""

    id: int
    name: str
    type: str
    model: int
    layer: int
    weight_rows: int
    weight_elements: int
    other_elements: int
    trainable: bool


def _find_layers(forest: Forest) -> set[int]:
    """Some may lie inside others."""
    members = [
        [forest.by_id[id(child)] for key, child in node.children if key.isdigit()] for node in forest.nodes
    ]
    in_model = Counter((node.root, forest.unwrapped(node).classes[0]) for group in members for node in group)
    layers: set[int] = set()
    weighted: set[int] = set()
    marked: set[int] = set()  # these three include whatever has such a module inside it
    layered: set[int] = set()
    for node, group in zip(reversed(forest.nodes), reversed(members)):
        siblings = Counter(forest.unwrapped(member).classes[0] for member in group)
        for member in group:
            inner = forest.unwrapped(member)
            if not _MARKED_BLOCKS.isdisjoint((*member.classes, *inner.classes)):
                layers.add(member.id)
            elif member.id not in weighted or member.id in marked:
                continue
            elif inner.children and inner.classes[0] not in _CONTAINERS:
                if in_model[member.root, inner.classes[0]] > 1:
                    layers.add(member.id)
            elif member.id not in layered and siblings[inner.classes[0]] >= _FEWEST_PLAIN_LAYERS:
                layers.add(member.id)
        children = [id(child) for _, child in node.children]
        if node.parameters or not weighted.isdisjoint(children):
            weighted.add(node.id)
        is_marked = not (_SWITCHES.isdisjoint(node.fields) and _MARKED_BLOCKS.isdisjoint(node.classes))
        if is_marked or not marked.isdisjoint(children):
            marked.add(node.id)
        if not (layers.isdisjoint(children) and layered.isdisjoint(children)):
            layered.add(node.id)
    return layers


def _describe(node: Node, kind: str, layer: int) -> Module:
    shapes = [(*whole_shape(parameter), is_trainable(parameter)) for parameter in node.parameters]
    elements, rows, trainable = max(shapes, default=(0, 0, False))
    others = sum(shape[0] for shape in shapes) - elements
    return Module(node.id, node.name, kind, node.root, layer, rows, elements, others, trainable)


def describe_modules(forest: Forest) -> list[Module]:
    """Parents come before their children."""
    layers = _find_layers(forest)
    enclosing: dict[int, int] = {}
    modules = []
    for node in forest.nodes:
        layer = enclosing.get(node.id) or (node.id if node.id in layers else 0)
        if layer:
            enclosing.update((id(child), layer) for _, child in node.children)
        modules.append(_describe(node, forest.title(node), layer))
    return modules


def layout_facts(nodes: list[Node]) -> dict[FactName, str]:
    """PyTorch's recurrent and attention layers have the sequence before the batch, unless told otherwise."""
    return {"sequence_first": "yes"} if any(node.fields.get("batch_first") is False for node in nodes) else {}


def vocabulary_facts(modules: list[Module]) -> dict[FactName, str]:
    """A head that has a row for each row of an embedding makes logits for every token."""
    outside = [module for module in modules if not module.layer]
    embedded = {(module.model, module.weight_rows) for module in outside if "Embedding" in module.type}
    heads = (module for module in outside if "Linear" in module.type)
    size = max((head.weight_rows for head in heads if (head.model, head.weight_rows) in embedded), default=0)
    return {"vocabulary": str(size)} if size else {}
