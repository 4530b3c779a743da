"""Names the places where the standard library and IPython keep the job's objects."""

from __future__ import annotations

import signal
import sys
import threading
import weakref
from typing import TYPE_CHECKING, Any, Dict, Mapping, NamedTuple

from ..inventory.reading import attributes
from .notebook import notebook_in

if TYPE_CHECKING:
    from ..names import Trait

Namespace = Dict[str, Any]

# Bound now, because a job may replace them. The public `getsignal` would hash the handler.
_handler_of = sys.modules["_signal"].getsignal
_SIGNALS = {f"({number.name})": number.value for number in signal.Signals}


class Root(NamedTuple):
    group: str  # holders::Group
    prefix: str  # what is written before the variables' names
    trait: Trait | None
    variables: Namespace  # A key that is no string adds nothing to the prefix.


def extra_roots(variables: Mapping[str, Namespace]) -> tuple[Root, ...]:
    handlers = {name: _handler_of(number) for name, number in _SIGNALS.items()}
    return (
        *_notebook_roots(),
        Root("interpreter", "signal.getsignal", "signal", handlers),
        Root("interpreter", "weakref.finalize[*]", "finalizer", vars(weakref.finalize)["_registry"]),
        Root("interpreter", "threading.enumerate()[*]", "thread", vars(threading)["_active"]),
        *(Root("library-frames", prefix, None, dict(namespace)) for prefix, namespace in variables.items()),
    )


def _notebook_roots() -> list[Root]:
    notebook = notebook_in(attributes(sys.modules.get("__main__")))
    if notebook is None:
        return []
    return [
        Root("user-frames", "", None, notebook.variables),
        Root("notebook", "", "cell-output", notebook.outputs),
        Root("notebook", "", "last-error", notebook.last_error),
        Root("hidden", "get_ipython()", "library", notebook.plumbing),
    ]
