"""Keeps what a simulated job computes out of the cache of Hugging Face's Datasets."""

from __future__ import annotations

import glob
import os
from typing import Any, Callable

from .imports import after_import, wrap


def map_into_temporary_files(module: Any) -> None:
    """A real run would take a mapped column of made-up values for its own. Earlier results are still read."""

    def choose(usual: Callable[..., str], *args: Any, **kwargs: Any) -> str:
        path = usual(*args, **kwargs)
        # Each worker adds its number to the name.
        if glob.glob(f"{glob.escape(os.path.splitext(path)[0])}*"):
            return path
        return os.path.join(module.get_temporary_cache_files_directory(), os.path.basename(path))

    wrap(module.Dataset, "_get_cache_file_path", choose)


after_import({"datasets.arrow_dataset": map_into_temporary_files}.get)
