"""Transformers loads as it always does, but from a state dict that is made up once the model exists."""

from __future__ import annotations

import inspect
import os
import sys
from typing import Any

import torch

from ..imports import wrap
from ..log import log
from . import files, state

ADAPTER = "adapter_model"


def resolve_files(resolve: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For a hub's name the original is never called: it downloads, and may ask the hub for a conversion."""
    given = inspect.signature(resolve).bind(*args, **kwargs).arguments
    name = given["pretrained_model_name_or_path"]
    if name is None or given.get("gguf_file"):
        return resolve(*args, **kwargs)
    if os.path.exists(name):
        try:
            paths, index = resolve(*args, **kwargs)
        except OSError:
            pass
        else:
            if files.are_readable(paths):
                return paths, index
    is_adapter = (given.get("transformers_explicit_filename") or "").startswith(ADAPTER)
    return [files.placeholder(ADAPTER) if is_adapter else files.placeholder()], None


def model_state(model: Any, quantizer: Any, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    packed = state.packed_weights(model, quantizer, dtype)
    # Version 5 ties weights after it has loaded them, and version 4 before.
    left_out = {*packed, *getattr(model, "all_tied_weights_keys", ())}
    tensors = {name: each for name, each in state.tensors_of(model).items() if name not in left_out}
    first_names = {id(each): name for name, each in reversed(tensors.items())}
    layout = {name: state.layout_of(each) for name, each in tensors.items() if first_names[id(each)] == name}
    # A checkpoint has each expert apart, for example, and joining them takes memory on the GPU.
    conversions = sys.modules.get("transformers.core_model_loading")
    saved = conversions.revert_weight_conversion(model, layout) if conversions else layout
    return {**state.made_up(saved), **packed}


def adapter_state(model: Any) -> dict[str, torch.Tensor]:
    newest = list(model.peft_config)[-1]
    own = {name: each for name, each in model.named_parameters() if newest in name.split(".")}
    return state.made_up({name: state.layout_of(each) for name, each in own.items()})


def load(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(function).bind(*args, **kwargs)
    given = call.arguments
    model, paths = given["model"], given["checkpoint_files"]
    # In version 4 they are arguments.
    options = vars(given["load_config"]) if "load_config" in given else given
    if given["state_dict"] is None and paths:
        log("shortcut", "no-weights")
        if paths == [files.placeholder()]:
            given["state_dict"] = made_up = model_state(model, options.get("hf_quantizer"), options["dtype"])
            # What is offloaded to disk is read from the checkpoint's own files.
            if "disk" in (options.get("device_map") or {}).values():
                given["checkpoint_files"], options["sharded_metadata"] = files.write_shards(made_up)
        elif paths == [files.placeholder(ADAPTER)]:
            given["state_dict"] = adapter_state(model)
        else:
            given["state_dict"] = files.read_state(paths)
    return function(*call.args, **call.kwargs)


def change_models(module: Any) -> None:
    wrap(module.PreTrainedModel, "_load_pretrained_model", load)
    wrap(module, "_get_resolved_checkpoint_files", resolve_files)
