"""The dispatch mode behind --ops: every op is a statd op, and what it writes is looked at."""
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _python_dispatch

from .. import _memory, _native, _watches
from ._flaws import capturing, flaws_of, floats
from ._origins import Call, Origins, Source
from ._sites import nodes

# Their schemas do not say so, but these only describe memory, hand out memory that holds anything, or bring in data.
_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "record_stream", "resize_", "resize_as_"}
_UNINITIALIZED = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
_ARRIVALS = {"lift_fresh", "set_"}
# Batch norm and RReLU write these without declaring it.
_UNDECLARED = {"running_mean", "running_var", "noise"}
# These do not read what they replace.
_OVERWRITING = {"copy_", "fill_", "zero_", "normal_", "uniform_", "bernoulli_", "_foreach_copy_", "_foreach_zero_"}
_DETACH = torch.ops.aten.detach.default


class Schema:
    """What an op does with its arguments."""

    def __init__(self, func: Any) -> None:
        self.func = func  # keeps its id taken
        schema = getattr(func, "_schema", None)  # a higher-order op, such as cond, has none
        self.name: str = schema.name.replace("::", ".") if schema else f"higher_order.{func.__name__}"
        space, _, short = self.name.partition(".")
        arguments, returns = (schema.arguments, schema.returns) if schema else ([], [])
        self.written = {argument.name: index for index, argument in enumerate(arguments)
                        if argument.alias_info and argument.alias_info.is_write
                        or argument.name in _UNDECLARED and "backward" not in short}
        self.uninitialized = short in _UNINITIALIZED
        self.arrival = short in _ARRIVALS
        self.skipped = (short in _VIEWS or self.uninitialized or self.arrival or space in ("profiler", "prim")
                        or not self.written and any(result.alias_info for result in returns))
        self.overwrites = short in _OVERWRITING or "out" in self.written
        self.elementwise = (short.startswith(("_foreach_", "_fused_", "_amp_foreach_"))
                            and any(str(argument.type) == "List[Tensor]" for argument in arguments))
        self.returns_new = not returns or not all(result.alias_info for result in returns)

    def targets(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        return [args[index] if index < len(args) else kwargs.get(name) for name, index in self.written.items()]

    def inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any], output: int) -> list[Any]:
        """The arguments that it leaves alone. An op on lists makes each output from the elements at its own place."""
        values = [value for index, value in enumerate(args) if index not in self.written.values()]
        values += [value for name, value in kwargs.items() if name not in self.written]
        if not self.elementwise:
            return values
        return [value[output % len(value)] if isinstance(value, (list, tuple)) and value else value for value in values]


_schemas: dict[int, Schema] = {}


def _with_memory(values: Any) -> list[Any]:
    if isinstance(values, (list, tuple)):
        return [tensor for value in values for tensor in _with_memory(value)]
    return [values] if isinstance(values, torch.Tensor) and _memory.has_memory(values) else []


class Shortcut:
    """PyTorch 1.13 pops and pushes its stack of modes in Python at every op. While ours is alone, it need not.

    It also hands a mode a number where a checkpoint detaches the 2 of `x * 2`, and then refuses to take it back."""

    def __init__(self, mode: "Ops") -> None:
        self._dispatch = mode.__torch_dispatch__

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        if func is _DETACH and not isinstance(args[0], torch.Tensor):
            return torch.tensor(args[0], dtype=torch.float64 if isinstance(args[0], float) else None)
        if torch._C._len_torch_dispatch_stack() == 1:
            return self._dispatch(func, types, args, kwargs)
        return _python_dispatch._TorchDispatchStackMode.__torch_dispatch__(self, func, types, args, kwargs)


class Ops(_python_dispatch.TorchDispatchMode):  # type: ignore[misc]
    """One for each thread. Autograd carries it into the threads that run that thread's backward passes."""
    supports_higher_order_operators = True

    def __init__(self, origins: Origins, step: Callable[[], int]) -> None:
        super().__init__()
        self.on = True
        self._origins = origins
        self._step = step
        self._nodes = nodes()

    def __enter__(self) -> "Ops":
        super().__enter__()
        if hasattr(_python_dispatch, "_TorchDispatchStackMode") and torch._C._len_torch_dispatch_stack() == 1:
            torch._C._set_torch_dispatch_mode(Shortcut(self))
        return self

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        schema = _schemas.get(id(func)) or _schemas.setdefault(id(func), Schema(func))
        if not schema.skipped and self.on and not capturing():
            return self._follow(schema, args, kwargs)
        result = func(*args, **kwargs)
        if schema.uninitialized:
            for tensor in floats((result,)):
                self._origins.forget(tensor)
        elif schema.arrival:
            for tensor in floats((result,)):
                self._origins.note(tensor, None)
        return result

    def _follow(self, schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        node = self._nodes.running()
        targets, written = [], []
        before: list[list[Source]] = []
        if schema.written:
            targets = schema.targets(args, kwargs)
            written = floats(targets)
            before = [[] if schema.overwrites else self._origins.before_write(tensor) for tensor in written]

        result = None
        _native.op_begin(node[0] if node else schema.name)
        try:
            result = schema.func(*args, **kwargs)
        finally:
            _watches.end_op(_with_memory([result, targets] if schema.returns_new else targets)
                            if _native.watching() else ())

        made = floats((result,)) if schema.returns_new else []
        outputs = made + written
        # A checkpoint runs its forward ops again inside the backward pass.
        if torch.is_grad_enabled():
            self._nodes.after_forward(outputs)
        elif made and not node:
            self._nodes.after_forward(made)
        for index, output in enumerate(outputs):
            if flaws := flaws_of(output):
                call = Call(schema.name, node, schema.inputs(args, kwargs, index), self._step())
                own = before
                if schema.elementwise and index >= len(made):  # a fused optimizer also writes the gradients
                    own = before[(index - len(made)) % len(targets[0])::len(targets[0])]
                self._origins.blame(call, output, flaws, sum(own, []))
            elif index < len(made):
                self._origins.forget(output)
        return result
