"""Counters, gauges, timers and resources."""
import time
from collections.abc import Callable
from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple, Self

from . import _native
from ._native import Counter
from ._stretch import Stretch

Label = str | int | float
# How a handle is pickled: the call that gets it again in another process.
Recipe = tuple[Callable[..., object], tuple[Any, ...]]


class Handle:
    __slots__ = ("_id", "_recipe")

    def __init__(self, handle: int, recipe: Recipe) -> None:
        self._id = handle
        self._recipe = recipe

    def __reduce__(self) -> Recipe:
        return self._recipe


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


class Gauge(Handle):
    """One value for the whole process."""
    __slots__ = ()

    def set(self, value: float) -> None:
        _native.gauge_set(self._id, value)

    def add(self, step: float = 1) -> None:
        _native.gauge_add(self._id, step)

    @property
    def value(self) -> float:
        return _native.gauge_value(self._id)


class Timer(Handle, Stretch):
    """A distribution of durations. As a context manager or a decorator, it observes how long the work took."""
    __slots__ = ()

    def observe(self, ns: float | timedelta) -> None:
        if isinstance(ns, timedelta):
            ns = ns // timedelta(microseconds=1) * 1000
        elif isinstance(ns, float) and not ns.is_integer():
            raise TypeError(f"observe() takes whole nanoseconds or a timedelta, not {ns!r}")
        _native.timer_observe(self._id, ns)

    def read(self) -> TimerSummary:
        """What this process has observed."""
        return TimerSummary._make(_native.timer_read(self._id))

    def __enter__(self) -> Self:
        self._start()
        return self

    def _now(self) -> int:
        return time.monotonic_ns()

    def _record(self, began: int) -> None:
        _native.timer_observe(self._id, time.monotonic_ns() - began)


class Resource(Handle):
    """Something that is acquired and released. What is still live when the process exits is a leak."""
    __slots__ = ()

    def acquiring(self) -> None:
        """Counts an attempt."""
        _native.resource_acquiring(self._id)

    def acquired(self, bytes: int = 0) -> None:
        _native.resource_acquired(self._id, bytes)

    def releasing(self) -> None:
        """Counts an attempt."""
        _native.resource_releasing(self._id)

    def released(self, bytes: int = 0) -> None:
        _native.resource_released(self._id, bytes)

    def read(self) -> ResourceSummary:
        """What this process has counted."""
        return ResourceSummary._make(_native.resource_read(self._id))


def _text(name: str, value: object) -> str:
    """A number is written as the daemon writes one that a JSON client sends, so that both name one series."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Real):
        return str(int(value)) if value % 1 == 0 else repr(float(value))
    raise TypeError(f"the label {name!r} must be a str or a number, not {type(value).__name__}")


def _get(kind: str, name: str, labels: dict[str, Any], *extra: bool) -> Any:
    get, wrap = _KINDS[kind]
    texts = {key: _text(key, value) for key, value in labels.items()} if labels else labels
    return wrap(get(name, texts, *extra), (_get, (kind, name, texts, *extra)))


_KINDS: dict[str, tuple[Callable[..., int], Callable[[int, Recipe], object]]] = {
    "counter": (_native.counter_get, Counter),
    "gauge": (_native.gauge_get, Gauge),
    "timer": (_native.timer_get, Timer),
    "resource": (_native.resource_get, Resource),
}


def counter(name: str, /, **labels: Label) -> Counter:
    """The counter with this name and these labels. Keep it if you add to it often."""
    handle: Counter = _get("counter", name, labels)
    return handle


def gauge(name: str, /, **labels: Label) -> Gauge:
    handle: Gauge = _get("gauge", name, labels)
    return handle


def timer(name: str, /, **labels: Label) -> Timer:
    handle: Timer = _get("timer", name, labels)
    return handle


def resource(name: str, /, *, unpaired: bool = False, **labels: Label) -> Resource:
    """An unpaired resource never leaks, and is never released too often."""
    handle: Resource = _get("resource", name, labels, bool(unpaired))
    return handle
