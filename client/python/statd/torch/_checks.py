"""Checks each loss, and the parameters after each step, and raises `nonfinite` when they turn bad."""
import contextlib
import gc
import itertools
import logging
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch

from .. import _native
from ._flaws import INF, NAN, Probe, floats, word
from ._origins import Origin, Origins

Kind = TypeVar("Kind")

# On the CPU, a look at the parameters that costs more than this is spaced out to take this share of the time.
FREE_NS = 1_000_000
SHARE = 0.015
# How far the host may run ahead of a device: enough to keep it busy.
ROUNDS_IN_FLIGHT = 2

log = logging.getLogger("statd.torch")


def instances(kind: type[Kind]) -> list[Kind]:
    """Slow, but needs no bookkeeping. isinstance() would wake lazy proxies."""
    return [thing for thing in gc.get_objects() if issubclass(type(thing), kind)]


def name_of(key: int) -> str | None:
    """The name of the parameter with this id, in the outermost module that has it."""
    names: list[str] = []
    for module in instances(torch.nn.Module):
        if "_modules" not in vars(module):
            continue
        with contextlib.suppress(TypeError):  # it holds an unhashable module
            names += [name for name, own in module.named_parameters() if id(getattr(own, "_local_tensor", own)) == key]
    return max(names, key=len) if names else None


def parameters_of(groups: list[dict[str, Any]]) -> list[Any]:
    return [tensor for group in groups for tensor in group["params"] if not tensor.is_sparse]


class ByOptimizer(Generic[Kind]):
    """A value for as long as its optimizer lives. A WeakKeyDictionary would call the user's __hash__ and __eq__."""

    def __init__(self, make: Callable[[], Kind]) -> None:
        self._make = make
        self._entries: dict[int, tuple[weakref.ref[Any], Kind]] = {}

    def __getitem__(self, optimizer: Any) -> Kind:
        key, entries = id(optimizer), self._entries
        if key not in entries:
            entries[key] = weakref.ref(optimizer, lambda _: entries.pop(key, None)), self._make()
        return entries[key][1]

    def items(self) -> list[tuple[Any, Kind]]:
        return [(optimizer, value) for reference, value in self._entries.copy().values()
                if (optimizer := reference()) is not None]


@dataclass(eq=False)
class Trained:
    """What is known of one optimizer's parameters."""
    groups: int = 0  # how many of its groups have been met
    tolerated: dict[int, int] = field(default_factory=dict)  # by id: flaws from the start, as in a learned mask
    unchecked_step: int | None = None
    due_ns: int = 0

    def meet(self, groups: list[dict[str, Any]]) -> None:
        """A parameter that has no gradient is not in use, and may hold anything."""
        parameters, self.groups = floats(parameters_of(groups[self.groups:])), len(groups)
        flawed = Probe(parameters).flawed()
        self.tolerated |= {id(tensor): NAN | INF if tensor.grad is None else INF
                           for tensor in parameters if id(tensor) in flawed}


@dataclass
class Round:
    """A loss, the parameters after the step that followed it, or both."""
    step: int
    backward_pass: int = 0  # counted until the first step, for a script that updates its parameters itself
    loss: Probe | None = None
    parameters: Probe | None = None
    trained: Trained | None = None
    origins: dict[int, Origin | None] = field(default_factory=dict)

    def ready(self) -> bool:
        return all(probe.ready() for probe in (self.loss, self.parameters) if probe)


