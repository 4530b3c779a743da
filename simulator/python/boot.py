"""Makes this folder the package gpumemtrace_simulator. It is built into the library, which calls `start`.

Python may be anywhere in its own start, so only the frozen importer is used.
"""

from __future__ import annotations

import _frozen_importlib_external as importer
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

PACKAGE = "gpumemtrace_simulator"


def start(folder: str, module: str) -> None:
    class Loader(importer.SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType:
            """Under a name that tells the recorder that it is not the job's code."""
            name = f"<gpumemtrace>/simulator{self.path[len(folder) :]}"
            return compile(self.get_data(self.path), name, "exec", dont_inherit=True)

    def finder_of(path: str) -> importer.FileFinder:
        if not f"{path}/".startswith(f"{folder}/"):
            raise ImportError(path)
        return importer.FileFinder(path, (Loader, [".py"]))

    if PACKAGE not in sys.modules:
        sys.path_hooks.insert(0, finder_of)
        sys.modules[PACKAGE] = type(sys)(PACKAGE)
        sys.modules[PACKAGE].__path__ = [folder]
    __import__(f"{PACKAGE}.{module}")
