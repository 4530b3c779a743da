"""Finds what one run of a cell made, and a later run of it asked for again."""

from __future__ import annotations

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Sequence

from .. import command
from ..blocks import live_blocks
from .cells import Run


@dataclass
class Rerun:
    """The earlier runs of one cell, on one GPU."""

    device: int
    latest: Run
    peak_bytes: int  # of the GPU's tensors
    earlier: set[Run] = field(default_factory=set)
    sites: set[int] = field(default_factory=set)
    live_bytes: int = 0
    bytes_at_peak: int = 0  # beside a later run's copy


def _work_of(request: dict[str, Any]) -> tuple[object, ...]:
    """Only a statement's head counts, since a cell is mostly run again with other arguments."""
    return request["device"], re.split(r"[=(]", request["statement"])[0].strip(), request["calls"]


def find_reruns(trace: Path, runs: Sequence[Run]) -> list[Rerun]:
    listing = json.loads(command.run("python-cells", trace))
    live: Counter[int] = Counter()
    workspaces: Counter[int] = Counter()
    for block in live_blocks():
        (workspaces if block.is_workspace else live)[block.site] += block.bytes
    by_name = {run.name: run for run in runs}
    alike: dict[object, list[tuple[Run, Any]]] = {}
    for request in listing["requests"]:
        if request["cell"] in by_name:
            run = by_name[request["cell"]]
            alike.setdefault((run.cell, _work_of(request)), []).append((run, request))
    found: dict[tuple[str, int], Rerun] = {}
    for requests in alike.values():
        latest = max(run for run, _ in requests)
        last_at_peak = max((run for run, request in requests if request["bytes_at_peak"]), default=None)
        for run, request in requests:
            site, device = request["site"], request["device"]
            is_doubled = last_at_peak is not None and run < last_at_peak
            at_peak = max(0, request["bytes_at_peak"] - workspaces[site]) if is_doubled else 0
            if run == latest or not site or not (live[site] or at_peak):
                continue
            rerun = found.setdefault((run.cell, device), Rerun(device, latest, listing["peaks"][str(device)]))
            rerun.latest = max(rerun.latest, latest)
            rerun.earlier.add(run)
            rerun.sites |= {site} if live[site] else set()
            rerun.live_bytes += live[site]
            rerun.bytes_at_peak += at_peak
    return sorted(found.values(), key=lambda rerun: -max(rerun.live_bytes, rerun.bytes_at_peak))
