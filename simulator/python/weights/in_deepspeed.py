"""DeepSpeed's optimizers for the host are compiled at first use, and write past PyTorch's operators.

They take no GPU memory, and Python makes their state. So they are neither compiled nor run.
"""

from __future__ import annotations

from typing import Any

from ..imports import wrap

HOST_OPTIMIZERS = {"cpu_adam", "cpu_adagrad", "cpu_lion"}


class Idle:
    """Each of its functions succeeds."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: 0


def load(function: Any, builder: Any, /, *args: Any, **kwargs: Any) -> Any:
    return Idle() if builder.name in HOST_OPTIMIZERS else function(builder, *args, **kwargs)


def change_builders(module: Any) -> None:
    wrap(module.OpBuilder, "load", load)
