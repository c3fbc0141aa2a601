"""Hooks into PyTorch's modules, autograd and optimizers, and into the threads and processes that a run starts."""
import contextlib
import functools
import itertools
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from datetime import timedelta
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing.reductions import reduce_tensor

from .. import _memory, _native, gauge, heartbeat, span
from .._process import timeout_ns
from ._checks import ByOptimizer, Checks, instances, parameters_of
from ._flaws import accelerator, capturing, floats
from ._ops import Ops
from ._origins import Origin, Origins

TIMEOUT = 600
GAUGES = {"torch.memory.allocated": "memory_allocated", "torch.memory.reserved": "memory_reserved",
          "torch.memory.peak": "max_memory_allocated"}
GAUGE_INTERVAL = 0.1
FRAMES_A_MODULE = 2  # what our hook adds to each call of one

Hook = Callable[..., Any]

_active: "Monitor | None" = None
_deepest = 16  # modules that nest deeper have their hooks' frames added to the recursion limit
_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
_set_compiler: Callable[[object], object] = (
    torch._C._dynamo.eval_frame.set_eval_frame if hasattr(torch, "compiler") else lambda _: None)


def _with_compiler(compiler: object, function: Hook, /, *args: Any, **kwargs: Any) -> Any:
    _set_compiler(compiler)
    try:
        return function(*args, **kwargs)
    finally:
        _set_compiler(None)


def _deepen() -> None:
    global _deepest
    _deepest += 1
    sys.setrecursionlimit(min(sys.getrecursionlimit() + FRAMES_A_MODULE, 2**31 - 1))


class Place(threading.local):
    """Where one thread is."""
    depth = 0  # of module calls
    in_step = False
    trains = False


