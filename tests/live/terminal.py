"""A shell with job control, on a pseudo-terminal whose output a terminal emulator draws."""

import fcntl
import os
import pty
import re
import select
import shlex
import struct
import subprocess
import termios
import time

import pyte

SECOND_SCREEN = 1049 << 5  # as pyte numbers private modes


class Terminal:
    def __init__(self, columns=100, rows=30, **variables):
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.descriptor, theirs = pty.openpty()
        self.resize(columns, rows)
        self.first_modes = termios.tcgetattr(self.descriptor)
        env = {"PATH": os.environ["PATH"], "TERM": "xterm", "PS1": "ready> ", **variables}
        # Unlike bash, dash does not fix a terminal that a command has left in disorder.
        shell = ["setsid", "--ctty", "env", "--default-signal", "dash", "-i"]
        self.shell = subprocess.Popen(shell, stdin=theirs, stdout=theirs, stderr=theirs, env=env)
        os.close(theirs)
        self.wait_for("ready>")

    def close(self):
        os.close(self.descriptor)
        self.shell.wait(timeout=60)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self.screen.erase_in_display(2)
        fcntl.ioctl(self.descriptor, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def press(self, keys):
        os.write(self.descriptor, keys.encode())

    def start(self, *words):
        self.press(shlex.join(str(word) for word in words) + '; echo "status $?"\n')

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_for(self, pattern):
        deadline = time.monotonic() + 120
        while True:
            if select.select([self.descriptor], [], [], 0.02)[0]:
                self.stream.feed(os.read(self.descriptor, 1 << 16))
            elif match := re.search(pattern, self.text, re.MULTILINE):
                return match
            assert time.monotonic() < deadline, f"no {pattern} in:\n{self.text}"

    @property
    def styles(self):
        return {(cell.fg, cell.bold) for row in self.screen.buffer.values() for cell in row.values()}

    @property
    def is_as_found(self):
        return (
            termios.tcgetattr(self.descriptor) == self.first_modes
            and not self.screen.cursor.hidden
            and SECOND_SCREEN not in self.screen.mode
            and pyte.modes.DECAWM in self.screen.mode
        )
