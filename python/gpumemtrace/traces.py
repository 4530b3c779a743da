"""Reads a job's traces into plain tables."""

from __future__ import annotations

import json
import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict, List

from . import command, recording
from .errors import Error

Table = List[Dict[str, Any]]


@dataclass(frozen=True)
class Job:
    """Each table is a list of dicts, for `pandas.DataFrame`. docs/reference/api.md has the columns."""

    paths: tuple[Path, ...]
    summary: dict[str, Any] = field(repr=False)  # as `summary --json`
    findings: Table = field(repr=False)
    unclear_growth: Table = field(repr=False)
    failures: Table = field(repr=False)
    phases: Table = field(repr=False)
    timeline: Table = field(repr=False)
    spans: Table = field(repr=False)
    marks: Table = field(repr=False)

    def text(self, brief: bool = False) -> str:
        """What `gpumemtrace summary` prints for the traces now."""
        return command.run("summary", *(["--brief"] if brief else []), *self.paths)


def _with_place(row: dict[str, Any], location: dict[str, Any] | None) -> dict[str, Any]:
    return {**row, **{name: (location or {}).get(name) for name in ("file", "line", "function", "source")}}


def _flat_finding(finding: dict[str, Any]) -> dict[str, Any]:
    holder = next((holder["path"] for holder in finding["holders"]), None)
    return {**_with_place(finding, next(iter(finding["locations"]), None)), "holder": holder}


def _own_trace() -> Path:
    trace = recording.commit()
    if trace is None and recording.is_active():
        raise Error("this process has no trace: it has not used a GPU, or its recording has stopped")
    if trace is None:
        raise Error(f"give a trace's path, or record this process: {recording.HOW_TO_RECORD}")
    return trace


def load(*paths: str | os.PathLike[str]) -> Job:
    """Reads trace files, or a folder of one job's. With no path, it reads this process's trace so far."""
    whole = tuple(Path(path).absolute() for path in paths) or (_own_trace(),)
    tables = json.loads(command.run("python-load", *whole))
    summary = tables["summary"]
    if summary["job"]["runs_text"]:
        warnings.warn(summary["job"]["runs_text"], stacklevel=2)
    return Job(
        whole,
        summary,
        findings=[_flat_finding(finding) for finding in summary["findings"]],
        unclear_growth=[_flat_finding(growth) for growth in summary["unclear_growth"]],
        failures=[_with_place(failure, failure["location"]) for failure in summary["failures"]],
        phases=summary["phases"],
        timeline=tables["timeline"],
        spans=sorted(tables["spans"], key=_by_time),
        marks=sorted(tables["marks"], key=_by_time),
    )


def _by_time(row: dict[str, Any]) -> tuple[int, float]:
    return row["process_index"], row["start_seconds"]
