"""Scans, watches and ops."""
import os
from _thread import RLock  # type: ignore[attr-defined]  # threading is slow to import
from collections.abc import Sequence
from typing import NamedTuple, Self

from . import _memory, _native

# _native.kept holds what is watched: by name if the program asked, and by a key in _ordered if an op rule did.
# A finalizer that unwatches may run while its own thread has the lock.
_kept_lock = RLock()
_ordered: set[int] = set()


def _after_fork() -> None:
    global _kept_lock
    _kept_lock = RLock()


os.register_at_fork(after_in_child=_after_fork)


class TensorSummary(NamedTuple):
    """min, max, mean and norm (L2) are of the finite elements."""
    count: int  # type: ignore[assignment]
    nan: int
    pos_inf: int
    neg_inf: int
    first_bad: int | None
    min: float
    max: float
    mean: float
    norm: float


def scan(array: object, *, dtype: str | None = None) -> TensorSummary:
    """Statistics of a PyTorch tensor or any buffer, in one pass. `dtype`, such as "bf16", overrides its own."""
    return TensorSummary._make(_native.scan(_memory.to_scan(array, dtype)))


def watch(name: str, array: object, frozen: bool = False, *, allow_inf: bool = False, stays_mapped: bool = False,
          dtype: str | None = None) -> None:
    """Checks the array now, at each end of every op and at check(), and keeps it alive until unwatch().

    A frozen array may change only in an op that lists it as an output. `stays_mapped` promises that nothing resizes or
    unmaps it, and saves each check a copy."""
    memory = _memory.to_watch(array, dtype)
    with _kept_lock:
        _native.watch(name, memory, frozen, allow_inf, stays_mapped)
        replaced = _native.kept.get(name)
        _native.kept[name] = memory
    del replaced  # outside the lock, as it may run a finalizer


def unwatch(name: str) -> None:
    """Raises KeyError if nothing is watched under this name."""
    with _kept_lock:
        found = _native.unwatch(name)
        memory = _native.kept.pop(name, None)
    if not found and memory is None:
        raise KeyError(f"nothing is watched as {name!r}")


def end_op(outputs: Sequence[object]) -> int:
    """Ends this thread's op. The outputs that an op rule freezes are kept, or their memory would be used again."""
    memories: tuple[_memory.Memory, ...] = ()
    try:
        if outputs and _native.watching():
            memories = tuple(map(_memory.to_output, outputs))
    finally:
        findings = _native.op_end(memories)
    if memories or _ordered:
        _keep_ordered(memories)
    return findings


def _keep_ordered(memories: tuple[_memory.Memory, ...]) -> None:
    with _kept_lock:
        for memory in memories:
            _native.kept[id(memory)] = memory
            _ordered.add(id(memory))
        over = [key for key in _ordered if not _native.ordered(_native.kept[key][0])]
        _ordered.difference_update(over)
        released = [_native.kept.pop(key) for key in over]
    del released


class Op:
    """A span with a check of every watch at each end. `findings` is how many those checks raised.

    `outputs` are the arrays that the op is meant to write. Append those that it makes to the Op's own list."""
    __slots__ = ("_name", "outputs", "findings")

    def __init__(self, name: str, outputs: list[object] | tuple[object, ...] = ()) -> None:
        if not isinstance(outputs, (list, tuple)):
            raise TypeError(f"outputs must be a list or a tuple of arrays, not {type(outputs).__name__}")
        self._name = name
        self.outputs = list(outputs)
        self.findings = 0

    def __enter__(self) -> Self:
        self.findings = _native.op_begin(self._name)
        return self

    def __exit__(self, *_: object) -> None:
        self.findings += end_op(self.outputs)
