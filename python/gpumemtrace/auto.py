"""`import gpumemtrace.auto`, as a script's first import, starts the script again under the preload."""

from __future__ import annotations

import os
import sys

from . import recording, restart
from .errors import Error


def _is_worker() -> bool:
    processes = sys.modules.get("multiprocessing.process")
    return "--multiprocessing-fork" in restart.own_command() or bool(processes and processes.parent_process())


def _check_script() -> None:
    """Only a script can be started again: anything else would lose its work, or repeat another's."""
    script = sys.argv[0] if getattr(sys, "argv", None) else ""
    if "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        raise Error("a notebook cannot be started again; use `%load_ext gpumemtrace`")
    if script in ("", "-") or hasattr(sys, "ps1"):
        raise Error("a session that reads its input cannot be started again; use `gpumemtrace run python`")
    if _is_worker():
        raise Error("a worker cannot be started again; import it first in the main script")
    if "PYTEST_VERSION" in os.environ and "_pytest" in sys.modules:
        raise Error("use `pytest --gpumemtrace`")
    if not sys.executable or not os.path.samefile(sys.executable, "/proc/self/exe"):
        raise Error("this Python is embedded in another program; start that with `gpumemtrace run`")
    if script not in ("-c", "-m") and not os.path.isfile(script) and not os.path.isdir(script):
        raise Error(f"{script!r} cannot be read again; import it before changing the working folder")


if not recording.is_active():
    try:
        _check_script()
        restart.become(restart.own_command(), restart.preloading_environment())
    except (Error, OSError) as error:
        print(f"gpumemtrace.auto: the job goes on unrecorded: {error}", file=sys.stderr)
