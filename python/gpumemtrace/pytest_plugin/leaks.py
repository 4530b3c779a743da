"""The check of `no_gpu_leaks`."""

from __future__ import annotations

import gc
from typing import Any, Mapping

from ..blocks import Block, live_blocks, search
from ..explanation import Share, explain, listed
from ..words import size_text
from . import tally


class Leaks:
    def __init__(self, allowed: int) -> None:
        self._allowed = allowed
        self._tensors: list[Share] = []
        self._others: list[Share] = []

    def _left_behind(self) -> list[Block]:
        blocks = live_blocks(only_tallied=True)
        return blocks if sum(block.bytes for block in blocks) > self._allowed else []

    def find_holders(self, extra_roots: Mapping[str, dict[str, Any]]) -> None:
        """For when the test's own fixtures are gone, and those that it shares are not."""
        # A collection takes long, and most tests leave nothing for it.
        if self._left_behind():
            gc.collect()
            blocks = self._left_behind()
            for block, share in zip(blocks, search(blocks, extra_roots=extra_roots)):
                (self._tensors if block.is_tensor else self._others).append(share)

    def breach(self) -> str | None:
        shares = self._tensors + tally.counted(self._others)
        size = sum(share.bytes for share in shares)
        if size <= self._allowed:
            return None
        holders = explain(tally.committed_trace(), shares)
        allowed = f", and {size_text(self._allowed)} is allowed" if self._allowed else ""
        headline = f"the test left {size_text(size)} of GPU memory behind{allowed}. It is held by:"
        return "\n".join([headline, *listed(holders), f"try: {holders[0].advice}"])
