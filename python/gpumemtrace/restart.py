"""Starts this process's command again, under the preload."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Mapping, NoReturn, Sequence

from . import installation
from .errors import Error


def own_command() -> list[str]:
    """With the interpreter's own options, which sys.argv lacks."""
    words = getattr(sys, "orig_argv", None)
    if words is None:  # before Python 3.10
        words = [os.fsdecode(word) for word in Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]]
    return [sys.executable, *words[1:]]


def preloading_environment() -> dict[str, str]:
    library = installation.library()
    others = os.environ.get("LD_PRELOAD", "")
    if library.name in (os.path.basename(entry) for entry in re.split("[ :]", others)):
        raise Error(f"LD_PRELOAD names {library.name}, but this version of it is not loaded: {others}")
    # LD_PRELOAD splits at these, and has no way to quote them.
    if re.search("[ :]", str(library)):
        link = Path(tempfile.mkdtemp(prefix="gpumemtrace-")) / "lib"
        link.symlink_to(library.parent)
        library = link / library.name
    return {**os.environ, "LD_PRELOAD": f"{library}:{others}" if others else str(library)}


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os.execve(command[0], list(command), environment)
