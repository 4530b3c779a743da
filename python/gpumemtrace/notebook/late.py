"""Starts recording in a Python that was not given LD_PRELOAD, and says what that has missed."""

from __future__ import annotations

import ctypes
import os
import sys
import time
from typing import Any

from ..allocator import Allocator, tensors_in
from ..errors import Error
from ..installation import library
from ..native import use
from ..words import count_text, size_text
from . import native

EARLIER = "<before recording>"
_SECONDS_TO_WATCH = 0.2
_ALWAYS_MISSED = "NVTX ranges and CUPTI's records need a kernel that has the preload."


def start() -> str:
    """Returns what to tell the user. If it raises Error, the process is as it was."""
    allocator = Allocator()
    before = allocator.statistics()
    if before:
        time.sleep(_SECONDS_TO_WATCH)
        if allocator.statistics() != before:
            raise Error("another thread is using the GPU; load the extension when that has finished")
    _redirect_calls()
    if not native.call("has_driver"):
        return (
            f"gpumemtrace is recording, and has missed no memory: CUDA had not been loaded.\n{_ALWAYS_MISSED}"
        )
    missed = _take_over(allocator, before)
    native.call("note_missed", " ".join(["recording began late.", *missed]))
    rows = [f"- {sentence}" for sentence in (*missed, _ALWAYS_MISSED)]
    advice = "To miss less, restart the kernel and load the extension first."
    return "\n".join(["gpumemtrace is recording, but began late:", *rows, advice])


def _redirect_calls() -> None:
    try:
        opened = ctypes.PyDLL(str(library()), ctypes.RTLD_LOCAL)
    except OSError as error:
        advice = "; restart the kernel, and load the extension first" if "static TLS" in str(error) else ""
        raise Error(f"{error}{advice}") from None
    extension = getattr(sys.modules.get("torch._C"), "__file__", None)
    refusal = native.function("start_late", opened)(extension and os.fsencode(extension))
    if refusal:
        raise Error(f"{refusal.decode()}; use a kernel from `python -m gpumemtrace.notebook install`")
    use(opened)


def _take_over(allocator: Allocator, before: list[Any]) -> list[str]:
    """Returns a sentence for each thing that the trace lacks."""
    segments = allocator.segments()
    _adopt(segments)
    missed = [
        _describe(device, figures, allocator.backend == "native") for device, figures in enumerate(before)
    ]
    if allocator.statistics() != before:
        missed.append("Memory changed hands while it was being counted, so those tensors may be miscounted.")
    missed.append(
        "CUDA was already loaded, so its context and code, earlier pinned memory, and what libraries took "
        "before or take straight from the driver may be missing. On the GPU, that counts as unexplained."
    )
    settings = "".join(os.environ.get(name, "") for name in ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"))
    if "expandable_segments:True" in settings.replace(" ", "") or any(
        segment.get("is_expandable") for segment in segments
    ):
        missed.append(
            "So may PyTorch's expandable segments: trust the figures for tensors, and not those for the "
            "driver or for fragmentation."
        )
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
        rows += [(False, device, *tensor) for tensor in tensors_in(segment)]
    if rows:
        numbers = [number for row in rows for number in (*row, reserved[row[1]])]
        held = (ctypes.c_int64 * len(numbers))(*numbers)
        # The blocks get the innermost frame for their line.
        exec(
            compile("adopt(held, count)", EARLIER, "exec"),
            {"adopt": native.function("adopt"), "held": held, "count": len(rows)},
        )
