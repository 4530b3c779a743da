"""Changes the job's modules as they are imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    ChangeFor = Callable[[str], "Callable[[Any], None] | None"]


class Finder:
    """Leaves the finding to the others, and changes a module once it has been run."""

    def __init__(self, change_for: ChangeFor) -> None:
        self.change_for = change_for

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        change = self.change_for(name)
        if change is None:
            return None
        later = [
            finder
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]
            if hasattr(finder, "find_spec")
        ]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def run(module: Any) -> None:
            execute(module)
            # Some loaders serve many modules.
            if module.__name__ == name:
                change(module)

        spec.loader.exec_module = run
        return spec


def after_import(change_for: ChangeFor) -> None:
    """`change_for` gives the function that changes the module of a name, or None."""
    sys.meta_path.insert(0, Finder(change_for))
    for name, module in list(sys.modules.items()):
        change = change_for(name)
        if change is not None:
            change(module)


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Has `around` called in its place, with the function as its first argument."""
    import functools

    member = vars(owner)[name]
    is_decorated = isinstance(member, (classmethod, staticmethod))
    function = member.__func__ if is_decorated else member

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(function, *args, **kwargs)

    setattr(owner, name, type(member)(wrapper) if is_decorated else wrapper)
