"""The checkpoint files that a library is given: a folder's own, or a placeholder."""

from __future__ import annotations

import functools
import json
import os
import tempfile
from typing import Any

import torch

from . import hollow

LENGTH_BYTES = 8
LONGEST_HEADER = 100_000_000  # as in safetensors


def new_folder() -> str:
    """Beside the ledger, in the folder that the command removes however the job ends."""
    run_folder = os.path.dirname(os.environ.get("GPUMEMTRACE_SIM_LEDGER", ""))
    return tempfile.mkdtemp(prefix="weights-", dir=run_folder or None)


@functools.lru_cache(maxsize=None)
def placeholder(name: str = "model") -> str:
    """A library looks into it before the model exists, to learn the type where the configuration has none."""
    header = json.dumps({"placeholder": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    path = os.path.join(new_folder(), f"{name}.safetensors")
    with open(path, "wb") as file:
        file.write(len(header).to_bytes(LENGTH_BYTES, "little") + header + bytes(4))
    return path


def read_header(path: str) -> tuple[dict[str, Any], int] | None:
    """Its tensors, and where their data starts. None unless it is safetensors, as Git LFS's pointer is not."""
    try:
        with open(path, "rb") as file:
            length = int.from_bytes(file.read(LENGTH_BYTES), "little")
            if length > LONGEST_HEADER:
                return None
            tensors = json.loads(file.read(length))
            tensors.pop("__metadata__", None)
            end = max((tensor["data_offsets"][1] for tensor in tensors.values()), default=0)
            is_whole = file.tell() + end <= os.fstat(file.fileno()).st_size
            return (tensors, file.tell()) if is_whole else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def are_readable(paths: Any) -> bool:
    return all(read_header(path) for path in paths)


def read_state(paths: list[str]) -> dict[str, torch.Tensor]:
    """Only the small tensors are read. They may say how the others are quantized."""
    from safetensors.torch import _getdtype

    state = {}
    for path in paths:
        tensors, start = read_header(path) or ({}, 0)
        with open(path, "rb") as file:
            for name, tensor in tensors.items():
                shape, dtype, (first, end) = tensor["shape"], _getdtype(tensor["dtype"]), tensor["data_offsets"]
                if 0 < end - first <= hollow.LARGEST_KEPT:
                    file.seek(start + first)
                    state[name] = torch.frombuffer(bytearray(file.read(end - first)), dtype=dtype).view(shape)
                else:
                    state[name] = hollow.from_checkpoint(shape, dtype)
    return state
