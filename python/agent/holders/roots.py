"""Where paths begin: the variables of running frames and of modules."""

from __future__ import annotations

import os
import sys
from types import FrameType, ModuleType
from typing import Any, Callable, Dict, Iterable, Mapping, Tuple

from .holder import CELL_OUTPUT, LAST_ERROR, LIBRARY
from .kinds import namespace_of, qualified_name_of
from .notebook import Notebook, notebook_in

VariablesOf = Callable[[FrameType], Iterable[Tuple[str, object]]]
Namespace = Dict[str, Any]

_CO_OPTIMIZED = 1  # Set for functions, whose variables are not in a dict.
_PYTHONS_OWN = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
_OURS = __name__.partition(".")[0] + "."  # the agent, and the package that a job imports
_globals_of: Callable[[object], Namespace] = vars(ModuleType)["__dict__"].__get__


class Root:
    """How paths that begin in one namespace are written."""

    __slots__ = ("prefix", "trait")

    def __init__(self, prefix: str, trait: str = "") -> None:
        self.prefix = prefix
        self.trait = trait


def _text(namespace: Any, name: str) -> str:
    value = dict.get(namespace, name)
    return value if type(value) is str else ""


def _is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def _is_users(file: str) -> bool:
    return not _is_installed(file) and not file.startswith(_PYTHONS_OWN)


def _is_ours(namespace: Namespace) -> bool:
    return (_text(namespace, "__name__") + ".").startswith(_OURS)


def _innermost_frames() -> Iterable[FrameType]:
    return sys._current_frames().values()


def running_frames() -> list[FrameType]:
    """The other threads' frames, outermost first, beginning with the main thread."""
    frames: list[FrameType] = []
    # This thread is known by its frame, since gevent replaces the functions that name threads. The
    # interpreter lists the newest thread first.
    for innermost in [
        frame for frame in _innermost_frames() if frame.f_code is not _innermost_frames.__code__
    ]:
        frame: FrameType | None = innermost
        while frame is not None:
            frames.append(frame)
            frame = frame.f_back
    return frames[::-1]


class Roots:
    """The namespaces, in five groups of falling interest."""

    def __init__(self, variables_of: VariablesOf, extra_roots: Mapping[str, Namespace]) -> None:
        self.user_frames: list[Namespace] = []
        self.user_modules: list[Namespace] = []
        self.library_frames: list[Namespace] = []
        self.kept_by_notebook: list[Namespace] = []
        self.libraries: list[Namespace] = []
        self.notebook_plumbing: list[object] = []
        self._roots: dict[int, Root] = {}
        self._modules: dict[str, Root] = {}
        self._user_module_names: set[str] = set()
        self._frames = running_frames()
        for prefix, variables in extra_roots.items():
            self._roots[id(variables)] = Root(prefix)
            self.library_frames.append(variables)
        for module in list(sys.modules.values()):
            if issubclass(type(module), ModuleType):
                self._add_module(_globals_of(module))
        for frame in self._frames:
            self._add_module(frame.f_globals)  # Those of exec() and runpy are in no module.
            if frame.f_code.co_flags & _CO_OPTIMIZED and not _is_ours(frame.f_globals):
                self._add_frame(frame, variables_of)
        self._add_handled_exceptions()

    def fence(self) -> dict[int, object]:
        """What the search must not wander into, so that it meets each variable under its own name."""
        modules = list(sys.modules.values())
        others = [module for module in modules if issubclass(type(module), ModuleType)] + self._frames
        return {**dict.fromkeys(map(id, others + self.notebook_plumbing)), **self._roots}

    def is_users_class(self, cls: type) -> bool:
        return self._module_name(cls) in self._user_module_names

    def of_class(self, cls: type) -> Root:
        module = self._modules.get(self._module_name(cls)) or Root("")
        return Root(module.prefix + qualified_name_of(cls).replace(".<locals>", "()"), module.trait)

    @staticmethod
    def _module_name(cls: type) -> str:
        name = namespace_of(cls).get("__module__")
        return name if type(name) is str else ""

    def _add_module(self, namespace: Namespace | None) -> None:
        if namespace is None or id(namespace) in self._roots:
            return
        name, file = _text(namespace, "__name__"), _text(namespace, "__file__")
        is_main = name in ("__main__", "__mp_main__", "")
        root = Root("" if is_main else name + ".", LIBRARY if _is_installed(file) else "")
        self._roots[id(namespace)] = root
        # A launcher, such as ipykernel's, is called __main__ too.
        if name not in self._modules or not root.trait:
            self._modules[name] = root
        if not (file or is_main) or not _is_users(file) or _is_ours(namespace):
            self.libraries.append(namespace)
        else:
            self._user_module_names.add(name)
            notebook = notebook_in(namespace) if is_main else None
            if notebook:
                self._add_notebook(notebook)
            else:
                (self.user_frames if is_main else self.user_modules).append(namespace)

    def _add_notebook(self, notebook: Notebook) -> None:
        self.notebook_plumbing += notebook.plumbing
        for group, namespace, trait in (
            (self.user_frames, notebook.variables, ""),
            (self.kept_by_notebook, notebook.outputs, CELL_OUTPUT),
            (self.kept_by_notebook, notebook.last_error, LAST_ERROR),
            (self.libraries, notebook.shell, LIBRARY),
        ):
            self._roots[id(namespace)] = Root("", trait)
            group.append(namespace)

    def _add_frame(self, frame: FrameType, variables_of: VariablesOf) -> None:
        variables = {name: value for name, value in variables_of(frame) if name.isidentifier()}
        self._roots[id(variables)] = Root(f"{frame.f_code.co_name}(): ")
        (self.user_frames if _is_users(frame.f_code.co_filename) else self.library_frames).append(variables)

    def _add_handled_exceptions(self) -> None:
        """An `except` block keeps the failed call's frames, even if it gives the exception no name."""
        for handled in getattr(sys, "_current_exceptions", dict)().values():
            variables = {"exception()": handled[1] if type(handled) is tuple else handled}
            self._roots[id(variables)] = Root("sys.")
            self.library_frames.append(variables)
