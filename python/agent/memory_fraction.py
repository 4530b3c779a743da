"""Records the share of a GPU that the job allows PyTorch, which otherwise shows only at a failure."""

from __future__ import annotations

import sys

from .reports import add_lasting_fact


def after_setting(fraction: float, device: object = None) -> None:
    """PyTorch's getter is not used, since some versions make a context to answer."""
    index = sys.modules["torch.cuda._utils"]._get_device_index(device, optional=True)
    add_lasting_fact("memory_fraction", float(fraction), index)
