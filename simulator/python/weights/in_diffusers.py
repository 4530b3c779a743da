"""Diffusers loads as it always does, but from a state dict that is made up once the model exists."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
from typing import Any

import torch

from ..imports import wrap
from ..log import log
from . import files, hollow, state


def find_index(find: Any, /, **kwargs: Any) -> Any:
    """Only a folder's, and only if its shards are there."""
    index = find(**kwargs) if kwargs["is_local"] else None
    if index is None or not index.is_file():
        return None
    shards = set(json.loads(index.read_text())["weight_map"].values())
    return index if files.are_readable(index.parent / shard for shard in shards) else None


def find_file(find: Any, name: Any, /, **kwargs: Any) -> Any:
    with contextlib.suppress(OSError):
        if os.path.exists(name) and files.are_readable([path := find(name, **kwargs)]):
            return path
    return files.placeholder()


def read_file(read: Any, path: str, /, **kwargs: Any) -> Any:
    return files.read_state([path])


def model_state(model: Any, quantizer: Any, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    """Buffers were built for real, and the small ones keep their values."""
    tensors = state.tensors_of(model)
    kept = {name: each for name, each in model.named_buffers() if name in tensors and not hollow.is_large(each)}
    layout = {name: state.layout_of(each) for name, each in tensors.items()}
    return {**state.made_up(layout), **kept, **state.packed_weights(model, quantizer, dtype)}


def load(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(function).bind(*args, **kwargs)
    given = call.arguments
    log("shortcut", "no-weights")
    if given["resolved_model_file"] == [files.placeholder()]:
        dtype = given.get("dtype") or torch.get_default_dtype()
        given["state_dict"] = model_state(given["model"], given.get("hf_quantizer"), dtype)
        given["loaded_keys"] = list(given["state_dict"])
    elif given["state_dict"] is None:
        given["state_dict"] = files.read_state(given["resolved_model_file"])
    return function(*call.args, **call.kwargs)


def change_models(module: Any) -> None:
    wrap(module, "_fetch_index_file", find_index)
    wrap(module, "_fetch_index_file_legacy", find_index)
    wrap(module, "_get_model_file", find_file)
    wrap(module, "load_state_dict", read_file)
    wrap(module.ModelMixin, "_load_pretrained_model", load)


def find_variants(find: Any, /, **kwargs: Any) -> Any:
    """A pipeline refuses a variant, such as fp16, of which no part has a file. No part has this name."""
    return find(**kwargs) or {"": kwargs["variant"]}


def change_pipelines(module: Any) -> None:
    wrap(module, "_identify_model_variants", find_variants)
