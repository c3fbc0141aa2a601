"""What tells how a process is doing: its name, heartbeats, spans and findings."""
import math
import os
import warnings
from datetime import timedelta
from numbers import Real
from typing import Never

from . import _native
from ._native import Heartbeat
from ._stretch import Stretch


class Span(_native.Span, Stretch):
    """A stretch of one thread's work, as a context manager or a decorator. `item` is what is being worked on, such as a
    request's id.

    Tasks share their thread, so `async with` leaves the thread's open spans alone and records after the fact."""
    __slots__ = ()

    def _now(self) -> int:
        return _native.now()

    def _record(self, began: int) -> None:
        self.record(began)


def init(app: str) -> None:
    """Names the app, for this process and, through $STATD_APP, for those that it starts. Call it before all else."""
    if _native.init(app):
        os.environ["STATD_APP"] = app
    else:
        warnings.warn(f"statd.init({app!r}) comes too late: this process has reported under another name",
                      RuntimeWarning, stacklevel=2)


def timeout_ns(timeout: object) -> int:
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not isinstance(seconds, (int, float, Real)):
        raise TypeError(f"a timeout is seconds or a timedelta, not {type(timeout).__name__}")
    if not 0 < float(seconds) < 2**63 / 1e9:
        raise ValueError(f"a timeout must be above 0 seconds and below 292 years, not {timeout!r}")
    return math.ceil(float(seconds) * 1e9)


def heartbeat(name: str, timeout: float | timedelta = 10, **labels: Never) -> Heartbeat:
    """`timeout` is in seconds, and the latest given for the name holds. The first beat arms the heartbeat."""
    if labels:
        raise TypeError(f"a heartbeat has no labels, and {next(iter(labels))!r} is not a parameter; "
                        "each process has its own heartbeats, and within one the name tells them apart")
    return Heartbeat(name, timeout_ns(timeout))


def report(kind: str, message: str, *, name: str | None = None, op: str | None = None) -> None:
    """Raises a finding of your own."""
    _native.report(kind, name, op, message)
