"""Runs a page's code blocks in one folder, as a reader would. CONTRIBUTING.md says how to write them."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from support import JOBS, PREFIX, PYTHON, ROOT, UNHURRIED, execute, on_gpus, write_job

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|//) (\w+\.\w+)\n")
OMITTED = "..."
METRICS_PORT = "9835"
FLAMEGRAPH_FOLDER = "/usr/share/perl5/Devel/NYTProf"

# What a page calls `train.py`, unless it shows one. It needs no PyTorch, so it starts at once.
TRAIN = """
    import driver

    driver.start()
    for step in range(20):
        driver.free(driver.allocate(8 * driver.MIB))
"""
REPOSITORY = """
    git init && git add train.py
    git -c user.name=Reader -c user.email=reader@example.com -c commit.gpgsign=false commit -m Train
    git update-ref refs/remotes/origin/main HEAD
"""


def block_that_begins(page, start):
    (text,) = [text for _, text in BLOCK.findall((ROOT / page).read_text()) if text.startswith(start)]
    return text


def commands_of(language, text):
    """Pairs of a command and the output that is shown for it."""
    if language == "sh":
        return [(text, "")]
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)


def paragraphs(text):
    return [
        part.strip("\n")
        for part in re.split(rf"\n\n+|^{re.escape(OMITTED)}$", text, flags=re.M)
        if part.strip()
    ]


def first_word(paragraph):
    return re.sub(r"\d+", "0", paragraph.split()[0])


def excerpt(printed, shown):
    """The paragraphs of an output that begin with the same words as those that are shown."""
    wanted = [first_word(paragraph) for paragraph in paragraphs(shown)]
    if not wanted:
        return ""
    text = ""
    for paragraph in paragraphs(printed):
        after_gap = not text or text.endswith(f"{OMITTED}\n")
        if wanted and first_word(paragraph) == wanted[0]:
            wanted.pop(0)
            text += f"{paragraph}\n" if after_gap else f"\n{paragraph}\n"
        elif not text.endswith(f"{OMITTED}\n"):
            text += f"{OMITTED}\n"
    assert not wanted, f"no paragraph begins with {wanted[0]!r} in:\n{printed}"
    return text


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


class Shell:
    def __init__(self, home: Path, programs: Path = PYTHON.parent, timeout: int = 600):
        self.programs, self.timeout = programs, timeout
        self.folder = home / "project"
        self.groups = []
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        write_job(self.folder, TRAIN, "train.py")
        execute("sh", "-ec", REPOSITORY, cwd=self.folder)

    def run(self, command):
        """Its stdout and stderr together. It must exit with 0, or as its comment says: `# exits with 1`."""
        (status,) = re.findall(r"# exits with (\d+)", command) or ["0"]
        path = f"{PREFIX}/bin:{self.programs}:/usr/bin:/bin:{FLAMEGRAPH_FOLDER}"
        imports = os.pathsep.join(filter(None, [str(JOBS), os.environ.get("PYTHONPATH")]))
        env = {**os.environ, **UNHURRIED, "PATH": path, "PYTHONPATH": imports, "PYTEST_ADDOPTS": ""}
        env.update(JUPYTER_DATA_DIR=str(self.folder / "jupyter"), no_proxy="127.0.0.1")
        # The preload that a command sets replaces the simulator's, of which TRAIN needs only the driver.
        gpus = [] if "simulate" in command else on_gpus("8x24GiB")
        # A pipe would stay open while a command runs in the background.
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(
                [*gpus, "bash", "-ec", command.replace(METRICS_PORT, free_port())],
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            self.groups.append(process.pid)
            process.wait(timeout=self.timeout)
            output.seek(0)
            printed = output.read()
        assert process.returncode == int(status), f"{command}\n{printed}"
        return printed

    def close(self):
        for group in self.groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGTERM)
