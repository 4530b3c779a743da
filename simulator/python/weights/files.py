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


def write_sparse(path: str, name: str, like: torch.Tensor) -> str:
    """A file of one tensor, whose zeros take no room."""
    from safetensors.torch import _TYPES

    dtype = next(text for text, each in _TYPES.items() if each == like.dtype)
    header = json.dumps(
        {name: {"dtype": dtype, "shape": like.shape, "data_offsets": [0, like.nbytes]}}
    ).encode()
    header += b" " * (-len(header) % LENGTH_BYTES)
    with open(path, "wb") as file:
        file.write(len(header).to_bytes(LENGTH_BYTES, "little") + header)
        file.truncate(file.tell() + like.nbytes)
    return path


def write_shards(state: dict[str, torch.Tensor]) -> tuple[list[str], dict[str, Any]]:
    """Their paths and their index. Each has one tensor, since a file is mapped whole when it is read."""
    folder = new_folder()
    shards = {name: f"{number}.safetensors" for number, name in enumerate(state)}
    paths = [write_sparse(os.path.join(folder, shard), name, state[name]) for name, shard in shards.items()]
    return paths, {"weight_map": shards, "all_checkpoint_keys": list(shards)}


@functools.lru_cache(maxsize=None)
def placeholder(name: str = "model") -> str:
    """A library looks into it before the model exists, to learn the type where the configuration has none."""
    like = torch.empty(1, dtype=torch.float32, device="meta")
    return write_sparse(os.path.join(new_folder(), f"{name}.safetensors"), "placeholder", like)


def read_header(path: str) -> tuple[dict[str, Any], int] | None:
    """Its tensors, and where their data starts. None for another kind of file, such as Git LFS's pointer."""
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
    from safetensors.torch import _TYPES

    state = {}
    for path in paths:
        tensors, start = read_header(path) or ({}, 0)
        with open(path, "rb") as file:
            for name, tensor in tensors.items():
                dtype: Any = _TYPES[tensor["dtype"]]
                shape, (first, end) = tensor["shape"], tensor["data_offsets"]
                if 0 < end - first <= hollow.LARGEST_KEPT:
                    file.seek(start + first)
                    state[name] = torch.frombuffer(bytearray(file.read(end - first)), dtype=dtype).view(shape)
                else:
                    state[name] = hollow.from_checkpoint(shape, dtype)
    return state
