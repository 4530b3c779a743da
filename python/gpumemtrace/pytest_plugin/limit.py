"""The check of `limit_gpu_memory`."""

from __future__ import annotations

import ctypes
import sys
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Iterator

from .. import native
from ..blocks import live_blocks, search
from ..explanation import Share, explain, listed
from ..words import size_text
from . import tally

# Beyond the limit, the first few new peaks are each searched, and then only those that are this much higher.
_FIRST_SEARCHES, _GROWTH = 8, 1.125
_SECONDS_FOR_A_SEARCH = 5.0


class Limit:
    """The holders are gone when the test has ended, so they are looked for as it goes beyond its limit."""

    def __init__(self, size: int, function_name: str) -> None:
        self._size = self._next_search = size
        self._function_name = function_name
        self._frame: FrameType | None = None  # the test's, once it is beyond its limit
        self._searches = 0
        self._seen: dict[int, list[Share]] = {}  # by site: its blocks, when it had the most

    @contextmanager
    def watching(self) -> Iterator[None]:
        native.call("python_set_alarm", self._size, self._on_alarm)
        try:
            yield
        finally:
            native.call("python_set_alarm", 0, ctypes.py_object())
            self._frame = None

    def _on_alarm(self) -> None:
        # This runs inside the test, which may be short of stack or have replaced anything.
        with suppress(Exception):
            blocks = [block for block in live_blocks(only_tallied=True) if block.is_tensor]
            peak = tally.Reading().peak_of_tensors()
            if peak > self._next_search:
                self._remember(search(blocks, _SECONDS_FOR_A_SEARCH, nearby_only=True))
                for frame, _ in traceback.walk_stack(sys._getframe()):
                    if frame.f_code.co_name == self._function_name:
                        self._frame = frame
                self._searches += 1
                self._next_search = peak if self._searches < _FIRST_SEARCHES else int(peak * _GROWTH)
            live: Counter[int] = Counter()
            for block in blocks:
                live[block.device] += block.bytes
            native.call("python_set_alarm", self._next_search - max(live.values(), default=0), self._on_alarm)

    def search_at_return(self) -> None:
        """The block that raised the last alarm had no name yet. The test's frame still has its variables."""
        frame, self._frame = self._frame, None
        if frame:
            blocks = [block for block in live_blocks(only_tallied=True) if block.site not in self._seen]
            variables = {f"{self._function_name}(): ": dict(frame.f_locals)}
            self._remember(search(blocks, _SECONDS_FOR_A_SEARCH, nearby_only=True, extra_roots=variables))

    def _remember(self, shares: list[Share]) -> None:
        by_site: dict[int, list[Share]] = {}
        for share in shares:
            if share.path:
                by_site.setdefault(share.site, []).append(share)
        for site, held in by_site.items():
            if len(held) >= len(self._seen.get(site, ())):
                self._seen[site] = held

    def _with_holders(self, whole: Share) -> Iterator[Share]:
        """A site's bytes at the peak, divided as they were when it was searched."""
        seen = self._seen.get(whole.site)
        if not seen:
            yield whole
            return
        paths: dict[str, list[Share]] = {}
        for share in seen:
            paths.setdefault(share.path, []).append(share)
        ranked = sorted(paths.values(), key=lambda shares: sum(share.bytes for share in shares))
        size, blocks = whole.bytes, whole.blocks
        # What the site has gained since then goes to its largest holder.
        for shares in ranked[:-1]:
            for share in shares:
                if share.bytes < size and blocks > 1:
                    size, blocks = size - share.bytes, blocks - 1
                    yield share
        largest = ranked[-1]
        visible = sum(share.visible_bytes for share in largest) * blocks // len(largest)
        yield largest[0]._replace(bytes=size, blocks=blocks, visible_bytes=visible)

    def breach(self, peak: tally.Peak) -> str | None:
        if peak.bytes <= self._size:
            return None
        shares = [share for whole in peak.shares for share in self._with_holders(whole)]
        headline = (
            f"the test took {size_text(peak.bytes)} on GPU {peak.device}, "
            f"{size_text(peak.bytes - self._size)} over its limit of {size_text(self._size)}. At the peak:"
        )
        return "\n".join([headline, *listed(explain(tally.committed_trace(), shares))])
