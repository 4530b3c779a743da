"""`python -m gpumemtrace.notebook install` adds a kernel that has the preload."""

from __future__ import annotations

import argparse
import json
import platform
import sys
import tempfile
from pathlib import Path

from .. import installation


def install(name: str, prefix: str | None) -> str:
    """Returns the kernel's folder."""
    from ipykernel.kernelspec import get_kernel_dict
    from jupyter_client.kernelspec import KernelSpecManager

    installation.library()  # A kernel without it would fail only when it is chosen.
    specification = {
        **get_kernel_dict(),
        "argv": [sys.executable, "-m", "gpumemtrace.notebook.kernel", "-f", "{connection_file}"],
        "display_name": f"Python {platform.python_version()} ({name})",
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "kernel")  # Its mode is copied, and the scratch folder's is private.
        folder.mkdir()
        (folder / "kernel.json").write_text(json.dumps(specification, indent=1))
        return KernelSpecManager().install_kernel_spec(str(folder), name, user=not prefix, prefix=prefix)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m gpumemtrace.notebook", description="Adds a Jupyter kernel that records this Python."
    )
    parser.add_argument("action", choices=["install"])
    parser.add_argument("--name", default="gpumemtrace", help="the kernel's name; gpumemtrace unless given")
    parser.add_argument("--prefix", help="install under PREFIX/share/jupyter, and not for this user")
    options = parser.parse_args()
    try:
        folder = install(options.name, options.prefix)
    except ImportError as error:
        parser.exit(2, f"gpumemtrace: {error}. A kernel needs: {sys.executable} -m pip install ipykernel\n")
    except (OSError, ValueError) as error:
        parser.exit(2, f"gpumemtrace: cannot install the kernel: {error}\n")
    print(f"Installed {folder}\nChoose the kernel ({options.name}), and run %gpumemtrace in a cell.")


if __name__ == "__main__":
    main()
