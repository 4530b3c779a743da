"""Has IPython let go of the values and errors that it keeps of its own accord."""

from __future__ import annotations

import gc
import re
import sys
from typing import Any

from ..blocks import live_blocks
from ..words import size_text

_OUTPUT_NAME = re.compile(r"_{1,3}|_\d+")


def _forget_outputs(shell: Any) -> None:
    """IPython's `%reset out` would leave copies in user_ns_hidden, and overwrite a `_` of the user's."""
    names, hidden = shell.user_ns, shell.user_ns_hidden
    for name in list(filter(_OUTPUT_NAME.fullmatch, hidden)):
        value = hidden.pop(name)
        if name in names and names[name] is value:
            del names[name]
    hook = shell.displayhook
    hook._ = hook.__ = hook.___ = ""
    shell.history_manager.output_hist.clear()
    shell.last_execution_result = None


def _forget_error(shell: Any) -> None:
    for name in ("last_type", "last_value", "last_traceback", "last_exc"):
        vars(sys).pop(name, None)
    shell.InteractiveTB.tb = None


def _tensor_bytes() -> int:
    return sum(block.bytes for block in live_blocks() if block.is_tensor)


def release(shell: Any) -> str:
    before = _tensor_bytes()
    _forget_outputs(shell)
    _forget_error(shell)
    gc.collect()
    after = _tensor_bytes()
    return (
        "IPython has forgotten its outputs and its last error. "
        f"That freed {size_text(max(0, before - after))} of tensors, and {size_text(after)} are left."
    )
