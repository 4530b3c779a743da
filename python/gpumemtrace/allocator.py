"""PyTorch's allocator, asked without starting CUDA."""

from __future__ import annotations

import sys
from typing import Any, Iterator


class Allocator:
    def __init__(self) -> None:
        self._cuda: Any = sys.modules.get("torch.cuda")
        is_in_use = self._cuda and self._cuda.is_initialized()
        # Before PyTorch 2.0 there is no other.
        self.backend = getattr(self._cuda, "get_allocator_backend", lambda: "native")() if is_in_use else None

    def statistics(self) -> list[Any]:
        has_any = self.backend in ("native", "cudaMallocAsync")
        return list(map(self._cuda.memory_stats, range(self._cuda.device_count()))) if has_any else []

    def segments(self) -> list[Any]:
        return list(self._cuda.memory_snapshot()) if self.backend == "native" else []


def tensors_in(segment: Any) -> Iterator[tuple[int, int]]:
    """The address and size of each."""
    address = segment["address"]
    for block in segment["blocks"]:
        if block["state"] == "active_allocated":
            yield address, block["size"]
        address += block["size"]
