"""Where the command and the library are."""

from __future__ import annotations

import sys
from pathlib import Path


def _find(relative: str) -> Path:
    # A wheel puts bin/ and lib/ in the prefix that holds lib/python3.X/site-packages, which after
    # `pip install --user` is not Python's own. `make` leaves the package in the checkout.
    site_packages = Path(__file__).parent.parent
    places = [site_packages.parent.parent.parent / relative, Path(sys.prefix) / relative]
    for place in places:
        if place.is_file():
            return place
    raise FileNotFoundError(
        f"{' and '.join(dict.fromkeys(map(str, places)))}: not found; "
        "install gpumemtrace again, and without pip's --target, which leaves the library out"
    )


def command() -> Path:
    return _find("bin/gpumemtrace")


def library() -> Path:
    return _find("lib/libgpumemtrace.so")
