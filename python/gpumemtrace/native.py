"""The functions of libgpumemtrace.so. preload/api/ and preload/agent/requests.cpp explain them."""

from __future__ import annotations

import ctypes
from ctypes import c_bool, c_char_p, c_int64, c_uint64, c_void_p, py_object
from typing import Any

# The result, then the parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "v1_begin_phase": (c_uint64, c_char_p),
    "v1_end_phase": (None, c_uint64),
    "v1_step": (None,),
    "v1_mark": (None, c_char_p),
    "python_is_recording": (c_bool,),
    "python_has_lost_events": (c_bool,),
    "python_commit": (c_void_p,),
    "python_metrics": (c_void_p,),
    "python_finish": (None,),
    "python_blocks": (c_void_p, c_bool),
    "python_steer_tally": (None, c_bool, c_bool),
    "python_tally": (c_void_p,),
    "python_holder_search": (c_void_p,),
    "python_set_alarm": (None, c_int64, py_object),
}
_WAIT_FOR_THE_DISK = ("python_commit", "python_finish")  # and so release the GIL

_process = ctypes.PyDLL(None)
_free = ctypes.PYFUNCTYPE(None, c_void_p)(("free", _process))
_found: dict[str, Any] = {}


def use(library: ctypes.PyDLL) -> None:
    """Has the whole package call a library that is not among the process's global symbols."""
    global _process
    _process = library


def library_in_use() -> ctypes.PyDLL:
    return _process


def find(name: str) -> Any:
    """None unless the library is loaded."""
    if name not in _found:
        symbol = getattr(_process, "gpumemtrace_" + name, None)
        if symbol is None:
            return None
        prototype = ctypes.CFUNCTYPE if name in _WAIT_FOR_THE_DISK else ctypes.PYFUNCTYPE
        _found[name] = prototype(*_SIGNATURES[name])(ctypes.cast(symbol, c_void_p).value or 0)
    return _found[name]


def call(name: str, *arguments: object) -> Any:
    """Does nothing unless the library is loaded."""
    function = find(name)
    return function(*arguments) if function else None


def call_for_text(name: str, *arguments: object) -> bytes | None:
    address = call(name, *arguments)
    if not address:
        return None
    text = ctypes.string_at(address)
    _free(address)
    return text


def call_for_table(name: str, *arguments: object) -> list[list[int]]:
    return [list(map(int, line.split())) for line in (call_for_text(name, *arguments) or b"").splitlines()]
