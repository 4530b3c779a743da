"""Finds the job's optimizers, labels their state, and predicts what they will need."""

from __future__ import annotations

from typing import Iterable, Mapping

import torch

from .labels import GRADIENTS, OPTIMIZER, PARAMETERS, LabelSet, Owner
from .optimizer_costs import Need, algorithm_of, combined, need_of
from .reading import attributes, class_name, entries, is_instance, members
from .tensors import Extent, extents, gradient_of, is_trainable

# Where Accelerate, DeepSpeed, Lightning and ZeroRedundancyOptimizer keep the optimizer that they wrap.
_INNER = ("optimizer", "_optimizer", "optim")
_BATCHABLE = ("Tensor", "Parameter", "DTensor")


class Optimizer:
    def __init__(self, layers: list[object]) -> None:
        inner = layers[-1]
        self.name = class_name(inner)
        self.algorithm = algorithm_of(inner)
        self.groups = _groups(inner)
        self.state = entries(attributes(inner).get("state"))
        # A wrapper may give its inner optimizer only this rank's part.
        groups = next(filter(None, map(_groups, layers)), [])
        self.parameters = [parameter for group in groups for parameter in members(group.get("params"))]
        self.in_use = False
        # Set where a library steps on tensors of its own, in place of the model's parameters.
        self.is_managed = False
        self.managed_need: Need | None = None

    def label(self, label_set: LabelSet) -> None:
        owners = label_set.owners
        known = [owners[id(parameter)] for parameter in self.parameters if id(parameter) in owners]
        if known:
            self.in_use |= any(owner.in_use for owner in known)
        elif not self.is_managed:
            self.in_use = bool(self.state) or self.algorithm == "SGD"  # Its steps may leave no trace.

        def owner_of(parameter: object) -> Owner:
            owner = owners.get(id(parameter)) or Owner(self.name, is_trainable(parameter), False)
            return owner._replace(in_use=True) if self.in_use else owner

        for parameter in self.parameters:
            owner = owner_of(parameter)
            if owner != owners.get(id(parameter)) or not owner.trainable:
                label_set.add(PARAMETERS, owner, parameter)
                label_set.add(GRADIENTS, owner, gradient_of(parameter))
        for parameter, state in self.state:
            label_set.add(OPTIMIZER, owner_of(parameter), state)

    def need(self, at_rest: Mapping[int, Extent], device: int) -> Need | None:
        if self.is_managed:
            return self.managed_need
        needs = []
        for group in self.groups:
            parameters = [parameter for parameter in members(group.get("params")) if is_trainable(parameter)]
            parts = [part for parameter in parameters for part in _resting_extents(parameter, at_rest)]
            sizes = [part.size for part in parts if part.device == device and part.elements]
            can_batch = all(class_name(parameter) in _BATCHABLE for parameter in parameters)
            can_batch &= all(part.device >= 0 for part in parts)
            needs.append(need_of(self.algorithm, group, sizes, can_batch))
        return combined(needs)


def _resting_extents(parameter: object, at_rest: Mapping[int, Extent]) -> list[Extent]:
    return [at_rest[id(parameter)]] if id(parameter) in at_rest else extents(parameter)


def _groups(optimizer: object) -> list[dict[str, object]]:
    return [dict(entries(group)) for group in members(attributes(optimizer).get("param_groups"))]


def unwrap(value: object) -> list[object]:
    """An optimizer's layers from the outside in, or nothing if it is none."""
    layers: list[object] = []
    while is_instance(value, torch.optim.Optimizer) and not any(value is layer for layer in layers):
        layers.append(value)
        fields = attributes(value)
        value = next((fields[name] for name in _INNER if name in fields), None)
    return layers


def find_optimizers(values: Iterable[object]) -> dict[int, Optimizer]:
    """By the id of the innermost, each seen through as many of its wrappers as are known."""
    found: dict[int, list[object]] = {}
    for layers in map(unwrap, values):
        if layers and len(layers) > len(found.get(id(layers[-1]), [])):
            found[id(layers[-1])] = layers
    return {key: Optimizer(layers) for key, layers in found.items() if _groups(layers[-1])}