class Checks:
    """A device's answers are read once they are there, so that the host never waits and can run ahead as before."""

    def __init__(self, origins: Origins | None) -> None:
        self._origins = origins
        self._lock = threading.RLock()
        self._trained = ByOptimizer(Trained)
        self._open: dict[int, Round] = {}  # by thread: a loss that waits for its step
        self._rounds: deque[Round] = deque()
        self._passes = itertools.count()
        self._bad_loss = False
        self._told = False  # a loss has been reported, and the step that it leads to is still to come
        self._spoiled: weakref.WeakSet[Trained] = weakref.WeakSet()

    def loss(self, step: int, losses: list[Any]) -> None:
        with self._lock:
            if earlier := self._open.pop(threading.get_ident(), None):
                self._rounds.append(earlier)
            opened = self._open[threading.get_ident()] = Round(step, 0 if step else next(self._passes))
            opened.loss = self._probe(opened, [loss.detach() for loss in losses])
            if opened.loss.ready() and opened.loss.flawed():
                self._catch_up()
            self._settle()

    def before_step(self, optimizer: Any) -> None:
        with self._lock:
            trained = self._trained[optimizer]
            if trained.groups < len(optimizer.param_groups):
                trained.meet(optimizer.param_groups)

    def after_step(self, step: int, optimizer: Any) -> None:
        with self._lock:
            closed = self._open.pop(threading.get_ident(), None) or Round(step)
            closed.step, closed.backward_pass = step, 0  # each optimizer counts its own
            trained = self._trained[optimizer]
            if time.monotonic_ns() >= trained.due_ns:
                self._look(closed, optimizer)
            else:
                trained.unchecked_step = step
            self._rounds.append(closed)
            self._settle()

    def finish(self) -> None:
        with self._lock:
            self._catch_up()
            while self._open:
                self._rounds.append(self._open.popitem()[1])
            self._settle(wait=True)

    def _probe(self, of: Round, tensors: list[Any]) -> Probe:
        if self._origins:
            of.origins |= {id(tensor): self._origins.of(tensor) for tensor in tensors}
        return Probe(tensors)

    def _look(self, of: Round, optimizer: Any) -> None:
        began = time.thread_time_ns()
        parameters = floats(tensor for tensor in parameters_of(optimizer.param_groups) if tensor.requires_grad)
        of.parameters, of.trained = self._probe(of, parameters), self._trained[optimizer]
        cost = time.thread_time_ns() - began
        paced = cost > FREE_NS and not self._origins and all(tensor.is_cpu for tensor in parameters)
        of.trained.unchecked_step = None
        of.trained.due_ns = time.monotonic_ns() + int(cost / SHARE) if paced else 0

    def _catch_up(self) -> None:
        """A bad parameter spoils the next loss, so a step that was not checked is still found out in time."""
        for optimizer, trained in self._trained.items():
            if trained.unchecked_step is not None:
                self._rounds.append(Round(trained.unchecked_step))
                self._look(self._rounds[-1], optimizer)
            trained.due_ns = 0

    def _settle(self, wait: bool = False) -> None:
        in_flight = 0 if wait or self._origins else ROUNDS_IN_FLIGHT
        while self._rounds and (len(self._rounds) > in_flight or self._rounds[0].ready()):
            self._judge(self._rounds.popleft())

    def _judge(self, done: Round) -> None:
        """One finding when a loss turns bad or parameters do, and none while they stay so."""
        quiet, news = bool(self._spoiled), False
        losses, parameters = {}, {}
        if done.loss:
            losses = done.loss.flawed()
            news, self._bad_loss = bool(losses) and not self._bad_loss, bool(losses)
        if done.parameters and done.trained:
            parameters = {key: flaws for key, flaws in done.parameters.flawed().items()
                          if flaws & ~done.trained.tolerated.get(key, 0)}
            (self._spoiled.add if parameters else self._spoiled.discard)(done.trained)
        if (news or parameters) and not quiet and not (parameters and self._told):
            self._report(done, losses, parameters)
        self._told = not done.parameters and (self._told or news)

    def _report(self, done: Round, losses: dict[int, int], parameters: dict[int, int]) -> None:
        name, facts = "loss", [f"the loss is {word(flaws)}" for flaws in losses.values()][:1]
        if parameters:
            (key, flaws), *others = parameters.items()
            # With its optimizer gone, the id may be another tensor's by now.
            alive = any(trained is done.trained for _, trained in self._trained.items())
            name = alive and name_of(key) or "a parameter"
            more = f" ({len(others)} more parameter{'s are' if others[1:] else ' is'} bad)" if others else ""
            facts.append(f"{name} holds {word(flaws)} after the optimizer's step{more}")
        candidates = [done.origins.get(key) for key in (*losses, *parameters)]
        origin = next(filter(None, candidates), None)
        if origin and losses:
            origin = origin._replace(entered_backward=None)
        if self._origins:
            advice = origin.describe(done.step) if origin else "No op that PyTorch dispatched wrote it."
        else:
            advice = "Run statd.torch with --ops to find the op where it began."
        when = f"backward pass {done.backward_pass}" if done.backward_pass else f"step {done.step}"
        message = f"In {when}, {' and '.join(facts)}. {advice}".encode(errors="replace").decode()
        log.warning("statd.torch: %s", message)
        try:
            _native.report("nonfinite", name, origin.op if origin else None, message)
        except OSError as error:
            log.warning("statd.torch: that finding could not be kept: %s", error)
