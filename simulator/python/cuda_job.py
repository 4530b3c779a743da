"""Runs in every Python that loads CUDA code."""

import os

from . import branches  # noqa: F401

if os.environ.get("GPUMEMTRACE_SIM_VALUES") != "0":
    from . import values  # noqa: F401

for variable, module in {"NO_WEIGHTS": "weights", "STEPS": "steps", "RANK": "one_rank"}.items():
    if os.environ.get(f"GPUMEMTRACE_SIM_{variable}"):
        __import__(f"{__package__}.{module}")
