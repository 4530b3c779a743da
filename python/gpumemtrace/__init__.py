"""Tells you why a job ran out of GPU memory. docs/reference/api.md is the guide."""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .errors import Error
    from .explanation import Holder, Line, Route
    from .held import Holders, holders
    from .labels import mark, phase, step
    from .recording import commit, is_active, metrics
    from .traces import Job, load

__all__ = [
    "Error",
    "Holder",
    "Holders",
    "Job",
    "Line",
    "Route",
    "commit",
    "holders",
    "is_active",
    "load",
    "mark",
    "metrics",
    "phase",
    "step",
]

# Every run of pytest imports this package, so its modules wait until they are wanted.
_MODULES = {
    "errors": ("Error",),
    "explanation": ("Holder", "Line", "Route"),
    "held": ("Holders", "holders"),
    "labels": ("mark", "phase", "step"),
    "recording": ("commit", "is_active", "metrics"),
    "traces": ("Job", "load"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: object) -> None:
    """IPython calls it for `%load_ext gpumemtrace`."""
    from .notebook.extension import load

    load(shell)
