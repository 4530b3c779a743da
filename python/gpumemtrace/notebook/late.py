"""Starts recording in a Python that was not given LD_PRELOAD, and says what that has missed."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any

from ..errors import Error
from ..installation import library
from ..sizes import count_text, size_text
from . import native

EARLIER = "<before recording>"


def start() -> list[str]:
    """Returns a sentence for each thing that the trace lacks."""
    try:
        native.use(ctypes.PyDLL(str(library()), ctypes.RTLD_LOCAL))
    except OSError as error:
        advice = "; restart the kernel, and load the extension first" if "static TLS" in str(error) else ""
        raise Error(f"cannot load the recorder: {error}{advice}") from None
    extension = getattr(sys.modules.get("torch._C"), "__file__", None)
    if not native.call("start_late", extension and os.fsencode(extension)):
        return []
    cuda = sys.modules.get("torch.cuda")
    missed = _take_over_allocator(cuda) if cuda and cuda.is_initialized() else []
    missed.append(
        "CUDA was already loaded, so its context and code, earlier pinned memory, and what libraries took "
        "before or take straight from the driver may be missing. On the GPU, that counts as unexplained."
    )
    if _has_expandable_segments(cuda):
        missed.append(
            "So may PyTorch's expandable segments: trust the figures for tensors and reserved memory, and "
            "not those for the driver, unmapped tensors or fragmentation."
        )
    native.call("note_missed", " ".join(["recording began late.", *missed]))
    return missed


def _has_expandable_segments(cuda: Any) -> bool:
    settings = "".join(os.environ.get(name, "") for name in ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"))
    return "expandable_segments:True" in settings.replace(" ", "") or any(
        segment.get("is_expandable") for segment in _segments(cuda)
    )


def _segments(cuda: Any) -> list[Any]:
    is_listed = cuda and cuda.is_initialized() and cuda.get_allocator_backend() == "native"
    return cuda.memory_snapshot() if is_listed else []


def _take_over_allocator(cuda: Any) -> list[str]:
    def statistics() -> list[Any]:
        return [cuda.memory_stats(device) for device in range(cuda.device_count())]

    before = statistics()
    is_listed = cuda.get_allocator_backend() == "native"
    _adopt(_segments(cuda))
    missed = [_describe(device, figures, is_listed) for device, figures in enumerate(before)]
    if statistics() != before:
        missed.append("Memory changed hands while it was being counted, so those tensors may be miscounted.")
    return [sentence for sentence in missed if sentence]


def _describe(device: int, figures: Any, is_listed: bool) -> str:
    held, peak = (figures.get(f"allocated_bytes.all.{moment}", 0) for moment in ("current", "peak"))
    errors = figures.get("num_ooms", 0)
    sentences = []
    if held and is_listed:
        tensors = count_text(figures["allocation.all.current"], "block")
        sentences.append(f"GPU {device} held {size_text(held)} of tensors, in {tensors}.")
        sentences.append(f"They are counted, under {EARLIER} in place of their lines.")
    elif held:
        sentences.append(f"GPU {device} held {size_text(held)} of tensors, which this allocator cannot list.")
        sentences.append("Every figure for tensors leaves them out.")
    past = [f"peak of {size_text(peak)}"] if peak > held else []
    past += [count_text(errors, "out-of-memory error")] if errors else []
    if past:
        sentences.append(f"The trace lacks GPU {device}'s earlier {' and '.join(past)}.")
    return " ".join(sentences)


def _adopt(segments: list[Any]) -> None:
    """Records what PyTorch's allocator holds as if it were allocated now, so that totals and frees add up."""
    reserved: dict[int, int] = {}
    rows: list[tuple[int, ...]] = []  # late::HeldMemory, but for its last number
    for segment in segments:
        device, address, size = segment["device"], segment["address"], segment["total_size"]
        reserved[device] = reserved.get(device, 0) + size
        # An expandable segment's pages come and go by calls that are no longer within reach.
        if not segment.get("is_expandable"):
            rows.append((True, device, address, size))
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                rows.append((False, device, address, block["size"]))
            address += block["size"]
    if rows:
        numbers = [number for row in rows for number in (*row, reserved[row[1]])]
        held = (ctypes.c_int64 * len(numbers))(*numbers)
        # The blocks get the innermost frame for their line.
        exec(
            compile("adopt(held, count)", EARLIER, "exec"),
            {"adopt": native.function("adopt"), "held": held, "count": len(rows)},
        )
