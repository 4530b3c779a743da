"""What the installed kernel runs: ipykernel, under the preload and with the extension.

A kernel's specification could set LD_PRELOAD, but not add to one that may be unset.
"""

import os
import sys


def main() -> None:
    # As in ipykernel's own launcher, the notebook's folder must not shadow the standard library.
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    from .. import recording, restart
    from ..errors import Error

    command = [sys.executable, "-m", "ipykernel_launcher", *sys.argv[1:], "--ext", "gpumemtrace"]
    try:
        environment = dict(os.environ) if recording.is_active() else restart.preloading_environment()
    except (Error, OSError) as error:
        sys.exit(f"gpumemtrace: this kernel cannot start: {error}")
    restart.become(command, environment)


if __name__ == "__main__":
    main()
