"""Lists the tests that took the most GPU memory."""

from __future__ import annotations

from typing import Any, NamedTuple

import pytest

from .. import recording
from ..errors import Error
from ..explanation import explain
from ..words import printable, size_text
from . import tally
from .start import is_simulated


class _Row(NamedTuple):
    bytes: int
    test: str
    line: str


def _largest_line(peak: tally.Peak) -> str:
    holders = explain(tally.committed_trace(), peak.shares)
    line = max((line for holder in holders for line in holder.lines), key=lambda line: line.bytes)
    return f"{size_text(line.bytes)} at {line.text}"


class Hungriest:
    """Under xdist each worker has one, and hands its rows to the controller's."""

    NAME = "gpumemtrace-hungriest"

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._most: int = config.option.gpumemtrace_top
        if self._most < 0:
            raise pytest.UsageError(f"--gpumemtrace-top must be 0 or more, not {self._most}")
        self._peaks: list[tuple[str, tally.Peak]] = []
        self._rows: list[_Row] = []
        self._troubles: list[str] = []

    def add(self, test: str) -> None:
        """For a test that has ended, while its tally is still open."""
        try:
            reading = tally.Reading()
            if reading.misses_tensors:
                raise Error("PyTorch's tensors are not being reported")
            if (peak := reading.peak()).bytes:
                self._peaks = sorted([*self._peaks, (test, peak)], key=lambda row: -row[1].bytes)[
                    : self._most
                ]
        except (Error, OSError) as error:
            self._troubles.append(str(error))

    def pytest_sessionfinish(self) -> None:
        if recording.has_lost_events():
            self._troubles.append("the recording has lost events or has stopped")
        for test, peak in self._peaks:
            try:
                line = _largest_line(peak)
            except (Error, OSError) as error:
                line = f"its line is not known: {error}"
            self._rows.append(_Row(peak.bytes, test, line))
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[self.NAME] = [tuple(row) for row in self._rows], self._troubles

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        rows, troubles = getattr(node, "workeroutput", {}).get(self.NAME, ((), ["a worker has crashed"]))
        self._rows += map(_Row._make, rows)
        self._troubles += troubles

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._most or self._config.option.collectonly:
            return
        terminalreporter.section("hungriest tests" + (", on simulated GPUs" if is_simulated() else ""))
        rows = sorted(set(self._rows), key=lambda row: (-row.bytes, row.test))[: self._most]
        lines = [f"{size_text(row.bytes):>10}  {row.test}  ({row.line})" for row in rows]
        lines += [f"This list may be wrong: {trouble}" for trouble in dict.fromkeys(self._troubles)]
        for line in lines or ["No test allocated GPU memory."]:
            terminalreporter.write_line(printable(line))
