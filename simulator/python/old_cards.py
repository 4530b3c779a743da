"""PyTorch refuses cuDNN 9.11 on a card before Turing, and so never gets as far as a launch.

It goes by the stand-in's version. The version that it was built with is the one that it would really load.
"""

from __future__ import annotations

import functools

from .imports import after_import
from .log import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def wrap_version_check(module: Any) -> None:
    module = getattr(module, "m", module)  # It puts a wrapper in its own place.
    check = module._init

    @functools.wraps(check)
    def check_own_version() -> Any:
        try:
            return check()
        except RuntimeError as error:
            if "SM < 7.5" not in str(error):
                raise
            version = module._cudnn.getCompileVersion()[:2]
            if version < (9, 11):
                return True
            log("no-code", "cuDNN {}.{} has code for sm_75 and later".format(*version))
            raise

    module._init = check_own_version


after_import({"torch.backends.cudnn": wrap_version_check}.get)
