"""What tells how a process is doing: its name, heartbeats, spans and findings."""
import math
import os
import warnings
from datetime import timedelta
from numbers import Real
from typing import Self

from . import _native
from ._series import Handle
from ._stretch import Stretch


class Heartbeat(Handle):
    """A sign of life. Once it has beaten, a silence longer than its timeout is a stall."""
    __slots__ = ()

    def beat(self) -> None:
        _native.heartbeat_beat(self._id)

    def idle(self) -> None:
        """No beat is expected until the next one."""
        _native.heartbeat_idle(self._id)


class Span(Handle, Stretch):
    """A stretch of one thread's work, as a context manager or a decorator.

    Tasks share their thread, so `async with` leaves the thread's open spans alone and records after the fact."""
    __slots__ = ("_item",)
    _item: int

    def __enter__(self) -> Self:
        _native.span_begin(self._id, self._item)
        return self

    def __exit__(self, *_: object) -> None:
        _native.span_end(self._id)

    def record(self, began: int) -> None:
        """Records a span that ends now. `began` is from statd.now()."""
        _native.span_record(self._id, self._item, began)

    def event(self) -> None:
        """Records an instant."""
        _native.span_event(self._id, self._item)

    def _now(self) -> int:
        return _native.now()

    _record = record


def init(app: str) -> None:
    """Names the app, for this process and, through $STATD_APP, for those that it starts. Call it before all else."""
    if _native.init(app):
        os.environ["STATD_APP"] = app
    else:
        warnings.warn(f"statd.init({app!r}) comes too late: this process has reported under another name",
                      RuntimeWarning, stacklevel=2)


def timeout_ns(timeout: object) -> int:
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not isinstance(seconds, Real):
        raise TypeError(f"a timeout is seconds or a timedelta, not {type(timeout).__name__}")
    if not 0 < float(seconds) < 2**63 / 1e9:
        raise ValueError(f"a timeout must be above 0 seconds and below 292 years, not {timeout!r}")
    return math.ceil(float(seconds) * 1e9)


def heartbeat(name: str, timeout: float | timedelta = 10) -> Heartbeat:
    """`timeout` is in seconds, and the latest given for the name holds. The first beat arms the heartbeat."""
    return Heartbeat(_native.heartbeat_get(name, {}, timeout_ns(timeout)), (heartbeat, (name, timeout)))


def span(name: str, item: int = 0) -> Span:
    """`item` is what is being worked on, such as a request's id."""
    handle = Span(_native.span_get(name, {}), (span, (name, item)))
    handle._item = item
    return handle


def report(kind: str, message: str, *, name: str | None = None, op: str | None = None) -> None:
    """Raises a finding of your own."""
    _native.report(kind, name, op, message)
