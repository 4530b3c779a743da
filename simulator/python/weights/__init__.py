"""--no-weights: models load from their configuration, and weights on the host cost no memory.

This runs as every Python starts, so each part is imported only once the library that it changes has been.
"""

from __future__ import annotations

from ..imports import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# The file here, and its function, that changes each module.
CHANGES = {
    "torch._meta_registrations": ("operators", "change_torch"),  # among the last that `import torch` runs
    "huggingface_hub._snapshot_download": ("hub", "change_snapshots"),
    "transformers.modeling_utils": ("in_transformers", "change_models"),
    "diffusers.models.modeling_utils": ("in_diffusers", "change_models"),
    "diffusers.pipelines.pipeline_utils": ("in_diffusers", "change_pipelines"),
    "peft.peft_model": ("in_peft", "change_models"),
    "deepspeed.ops.op_builder.builder": ("in_deepspeed", "change_builders"),
}


def change_for(name: str) -> Callable[[Any], None] | None:
    if name not in CHANGES:
        return None
    file, function = CHANGES[name]
    return lambda module: getattr(__import__(f"{__name__}.{file}", fromlist=[function]), function)(module)


after_import(change_for)
