"""The parts of timers and resources that are easier said in Python."""
import time
from typing import NamedTuple

from . import _native
from ._stretch import Stretch


class TimerSummary(NamedTuple):
    count: int  # type: ignore[assignment]
    sum_ns: int
    min_ns: int
    max_ns: int
    second_max_ns: int
    p50_ns: int
    p90_ns: int
    p99_ns: int


class ResourceSummary(NamedTuple):
    acquire_attempts: int
    acquired: int
    acquired_bytes: int
    release_attempts: int
    released: int
    released_bytes: int
    live: int
    live_bytes: int


class Timer(_native.Timer, Stretch):
    """A distribution of durations. As a context manager or a decorator, it observes how long the work took."""
    __slots__ = ()

    def read(self) -> TimerSummary:
        """What this process has observed."""
        return TimerSummary._make(self._read())

    def _now(self) -> int:
        return time.monotonic_ns()

    def _record(self, began: int) -> None:
        self.observe(time.monotonic_ns() - began)


class Resource(_native.Resource):
    """Something that is acquired and released. What is still live when the process exits is a leak, unless the resource
    is `unpaired`."""
    __slots__ = ()

    def read(self) -> ResourceSummary:
        """What this process has counted."""
        return ResourceSummary._make(self._read())
