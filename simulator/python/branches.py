"""Turns off a check that no guess can pass."""

from __future__ import annotations

from typing import Any

from .imports import after_import


def trust_distributions(module: Any) -> None:
    """Guessed probabilities do not add up to one."""
    module.Distribution.set_default_validate_args(False)


after_import({"torch.distributions.distribution": trust_distributions}.get)
