"""Count what a program does, for the statd daemon to add up and keep. Only dump() needs the daemon to be there."""
from ._daemon import Refused, dump
from ._native import VERSION as __version__
from ._native import Counter, check, now, profiling, step, watching
from ._process import Heartbeat, Span, heartbeat, init, report, span
from ._series import Gauge, Resource, ResourceSummary, Timer, TimerSummary, counter, gauge, resource, timer
from ._watches import Op, TensorSummary, op, scan, unwatch, watch

__all__ = [
    "Counter", "Gauge", "Heartbeat", "Op", "Refused", "Resource", "ResourceSummary", "Span", "TensorSummary", "Timer",
    "TimerSummary", "__version__", "check", "counter", "dump", "gauge", "heartbeat", "init", "now", "op", "profiling",
    "report", "resource", "scan", "span", "step", "timer", "unwatch", "watch", "watching",
]
