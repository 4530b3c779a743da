"""The library's functions for notebooks. preload/api/notebook.cpp and preload/late_start/ explain them."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_int64, c_size_t
from typing import Any

from ..native import library_in_use

# The result, then the parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "start_late": (c_char_p, c_char_p),
    "has_driver": (c_bool,),
    "adopt": (None, POINTER(c_int64), c_size_t),
    "note_missed": (None, c_char_p),
    "add_cell": (None, c_char_p, c_char_p),
    "place_file": (None, c_char_p, c_char_p, c_int64, c_bool),
    "end_loop": (None,),
}


def function(name: str, library: ctypes.PyDLL | None = None) -> Any:
    return ctypes.PYFUNCTYPE(*_SIGNATURES[name])(
        (f"gpumemtrace_notebook_{name}", library or library_in_use())
    )


def call(name: str, *arguments: object) -> Any:
    texts = [text.encode(errors="backslashreplace") if isinstance(text, str) else text for text in arguments]
    return function(name)(*texts)
