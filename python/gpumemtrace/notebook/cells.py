"""Makes each run of a cell a phase, and gives its code the name that the notebook shows: In[3]."""

from __future__ import annotations

import linecache
import re
import sys
from contextlib import ExitStack
from typing import Any, NamedTuple

from ..labels import phase
from . import native

# The names under which %%time compiles any cell's body.
_TIMED_FILES = ("<timed exec>", "<timed eval>")


class Run(NamedTuple):
    number: int
    text: str
    cell: str  # the front end's name for it, or its text where that sends none

    @property
    def name(self) -> str:
        return f"In[{self.number}]"


def _count_blank_lines(text: str) -> int:
    """IPython drops those at the top before it compiles."""
    return text.count("\n", 0, len(text) - len(text.lstrip()))


class Cells:
    def __init__(self, shell: Any) -> None:
        self.runs: list[Run] = []
        self._announced: Any = None  # a cell that has yet to be compiled
        self._current: Run | None = None
        self._under_way = ExitStack()
        self._name_earlier_cells(shell.history_manager.input_hist_parsed)
        typed = shell.history_manager.input_hist_raw
        if len(typed) > 1:  # The rest of the cell that loads the extension may use the GPU.
            request = getattr(shell, "parent_header", {}).get("metadata", {})
            self._begin(len(typed) - 1, typed[-1], request.get("cellId"))
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)
        # No event tells a cell's file name, and changing that name would break the debugger.
        self._cache = shell.compile.cache
        shell.compile.cache = self._cache_and_name

    def _begin(self, number: int, text: str, cell_id: str | None) -> Run:
        run = self._current = Run(number, text, cell_id or text.strip())
        self.runs.append(run)
        self._under_way.callback(native.call, "end_loop")
        self._under_way.enter_context(phase(run.name))
        return run

    @staticmethod
    def _name_earlier_cells(inputs: list[str]) -> None:
        """Their functions may yet be called."""
        numbers = {text.strip(): number for number, text in enumerate(inputs) if number}
        for file, entry in linecache.cache.copy().items():
            if len(entry) == 4 and entry[1] is None:  # It was never read from a disk.
                text = "".join(entry[2])
                if text.strip() in numbers:
                    cell = f"In[{numbers[text.strip()]}]"
                    native.call("add_cell", cell, text)
                    native.call("place_file", file, cell, 0, False)

    # What stores no history is a front end's own code, or a cell's body that a magic runs.
    def _before_cell(self, info: Any) -> None:
        if info.store_history:
            self._end()
            self._announced = info

    def _after_cell(self, result: Any) -> None:
        if result is None or result.info.store_history:
            self._end()

    def _end(self) -> None:
        self._announced = self._current = None
        self._under_way.close()

    def _cache_and_name(self, transformed_code: str, number: int = 0, *rest: Any, **options: Any) -> str:
        file: str = self._cache(transformed_code, number, *rest, **options)
        try:
            self._name(file, transformed_code, number, options.get("raw_code") or transformed_code)
        except Exception as error:  # It would keep the cell from running.
            print(f"gpumemtrace: cannot name this cell: {error!r}", file=sys.stderr)
        return file

    def _name(self, file: str, compiled: str, number: int, typed: str) -> None:
        info, self._announced = self._announced, None
        if info:
            run = self._begin(number, info.raw_cell, getattr(info, "cell_id", None))
            native.call("add_cell", run.name, run.text)
        elif self._current and self._current.text.rstrip().endswith(typed.rstrip()):
            run = self._current
        else:
            return
        body = typed.strip()
        first_line = run.text.count("\n", 0, run.text.rfind(body))
        if info and not body.startswith("%%") and compiled.strip().count("\n") != body.count("\n"):
            # A magic that goes on over several lines has become one.
            native.call("add_cell", run.name, compiled)
            first_line = 0
        native.call("place_file", file, run.name, first_line, False)
        if re.match(r"%%time\s", body):
            first_line += 1 + _count_blank_lines(body.partition("\n")[2])
            for timed in _TIMED_FILES:
                native.call("place_file", timed, run.name, first_line, True)
                self._under_way.callback(native.call, "place_file", timed, "", 0, True)
