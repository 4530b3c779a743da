"""Transformers loads as it always does, but from a state dict that is made up once the model exists."""

from __future__ import annotations

import dataclasses
import inspect
import os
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


def model_state(model: Any, quantizer: Any) -> dict[str, torch.Tensor]:
    from transformers.core_model_loading import revert_weight_conversion

    tied = model.all_tied_weights_keys
    layout = {name: state.layout_of(each) for name, each in state.tensors_of(model).items() if name not in tied}
    packed = state.packed_weights(model, quantizer, model.config.dtype)
    layout = {name: like for name, like in layout.items() if name not in packed}
    # A checkpoint has each expert apart, for example, and joining them takes memory on the GPU.
    return {**state.made_up(revert_weight_conversion(model, layout)), **packed}


def adapter_state(model: Any) -> dict[str, torch.Tensor]:
    newest = list(model.peft_config)[-1]
    own = {name: each for name, each in model.named_parameters() if newest in name.split(".")}
    return state.made_up({name: state.layout_of(each) for name, each in own.items()})


def load(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(function).bind(*args, **kwargs)
    given = call.arguments
    model, paths, config = given["model"], given["checkpoint_files"], given["load_config"]
    if given["state_dict"] is None and paths:
        log("shortcut", "no-weights")
        if paths == [files.placeholder()]:
            given["state_dict"] = model_state(model, config.hf_quantizer)
        elif paths == [files.placeholder(ADAPTER)]:
            given["state_dict"] = adapter_state(model)
        else:
            given["state_dict"] = files.read_state(paths)
        # With no files to point at, what is offloaded to disk is saved anew.
        given["checkpoint_files"] = None
        if "disk" in (config.device_map or {}).values():
            given["load_config"] = dataclasses.replace(config, disk_offload_folder=files.new_folder())
    return function(*call.args, **call.kwargs)


def change_models(module: Any) -> None:
    wrap(module, "_get_resolved_checkpoint_files", resolve_files)
    wrap(module.PreTrainedModel, "_load_pretrained_model", load)