class Monitor:
    def __init__(self, ops: bool, timeout: float | timedelta) -> None:
        self.ops, self.timeout = ops, timeout
        self.origins = Origins()
        self.undo = contextlib.ExitStack()
        self._modes: weakref.WeakSet[Ops] = weakref.WeakSet()
        self._wrappers: set[Hook] = set()
        self.step = 0
        self._steps = ByOptimizer(itertools.count)
        self.start_afresh()

    def start_afresh(self) -> None:
        """Also in the child of a fork, which must not judge its parent's step or touch its devices."""
        self._place = Place()
        self._checks = Checks(self.origins if self.ops else None)
        self._devices: set[Any] = set()
        self._gauges_due = 0.0
        self._has_beaten = False

    def install(self) -> None:
        self._patch(torch.nn.Module, "__call__", Monitor._forward)
        self._patch(torch.autograd, "backward", Monitor._backward)
        self._patch(torch.optim.Optimizer, "__init__", Monitor._new_optimizer)
        for optimizer in instances(torch.optim.Optimizer):
            self._patch_step(type(optimizer))
            if "step" in vars(optimizer):  # a scheduler's wrapper, which holds on to the class's own
                self._patch(optimizer, "step", functools.partial(Monitor._bound_step, of=weakref.ref(optimizer)))
        self._patch(BaseProcess, "start", Monitor._start_process)
        if self.ops:
            self._patch(threading.Thread, "start", Monitor._start_thread)
            ForkingPickler.register(torch.Tensor, _send)
            self.undo.callback(ForkingPickler.register, torch.Tensor, reduce_tensor)
            # Under a dispatch mode nothing is compiled, which fullgraph=True would take for an error.
            if hasattr(getattr(torch, "compiler", None), "set_stance"):
                self.undo.enter_context(torch.compiler.set_stance("force_eager"))
            self.undo.enter_context(self._mode())

    def finish(self) -> None:
        with _memory.unobserved():
            self._checks.finish()
        self._publish_memory()
        if self._has_beaten:
            heartbeat("torch.step", self.timeout).idle()

    def uninstall(self) -> None:
        for mode in list(self._modes):
            mode.on = False
        self.undo.close()

    def _patch(self, owner: Any, name: str, hook: Hook) -> None:
        """Others may hold on to the wrapper, so it does nothing once no monitor is active."""
        original, inherited = getattr(owner, name), name not in vars(owner)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if _compiling() or _active is None:
                return original(*args, **kwargs)
            # After a graph break torch.compile takes up each frame that is called. It gets the original's, not ours.
            compiler = _set_compiler(None)
            try:
                call = functools.partial(_with_compiler, compiler, original) if compiler is not None else original
                return hook(_active, call, *args, **kwargs)
            finally:
                _set_compiler(compiler)

        def restore() -> None:
            if vars(owner).get(name) is wrapper:
                delattr(owner, name) if inherited else setattr(owner, name, original)

        setattr(owner, name, wrapper)
        self._wrappers.add(wrapper)
        self.undo.callback(restore)

    def _patch_step(self, kind: Any) -> None:
        if kind.step not in self._wrappers:
            self._patch(kind, "step", Monitor._step)

    def _mode(self) -> Ops:
        mode = Ops(self.origins, lambda: self.step)
        self._modes.add(mode)
        return mode

    def _beat(self) -> None:
        """From its first step on, all that a thread does with a model is a sign of life, validation included."""
        if self._place.trains:
            heartbeat("torch.step", self.timeout).beat()

    def _forward(self, call: Hook, /, *args: Any, **kwargs: Any) -> Any:
        place = self._place
        depth = place.depth
        try:
            place.depth = depth + 1
            if depth > _deepest:
                _deepen()
            if depth:
                return call(*args, **kwargs)
            self._beat()
            with span("forward", self.step):
                return call(*args, **kwargs)
        finally:
            place.depth = depth

    def _backward(self, backward: Hook, /, tensors: Any, grad_tensors: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._beat()
        # With gradients given, these are no losses but the ends of a checkpoint or a pipeline stage.
        if grad_tensors is None and not capturing():
            with _memory.unobserved():
                self._checks.loss(self.step, floats([tensors]))
        with span("backward", self.step):
            return backward(tensors, grad_tensors, *args, **kwargs)

    def _new_optimizer(self, init: Hook, optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        init(optimizer, *args, **kwargs)
        self._patch_step(type(optimizer))

    def _step(self, step: Hook, optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._take_step(optimizer, functools.partial(step, optimizer, *args, **kwargs))

    def _bound_step(self, step: Hook, /, *args: Any, of: Callable[[], Any], **kwargs: Any) -> Any:
        return self._take_step(of(), functools.partial(step, *args, **kwargs))

    def _take_step(self, optimizer: Any, step: Hook) -> Any:
        """One optimizer may wrap another, and then only the outer one counts."""
        place = self._place
        if place.in_step or capturing():
            return step()
        with _memory.unobserved():
            self._checks.before_step(optimizer)
        place.in_step = True
        try:
            with span("step", self.step):
                result = step()
        finally:
            place.in_step = False
        self._stepped(optimizer)
        return result

    def _stepped(self, optimizer: Any) -> None:
        taken = next(self._steps[optimizer])
        with _memory.unobserved():
            self._checks.after_step(taken, optimizer)
        # Of optimizers that take turns, the one that is ahead sets the step. A new one starts it again.
        self.step = max(self.step, taken + 1) if taken else 1
        _native.step(self.step)
        self._place.trains = self._has_beaten = True
        self._beat()
        if not taken:
            self._devices = self._devices | {tensor.device for tensor in parameters_of(optimizer.param_groups)}
        if time.monotonic() >= self._gauges_due:
            self._publish_memory()

    def _publish_memory(self) -> None:
        self._gauges_due = time.monotonic() + GAUGE_INTERVAL
        for device in self._devices:
            for name, function in GAUGES.items():
                if read := getattr(accelerator(device), function, None):
                    gauge(name, device=str(device)).set(read(device))

    def _start_thread(self, start: Hook, thread: Any) -> None:
        run = thread.run

        def run_followed() -> None:
            vars(thread).pop("run", None)
            with self._mode():
                run()
        thread.run = run_followed
        start(thread)

    def _start_process(self, start: Hook, process: Any) -> None:
        if "run" in vars(process):
            start(process)
            return
        process.run = functools.partial(_run_process, process, self.ops, self.timeout)
        try:
            start(process)
        finally:
            del process.run


def _run_process(process: Any, ops: bool, timeout: float | timedelta) -> None:
    """Pickled with the process, so it reaches children that spawn or forkserver start."""
    del process.run
    with monitor(ops=ops, timeout=timeout):
        process.run()


def _send(tensor: Any) -> Any:
    """A tensor takes its origin along to another process, such as from a loader's worker."""
    origin = _active.origins.of(tensor) if _active and floats([tensor]) else None
    return (_receive, (origin, *reduce_tensor(tensor))) if origin else reduce_tensor(tensor)


def _receive(origin: Origin, rebuild: Hook, arguments: tuple[Any, ...]) -> Any:
    tensor = rebuild(*arguments)
    if _active:
        _active.origins.note(tensor, origin.from_afar())
    return tensor


def _after_fork() -> None:
    if _active:
        _active.start_afresh()


os.register_at_fork(after_in_child=_after_fork)


@contextlib.contextmanager
def monitor(*, ops: bool = False, timeout: float | timedelta = TIMEOUT) -> Iterator[None]:
    """Reports the training inside it: steps, a heartbeat, spans, the allocator's bytes, and a loss or a parameter that
    is not finite. `timeout` is the silence, in seconds, that counts as a stall.

    `ops` follows every op, to name the one where a NaN began. That is slow, and turns torch.compile off.
    Inside another monitor, the outer one's settings hold."""
    global _active
    timeout_ns(timeout)
    with contextlib.ExitStack() as ending:
        if _active is None:
            _active = Monitor(ops, timeout)
            ending.callback(_stop, _active)
            _active.install()
        ending.callback(_active.finish)
        yield


def _stop(stopped: Monitor) -> None:
    global _active
    _active = None
    stopped.uninstall()
