"""Passes facts to the library, under names that mypy checks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import native
from .native import text

if TYPE_CHECKING:
    from .names import FactName


def add_fact(name: FactName, value: object) -> None:
    """As part of the inventory that is being gathered."""
    native.add_fact(text(name), text(str(value)))


def add_lasting_fact(name: FactName, value: object, device: int | None = None) -> None:
    """With `device`, for a fact that each GPU has its own of."""
    native.add_lasting_fact(text(name if device is None else f"{name}_{device}"), text(str(value)))
