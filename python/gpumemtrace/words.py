"""Sizes and names, read and written as the command does."""

from __future__ import annotations

import re

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i|ib|b)?|b?)\s*", re.IGNORECASE)


def parse_size(size: object) -> int:
    if isinstance(size, (int, float)) and not isinstance(size, bool) and 0 <= size < 2**63:
        return round(size)
    parts = _SIZE.fullmatch(size) if isinstance(size, str) else None
    if not parts:
        raise ValueError(f"{size!r} is not a size such as '2 GiB' or '500 MB', nor a number of bytes")
    number, prefix, ending = (part.lower() for part in parts.groups(""))
    unit: int = (1000 if ending == "b" else 1024) ** ("kmgt".index(prefix) + 1) if prefix else 1
    return round(float(number) * unit)


def size_text(size: int) -> str:
    if size < 1024:
        return f"{size} B"
    value, units = size / 1024, ["KiB", "MiB", "GiB", "TiB"]
    while value >= 1023.5 and len(units) > 1:
        value, units = value / 1024, units[1:]
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f} {units[0]}"


def count_text(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
