"""The blocks of GPU memory that this process uses, and the agent's search for what holds them."""

from __future__ import annotations

import ctypes
from typing import Any, Mapping, NamedTuple, Sequence

from . import native
from .explanation import WORKSPACES, Share

SECONDS_TO_SEARCH = 30.0


class Block(NamedTuple):
    address: int
    bytes: int
    site: int  # 0 if it was made before the recording began
    device: int
    is_tensor: bool = True
    is_workspace: bool = False


def live_blocks(only_tallied: bool = False) -> list[Block]:
    rows = native.call_for_table("python_blocks", only_tallied)
    return [Block(row[0], row[1], row[2], row[3], bool(row[4]), bool(row[5])) for row in rows]


def search(
    blocks: Sequence[Block],
    seconds: float = SECONDS_TO_SEARCH,
    nearby_only: bool = False,
    extra_roots: Mapping[str, dict[str, Any]] | None = None,
) -> list[Share]:
    """A share for each block. `nearby_only` leaves out libraries' variables and garbage, and is quick.

    `extra_roots` are more variables to start from, by what is written before their names.
    """
    wanted = {block.address: block.bytes for block in blocks if block.is_tensor and not block.is_workspace}
    found: dict[int, Any] = {}
    address = native.call("python_holder_search")
    if wanted and address:
        agents_search = ctypes.cast(address, ctypes.py_object).value
        found = {held.address: held for held in agents_search(wanted, seconds, nearby_only, extra_roots)}
    shares = []
    for block in blocks:
        share = Share(block.site, block.device, block.bytes)
        held = found.get(block.address) if block.is_tensor else None
        if block.is_workspace:
            share = share._replace(path=WORKSPACES)
        elif held:
            share = share._replace(
                path=held.path, traits=tuple(held.traits), visible_bytes=held.visible_bytes
            )
        shares.append(share)
    return shares
