"""Follows each NaN and infinity from the op that made it, through the tensors that it spreads to.

Healthy code makes both and then drops them, so nothing is reported from here. Once a loss or a parameter is bad, this
tells which of the candidates it came from."""
import functools
import linecache
import math
import operator
import os
import time
from typing import Any, NamedTuple

import torch

from ._flaws import INF, NAN, flaws_of, floats, word
from ._sites import Node, Site, current_site

MADE = "made {} from finite inputs"
MADE_AMID_INF = "made {} from inputs that held infinities, such as a mask's"
GIVEN = "was given {} as an argument"
ARRIVED = "read {} that no PyTorch op made, such as from a dataset, NumPy or another rank"
_KEPT = 1 << 16


class Call(NamedTuple):
    kernel: str
    node: Node | None
    inputs: list[Any]  # the arguments that it read and left alone
    step: int


class Event(NamedTuple):
    op: str  # the autograd node, if there is one
    kernel: str
    site: Site | None
    step: int | None  # unknown if it happened in another process

    @classmethod
    def of(cls, call: Call) -> "Event":
        op, site = call.node or (call.kernel, current_site())
        return cls(op, call.kernel, site, call.step)

    def describe(self, known: Site | None = None) -> str:
        text = self.op if self.op == self.kernel else f"{self.op} ({self.kernel})"
        if not self.site or self.site == known:
            return text
        path, line = self.site
        source = linecache.getline(path, line).strip()[:120]
        return f"{text} at {os.path.basename(path)}:{line}" + (f" `{source}`" if source else "")


class Origin(NamedTuple):
    at: int  # CLOCK_MONOTONIC
    event: Event
    how: str
    flaws: int
    became_nan: Event | None = None
    entered_backward: Event | None = None

    @property
    def op(self) -> str:
        """A forward NaN that the loss never saw does its harm in that same op's backward."""
        entered = self.entered_backward
        return entered.op if entered and entered.site and entered.site == self.event.site else self.event.op

    def from_afar(self) -> "Origin":
        """Another process counts its own steps, and a loader's worker takes none."""
        return self._replace(event=self.event._replace(step=None))

    def describe(self, step: int) -> str:
        first = self.event
        earlier = first.step is not None and first.step < step
        text = f"It began in step {first.step}, when" if earlier else "It began when"
        text += f" {first.describe()} {self.how.format(word(self.flaws))}."
        if self.became_nan:
            text += f" That became NaN in {self.became_nan.describe(first.site)}."
        if self.entered_backward:
            text += f" It reached the gradients in {self.entered_backward.describe(first.site)}."
        return text


# A bad input: its flaws and, unless they came from outside, their origin.
Source = tuple[int, Origin | None]


def _key(tensor: Any) -> int:
    """The storage's address, which all views share."""
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())


def _given(call: Call, flaws: int) -> bool:
    test = math.isnan if flaws & NAN else math.isinf
    return any(isinstance(value, float) and test(value) for value in call.inputs)


def _earliest(sources: list[Source], flaws: int) -> Origin | None:
    known = [origin for held, origin in sources if origin and held & flaws]
    return min(known, key=lambda origin: origin.at) if known else None


def _judge(call: Call, flaws: int, sources: list[Source]) -> Origin:
    def here(how: str, what: int = flaws) -> Origin:
        return Origin(time.monotonic_ns(), Event.of(call), how, what)

    if any(held & NAN for held, _ in sources):
        return _earliest(sources, NAN) or here(ARRIVED, NAN)
    if _given(call, flaws):
        return here(GIVEN)
    if not sources:
        return here(MADE)
    # An infinity that was computed is an overflow or a pole, and so the cause. One that was put there is a mask.
    overflow = _earliest([source for source in sources if source[1] and source[1].how == MADE], INF)
    if overflow:
        return overflow._replace(became_nan=Event.of(call)) if flaws & NAN else overflow
    if flaws & NAN:
        return here(MADE_AMID_INF)
    if flaws == INF and len(sources) == 1 and sources[0][0] != INF:
        return here(MADE)  # it overflowed beside a mask of the other sign
    return _earliest(sources, INF) or here(ARRIVED)


def _read(call: Call) -> list[tuple[Any, Any]]:
    """Each input, and the part of it that can reach the output."""
    if call.kernel != "aten.where":
        return [(tensor, tensor) for tensor in floats(call.inputs)]
    condition, *sides = call.inputs
    return [(side, torch.where(chosen, side, side.new_zeros(())))
            for chosen, side in zip((condition, condition == 0), sides) if floats([side])]


class Origins:
    """An entry may be stale, since memory is reused behind our back: it counts only if the tensor is still bad."""

    def __init__(self) -> None:
        self._by_storage: dict[int, Origin | None] = {}

    def of(self, tensor: Any) -> Origin | None:
        return self._by_storage.get(_key(tensor))

    def note(self, tensor: Any, origin: Origin | None) -> None:
        """None marks data from outside, which has not been looked at."""
        if len(self._by_storage) >= _KEPT:
            self._by_storage = dict(list(self._by_storage.items())[_KEPT // 2:])
        self._by_storage[_key(tensor)] = origin

    def forget(self, tensor: Any) -> None:
        self._by_storage.pop(tensor.data_ptr(), None)

    def before_write(self, tensor: Any) -> list[Source]:
        """What is bad in a tensor that an op is about to update in place."""
        if _key(tensor) not in self._by_storage:
            return []
        flaws = flaws_of(tensor)
        if not flaws and not tensor._is_view():
            self.forget(tensor)
        return [(flaws, self.of(tensor))] if flaws else []

    def blame(self, call: Call, output: Any, flaws: int, overwritten: list[Source]) -> None:
        """Notes where a bad output's flaws come from."""
        sources, inputs = list(overwritten), _read(call)
        # Masks come this way in every step, so the inputs that were never bad are read only if the others fall short.
        for noted in (True, False):
            if noted or flaws & ~functools.reduce(operator.or_, (held for held, _ in sources), 0):
                sources += [(held, self.of(tensor)) for tensor, part in inputs
                            if (_key(tensor) in self._by_storage) == noted and (held := flaws_of(part))]
        origin = _judge(call, flaws, sources)
        if call.node and origin.event.op == origin.event.kernel and not origin.entered_backward and flaws & NAN:
            origin = origin._replace(entered_backward=Event.of(call))
        self.note(output, origin)
