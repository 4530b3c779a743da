"""PEFT loads an adapter from adapter_config.json alone. One that is in a folder is small, and is read."""

from __future__ import annotations

import contextvars
import inspect
import os
from typing import Any

from ..imports import wrap
from ..log import log
from . import files, state

loading: contextvars.ContextVar[tuple[Any, str]] = contextvars.ContextVar("the model and its adapter's name")


def load_adapter(load: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(load).bind(*args, **kwargs).arguments
    token = loading.set((given["self"], given["adapter_name"]))
    try:
        return load(*args, **kwargs)
    finally:
        loading.reset(token)


def load_weights(load: Any, name: Any, /, device: Any = None, **kwargs: Any) -> Any:
    from peft.utils import SAFETENSORS_WEIGHTS_NAME, get_peft_model_state_dict

    if files.are_readable([os.path.join(name, kwargs.get("subfolder") or "", SAFETENSORS_WEIGHTS_NAME)]):
        return load(name, device=device, **kwargs)
    log("shortcut", "no-weights")
    model, adapter = loading.get()
    layout = {key: state.layout_of(each) for key, each in state.tensors_of(model).items()}
    saved = get_peft_model_state_dict(model, layout, adapter_name=adapter, save_embedding_layers=False)
    return {key: each.to(device) for key, each in state.made_up(saved).items()}


def change_models(module: Any) -> None:
    wrap(module, "load_peft_weights", load_weights)
    wrap(module.PeftModel, "load_adapter", load_adapter)
