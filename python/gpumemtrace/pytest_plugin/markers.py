"""Reads a test's markers."""

from __future__ import annotations

from typing import Callable

import pytest

from ..words import parse_size
from . import LIMIT, NO_LEAKS


def _limit(size: object) -> int:
    return parse_size(size)


def _no_leaks(*, allow: object = 0) -> int:
    return parse_size(allow)


def _read(item: pytest.Item, name: str, reader: Callable[..., int], usage: str) -> int | None:
    marker = item.get_closest_marker(name)
    try:
        return None if marker is None else reader(*marker.args, **marker.kwargs)
    except TypeError:
        raise ValueError(f"{name} takes {usage}") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def limit_of(item: pytest.Item) -> int | None:
    return _read(item, LIMIT, _limit, "one size, such as '2 GiB'")


def leak_allowed_to(item: pytest.Item) -> int | None:
    return _read(item, NO_LEAKS, _no_leaks, "nothing, or a size such as allow='1 MiB'")
