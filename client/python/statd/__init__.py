"""Count what a program does, for the statd daemon to add up and keep. Only dump() needs the daemon to be there."""
from ._daemon import Refused, dump
from ._native import VERSION as __version__
from ._native import Counter, Gauge, Heartbeat, check, now, profiling, step, watching
from ._process import Span, heartbeat, init, report
from ._series import Resource, ResourceSummary, Timer, TimerSummary
from ._watches import Op, TensorSummary, scan, unwatch, watch

counter, gauge, timer, resource, span, op = Counter, Gauge, Timer, Resource, Span, Op

__all__ = [
    "Counter", "Gauge", "Heartbeat", "Op", "Refused", "Resource", "ResourceSummary", "Span", "TensorSummary", "Timer",
    "TimerSummary", "__version__", "check", "counter", "dump", "gauge", "heartbeat", "init", "now", "op", "profiling",
    "report", "resource", "scan", "span", "step", "timer", "unwatch", "watch", "watching",
]
