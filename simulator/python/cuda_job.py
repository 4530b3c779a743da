"""Runs in every Python that loads CUDA code."""

import atexit
import os
import sys
import time

from . import branches, caches, values, vllm  # noqa: F401

if os.environ.get("GPUMEMTRACE_SIM_CAPABILITY") == "70":
    from . import old_cards  # noqa: F401

for variable, module in {"NO_WEIGHTS": "weights", "STEPS": "steps", "RANK": "one_rank"}.items():
    if os.environ.get(f"GPUMEMTRACE_SIM_{variable}"):
        __import__(f"{__package__}.{module}")


@atexit.register
def wait_for_autograd() -> None:
    """Its thread tidies up after `backward` returns, and aborts the job if Python has begun to end by then.

    With no GPU to wait for, a job that ends soon after a backward pass often gets there first.
    """
    if getattr(sys.modules.get("torch.cuda"), "_initialized", False):
        time.sleep(0.05)
