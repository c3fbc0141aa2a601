"""Checks each loss, and the parameters after each step, and raises `nonfinite` when they turn bad."""
import gc
import logging
import threading
import time
import weakref
from collections import deque
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

from .. import _native
from ._flaws import NAN, Probe, counts, floats, word
from ._origins import Origin, Origins

Kind = TypeVar("Kind")

# On the CPU, a look at the parameters that costs more than this is spaced out to take this share of the time.
FREE_NS = 1_000_000
SHARE = 0.015
ROUNDS_IN_FLIGHT = 16

log = logging.getLogger("statd.torch")


def instances(kind: type[Kind]) -> list[Kind]:
    """Slow, but needs no bookkeeping. isinstance() would wake lazy proxies."""
    return [thing for thing in gc.get_objects() if issubclass(type(thing), kind)]


def name_of(parameter: Any) -> str:
    """Its name in the outermost module that has it."""
    names = [name for module in instances(torch.nn.Module) if "_modules" in vars(module)
             for name, own in module.named_parameters() if getattr(own, "_local_tensor", own) is parameter]
    return str(max(names, key=len, default=f"parameter of shape {list(parameter.shape)}"))


def parameters_of(optimizer: Any) -> list[Any]:
    return floats(tensor for group in optimizer.param_groups for tensor in group["params"] if tensor.requires_grad)


@dataclass
class Trained:
    """What is known of one optimizer's parameters."""
    tolerated: dict[int, int]  # by id: how many elements were infinite from the start, as in a learned mask
    bad: bool = False
    unchecked_step: int | None = None
    due_ns: int = 0

    def is_bad(self, tensor: Any, flaws: int) -> bool:
        tolerated = self.tolerated.get(id(tensor), 0)
        return bool(flaws & NAN and not tolerated) or sum(counts(tensor)) > tolerated


@dataclass
class Round:
    """A loss, the parameters after the step that followed it, or both."""
    step: int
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
        self._trained: weakref.WeakKeyDictionary[Any, Trained] = weakref.WeakKeyDictionary()
        self._open: dict[int, Round] = {}  # by thread: a loss that waits for its step
        self._rounds: deque[Round] = deque()
        self._bad_loss = False

    def loss(self, step: int, losses: list[Any]) -> None:
        with self._lock:
            if earlier := self._open.pop(threading.get_ident(), None):
                self._rounds.append(earlier)
            opened = self._open[threading.get_ident()] = Round(step)
            opened.loss = self._probe(opened, [loss.detach() for loss in losses])
            if opened.loss.ready() and opened.loss.suspects():
                self._catch_up()
            self._settle()

    def before_step(self, optimizer: Any) -> None:
        with self._lock:
            if optimizer not in self._trained:
                # A parameter that has no gradient is not in use, and may hold anything.
                self._trained[optimizer] = Trained({
                    id(tensor): sum(counts(tensor)[0 if tensor.grad is None else 1:])
                    for tensor, _ in Probe(parameters_of(optimizer)).suspects()})

    def after_step(self, step: int, optimizer: Any) -> None:
        with self._lock:
            closed = self._open.pop(threading.get_ident(), None) or Round(step)
            closed.step = step  # each optimizer counts its own
            trained = self._trained.setdefault(optimizer, Trained({}))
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
            self._settle(0)

    def _probe(self, of: Round, tensors: list[Any]) -> Probe:
        if self._origins:
            of.origins |= {id(tensor): self._origins.of(tensor) for tensor in tensors}
        return Probe(tensors)

    def _look(self, of: Round, optimizer: Any) -> None:
        began, parameters = time.thread_time_ns(), parameters_of(optimizer)
        of.parameters, of.trained = self._probe(of, parameters), self._trained[optimizer]
        cost = time.thread_time_ns() - began
        paced = cost > FREE_NS and not self._origins and all(tensor.is_cpu for tensor in parameters)
        of.trained.unchecked_step = None
        of.trained.due_ns = time.monotonic_ns() + int(cost / SHARE) if paced else 0

    def _catch_up(self) -> None:
        """A bad parameter spoils the next loss, so a step that was not checked is still found out in time."""
        for optimizer, trained in list(self._trained.items()):
            if trained.unchecked_step is not None:
                self._rounds.append(Round(trained.unchecked_step))
                self._look(self._rounds[-1], optimizer)
            trained.due_ns = 0

    def _settle(self, in_flight: int = ROUNDS_IN_FLIGHT) -> None:
        while self._rounds and (len(self._rounds) > in_flight or self._rounds[0].ready()):
            self._judge(self._rounds.popleft())

    def _judge(self, done: Round) -> None:
        """One finding when a loss turns bad or parameters do, and none while they stay so."""
        spoiled = any(trained.bad for trained in self._trained.values())
        losses, parameters, news = [], [], False
        if done.loss:
            losses = [suspect for suspect in done.loss.suspects() if any(counts(suspect[0]))]
            news, self._bad_loss = bool(losses) and not self._bad_loss, bool(losses)
        if done.parameters and done.trained:
            parameters = [suspect for suspect in done.parameters.suspects() if done.trained.is_bad(*suspect)]
            done.trained.bad = bool(parameters)
        if (news or parameters) and not spoiled:
            self._report(done, losses, parameters)

    def _report(self, done: Round, losses: list[tuple[Any, int]], parameters: list[tuple[Any, int]]) -> None:
        name, facts = "loss", [f"the loss is {word(flaws)}" for _, flaws in losses[:1]]
        if parameters:
            name, others = name_of(parameters[0][0]), len(parameters) - 1
            facts.append(f"{name} holds {word(parameters[0][1])} after the optimizer's step"
                         + (f" ({others} more parameter{'s are' if others > 1 else ' is'} bad)" if others else ""))
        origin = next(filter(None, (done.origins.get(id(tensor)) for tensor, _ in losses + parameters)), None)
        if origin and losses:
            origin = origin._replace(entered_backward=None)
        if self._origins:
            advice = origin.describe(done.step) if origin else "No op that PyTorch dispatched wrote it."
        else:
            advice = "Run statd.torch with --ops to find the op where it began."
        message = f"In step {done.step}, {' and '.join(facts)}. {advice}".encode(errors="replace").decode()
        log.warning("statd.torch: %s", message)
        try:
            _native.report("nonfinite", name, origin.op if origin else None, message)
        except OSError as error:
            log.warning("statd.torch: that finding could not be kept: %s", error)
