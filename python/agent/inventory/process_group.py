"""The process's place in its job, for launchers that put none in the environment."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import TYPE_CHECKING

import torch

from .reading import class_name, entries, field, members, word

if TYPE_CHECKING:
    from typing import TypeGuard

    from ..names import FactName


def is_native_group(group: object) -> TypeGuard[torch.distributed.ProcessGroup]:
    """A subclass would compute its rank and size in Python."""
    return class_name(group) == "ProcessGroup" and type(group) is torch.distributed.ProcessGroup


def group_facts() -> dict[FactName, int]:
    module = sys.modules.get("torch.distributed.distributed_c10d")
    c10d = vars(module) if type(module) is ModuleType else {}
    default = field(c10d.get("_world"), "_default_pg")
    for group, details in entries(c10d.get("_pg_map")):
        # The other ranks of a fake group do not exist.
        if group is default and is_native_group(group) and "fake" not in map(word, members(details)[:1]):
            return {"group_rank": group.rank(), "group_size": group.size()}
    return {}
