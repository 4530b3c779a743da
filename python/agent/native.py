"""The functions of libgpumemtrace.so. preload/agent/ declares and explains them."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_uint64, py_object
from typing import Any

# The result, then the parameters.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "watch": (None, py_object, py_object, py_object, c_char_p, c_char_p, c_char_p, c_int),
    "set_error_judge": (None, py_object),
    "set_callbacks": (None, py_object, py_object, py_object, py_object),
    "turn_off": (None,),
    "run_aside": (None, py_object, c_double),
    "wait_for_inspection": (None, c_double),
    "unless_in_backward": (py_object, py_object, py_object),
    "observe_cuda": (None,),
    "observe_failure": (None, c_int64, c_int64, c_int64, c_int64),
    "is_recording": (c_bool,),
    "add_notice": (None, c_char_p),
    "add_lasting_fact": (None, c_char_p, c_char_p),
    "commit_now": (None,),
    "add_label": (None, c_uint64, c_char_p, c_char_p, c_char_p, c_int, c_bool),
    "add_module_name": (None, c_uint64, c_char_p),
    "add_fact": (None, c_char_p, c_char_p),
    "submit_census": (None, c_int),
    "choose_blocks": (POINTER(c_int64), c_int, POINTER(c_int64)),
    "add_holder": (None, c_uint64, c_char_p, c_char_p, c_int64),
    "submit_holders": (None,),
    "offer_search": (None, py_object),
    "frame_slot": (py_object, py_object, c_int),
}
addresses: dict[str, int] = {}


def __getattr__(name: str) -> Any:
    if name not in SIGNATURES:
        raise AttributeError(name)
    globals()[name] = ctypes.PYFUNCTYPE(*SIGNATURES[name])(addresses[name])
    return globals()[name]


def objects(*things: object) -> list[object]:
    """For passing the job's objects, which ctypes would otherwise ask for their `__class__`."""
    return [py_object(thing) for thing in things]


def text(value: str) -> bytes:
    return value.encode(errors="backslashreplace")
