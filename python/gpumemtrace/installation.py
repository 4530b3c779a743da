"""Where the command and the library are."""

from __future__ import annotations

import sys
from pathlib import Path


def _find(relative: str) -> Path:
    """A wheel has bin/ and lib/ inside the package, and `make` puts them in the environment."""
    places = [Path(__file__).parent / relative, Path(sys.prefix) / relative]
    for place in places:
        if place.is_file():
            return place
    raise FileNotFoundError(f"neither {places[0]} nor {places[1]} exists; install gpumemtrace again")


def command() -> Path:
    return _find("bin/gpumemtrace")


def library() -> Path:
    return _find("lib/libgpumemtrace.so")
