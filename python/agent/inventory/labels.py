"""Collects one label for each CUDA storage."""

from __future__ import annotations

from typing import NamedTuple

from .modules import Node
from .reading import attributes, field
from .tensors import (
    cuda_address,
    dtype_name,
    dtype_of,
    gradient_of,
    is_parameter,
    is_trainable,
    plain_tensors,
)

PARAMETERS = "parameters"
GRADIENTS = "gradients"
OPTIMIZER = "optimizer"
BUFFERS = "buffers"

# What ZeRO, bitsandbytes and Megatron attach to a parameter.
_ATTACHED = {
    "ds_tensor": PARAMETERS,
    "ds_secondary_tensor": PARAMETERS,
    "CB": PARAMETERS,
    "SCB": PARAMETERS,
    "grad_accum": GRADIENTS,
    "main_grad": GRADIENTS,
}


class Label(NamedTuple):
    address: int  # of the storage
    kind: str
    module: str  # such as "GPTJForCausalLM.transformer.h.*.mlp.fc_in"
    dtype: str
    trainable: bool  # of the parameter that it is or belongs to
    in_use: bool
    owner: int  # the id of that module, or 0


class Owner(NamedTuple):
    module: str
    trainable: bool
    in_use: bool
    id: int = 0


def owner_at(node: Node, parameter: object) -> Owner:
    return Owner(node.name, is_trainable(parameter), node.in_use, node.id)


class LabelSet:
    def __init__(self) -> None:
        self.labels: dict[int, Label] = {}
        self.owners: dict[int, Owner] = {}  # by the id of a parameter

    def add(self, kind: str, owner: Owner, *values: object) -> None:
        """Labels tensors, or containers of them. A storage keeps the kind that it was given first."""
        for value in values:
            for tensor in plain_tensors(value):
                address = cuda_address(tensor)
                if address:
                    label = Label(address, kind, owner.module, dtype_name(dtype_of(tensor)), *owner[1:])
                    known = self.labels.get(address)
                    self.labels[address] = label if known is None else _merge(known, label)

    def add_parameter(self, owner: Owner, parameter: object) -> None:
        """Labels a parameter and what hangs on it. A tied one belongs to the module that is met first."""
        known = self.owners.get(id(parameter))
        if known is not None:
            if known.in_use or not owner.in_use:
                return
            owner = known._replace(in_use=True)
        self.owners[id(parameter)] = owner
        self.add(PARAMETERS, owner, parameter)
        if not is_parameter(parameter):
            return
        # What was frozen after its backward pass has a gradient that only an optimizer can still want.
        self.add(GRADIENTS, owner._replace(in_use=owner.in_use and owner.trainable), gradient_of(parameter))
        for name, value in list(attributes(parameter).items()):
            if name in _ATTACHED:
                self.add(_ATTACHED[name], owner, value)
            elif name == "quant_state":
                self.add(PARAMETERS, owner, attributes(value), attributes(field(value, "state2")))

    def add_module(self, node: Node) -> None:
        for parameter in node.parameters:
            self.add_parameter(owner_at(node, parameter), parameter)
        for buffer in node.buffers:
            self.add(BUFFERS, Owner(node.name, False, node.in_use), buffer)


def _merge(known: Label, new: Label) -> Label:
    """A flat storage that serves several modules belongs to the one that contains them all."""
    if known.kind == new.kind:
        module = _common_module(known.module, new.module)
        known = known._replace(module=module, trainable=known.trainable or new.trainable)
    return known._replace(in_use=True) if new.in_use else known


def _common_module(first: str, second: str) -> str:
    common = []
    for one, other in zip(first.split("."), second.split(".")):
        if one != other:
            break
        common.append(one)
    return ".".join(common) or first
