"""What timers and spans share: measuring stretches of work that may overlap in one thread."""
import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
# When each of a handle's stretches began, by ticket and oldest first.
Running = dict[object, int]

# The stretches of this thread or task that overlap an earlier one of their handle, which serves any number at once.
_tickets: ContextVar[list[tuple[Running, object]]] = ContextVar("statd.tickets", default=[])


class Stretch:
    __slots__ = ()
    _running: Running

    def _now(self) -> int:
        raise NotImplementedError

    def _record(self, began: int) -> None:
        raise NotImplementedError

    def _begin(self) -> Self:
        running, ticket = self._running, object()
        running[ticket] = self._now()
        if len(running) > 1:
            _tickets.set([*(held for held in _tickets.get() if held[1] in held[0]), (running, ticket)])
        return self

    def _end(self) -> None:
        """Without a ticket here, the stretch is the handle's first, or that of a generator that has changed threads."""
        running = self._running
        own = [ticket for _, ticket in reversed(_tickets.get()) if ticket in running] if len(running) > 1 else None
        for ticket in own or tuple(running):
            if (began := running.pop(ticket, None)) is not None:
                self._record(began)
                return

    async def __aenter__(self) -> Self:
        return self._begin()

    async def __aexit__(self, *_: object) -> None:
        self._end()

    def __call__(self: Any, function: Function) -> Function:
        """Measures each call. That of a coroutine or a generator lasts until it finishes."""
        import inspect  # only here, as it takes longer to import than all of statd

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            began = self._now()
            try:
                return await function(*args, **kwargs)
            finally:
                self._record(began)

        def generator(*args: Any, **kwargs: Any) -> Any:
            began = self._now()
            try:
                return (yield from function(*args, **kwargs))
            finally:
                self._record(began)

        if not callable(function):
            raise TypeError(f"expected a function to decorate, not {function!r}")
        if inspect.isasyncgenfunction(function):
            raise TypeError("an async generator cannot be decorated: use 'async with' inside it")
        if inspect.iscoroutinefunction(function):
            return cast(Function, functools.wraps(function)(coroutine))
        return cast(Function, functools.wraps(function)(generator if inspect.isgeneratorfunction(function) else plain))
