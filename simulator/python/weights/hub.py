"""Leaves weights out of a model's snapshot. What is downloaded is true, so the cache stays sound."""

from __future__ import annotations

from typing import Any

from ..imports import wrap

WEIGHTS = [
    *("*.safetensors", "*.bin", "*.pt", "*.pth", "*.ckpt", "*.gguf", "*.flashpack", "*.nemo"),
    *("*.h5", "*.msgpack", "*.ot", "*.onnx", "*.onnx_data", "*.pb", "*.tflite", "*.mlmodel"),
]


def snapshot_download(download: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("repo_type") in (None, "model"):
        ignored = kwargs.get("ignore_patterns") or []
        kwargs["ignore_patterns"] = [*([ignored] if isinstance(ignored, str) else ignored), *WEIGHTS]
    return download(*args, **kwargs)


def change_snapshots(module: Any) -> None:
    wrap(module, "snapshot_download", snapshot_download)
