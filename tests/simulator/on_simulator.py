"""Runs the body of a test in a process of its own, on simulated GPUs."""

from __future__ import annotations

import functools
import os
import re
import subprocess
from pathlib import Path
from typing import Callable

from support import PYTHON, TOOL

KIB, MIB, GIB = 2**10, 2**20, 2**30
CONTEXT_COST = 530 * MIB
HERE = Path(__file__).parent

Test = Callable[..., None]


def simulate(machine: str, *command: object, **variables: str) -> subprocess.CompletedProcess[str]:
    ignored = ("CUDA_VISIBLE_DEVICES", "PYTORCH_", "GPUMEMTRACE_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    environment.update(variables, PYTHONPATH=f"{HERE}:{HERE.parent}")
    arguments = [str(part) for part in (TOOL, "simulate", machine, "--", *command)]
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=300)


def on_simulator(machine: str, says: tuple[str, ...] = (), **settings: object) -> Callable[[Test], Test]:
    """The simulator must print one message for each pattern in `says`. Parameters must survive `repr`.

    A setting such as `kernel=5` stands for GPUMEMTRACE_SIM_KERNEL=5.
    """
    variables = {f"GPUMEMTRACE_SIM_{name.upper()}": str(value) for name, value in settings.items()}

    def decorate(test: Test) -> Test:
        @functools.wraps(test)
        def run(**parameters: object) -> None:
            call = f"from {test.__module__} import {test.__name__} as t; t.__wrapped__(**{parameters!r})"
            result = simulate(machine, PYTHON, "-c", call, **variables)
            assert result.returncode == 0, result.stdout + result.stderr
            prefix = "gpumemtrace simulator: "
            said = [line for line in result.stderr.splitlines() if line.startswith(prefix)]
            assert len(said) == len(says) and all(map(re.search, says, said)), result.stderr

        return run

    return decorate
