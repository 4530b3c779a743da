"""What a way of spreading a model over ranks does to its memory."""

from __future__ import annotations

import torch

from .modules import Node
from .process_group import is_native_group
from .tensors import Extent


class Sharding:
    """One separately gathered unit of FSDP, one DeepSpeed engine, or one DDP wrapper."""

    def __init__(self, node: Node, description: str) -> None:
        self.node = node
        self.description = description
        # None unless sharding was asked for, with nothing offloaded.
        self.ranks: int | None = None
        self.is_unit = False
        self.compute_dtype: torch.dtype | None = None
        # By id, the extent at rest of each parameter that changes or is replaced while it is gathered.
        self.at_rest: dict[int, Extent] = {}
        # On the device in question: the gradients of those parameters, and what unsynced ones add.
        self.gradient_bytes = 0
        self.unsynced_bytes = 0


def over_ranks(count: int) -> str:
    return "" if count == 0 else " over 1 rank" if count == 1 else f" over {count} ranks"


def read_ddp(node: Node) -> Sharding:
    """Its buckets are in C++, and visible only where gradients are views of them."""
    group = node.fields.get("process_group")
    ranks = group.size() if is_native_group(group) else 0
    return Sharding(node, f"DDP{over_ranks(ranks)} (not sharded)")
