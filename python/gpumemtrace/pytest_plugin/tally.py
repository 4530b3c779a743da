"""The blocks that one test makes, as preload/aggregate/tally.h counts them."""

from __future__ import annotations

from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from .. import native, recording
from ..errors import Error
from ..explanation import Share, explain

# What these take from CUDA is set up once, and would count against whichever test came first.
_SET_UP_ONCE = {"CUPTI", "NCCL", "PyTorch", "cuBLAS", "cuDNN", "cuFFT", "cuRAND", "cuSOLVER", "cuSPARSE"}


class Peak(NamedTuple):
    device: int
    shares: list[Share]  # one for each site, with no holder

    @property
    def bytes(self) -> int:
        return sum(share.bytes for share in self.shares)


@contextmanager
def counting() -> Iterator[None]:
    native.call("python_steer_tally", False, True)
    try:
        yield
    finally:
        native.call("python_steer_tally", False, False)


@contextmanager
def paused() -> Iterator[None]:
    native.call("python_steer_tally", True, True)
    try:
        yield
    finally:
        native.call("python_steer_tally", True, False)


def committed_trace() -> Path:
    trace = recording.commit()
    if trace is None:
        raise Error("the recording has stopped")
    return trace


class _Libraries:
    """Tells which of the driver's sites count, and asks the command only about new ones."""

    def __init__(self) -> None:
        self._counts: dict[int, bool] = {}

    def counted(self, shares: Sequence[Share]) -> list[Share]:
        new = [share for share in shares if share.site not in self._counts]
        for holder in explain(committed_trace(), new) if new else ():
            self._counts.update(dict.fromkeys(holder.sites, holder.library not in _SET_UP_ONCE))
        return [share for share in shares if self._counts[share.site]]


counted = _Libraries().counted


class Reading:
    """The peaks so far. It runs no command, so it can be taken in the middle of a test."""

    def __init__(self) -> None:
        rows = iter(native.call_for_table("python_tally"))
        self.misses_tensors = next(rows, None) == [1]
        self._peaks: list[tuple[int, list[Share], list[Share]]] = []
        for device, sites in rows:
            tensors: list[Share] = []
            others: list[Share] = []
            for site, size, blocks, is_tensor in islice(rows, sites):
                (tensors if is_tensor else others).append(Share(site, device, size, blocks))
            self._peaks.append((device, tensors, others))

    def peak_of_tensors(self) -> int:
        return max((Peak(device, tensors).bytes for device, tensors, _ in self._peaks), default=0)

    def peak(self) -> Peak:
        """On the GPU where it is highest."""
        peaks = [Peak(device, tensors + counted(others)) for device, tensors, others in self._peaks]
        return max(peaks, key=lambda peak: peak.bytes, default=Peak(0, []))
