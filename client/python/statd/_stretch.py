"""What timers and spans share: measuring stretches of work that may overlap in one thread."""
import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# Each thread and task has its own, so that one timer serves any number of them at once.
_begun: ContextVar[tuple[tuple[object, int], ...]] = ContextVar("statd.begun", default=())


class Stretch:
    __slots__ = ()

    def _now(self) -> int:
        raise NotImplementedError

    def _record(self, began: int) -> None:
        raise NotImplementedError

    def __enter__(self) -> object:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    async def __aenter__(self) -> None:
        self._start()

    async def __aexit__(self, *_: object) -> None:
        self._stop()

    def _start(self) -> None:
        _begun.set((*_begun.get(), (self, self._now())))

    def _stop(self) -> None:
        """Generators make stretches end out of order. One that began in another thread or task is left out."""
        begun = _begun.get()
        for index in range(len(begun) - 1, -1, -1):
            if begun[index][0] is self:
                self._record(begun[index][1])
                _begun.set(begun[:index] + begun[index + 1:])
                return

    def __call__(self, function: Function) -> Function:
        """Measures each call. That of a coroutine or a generator lasts until it finishes."""
        import inspect  # only here, as it takes longer to import than all of statd

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            async with self:
                return await function(*args, **kwargs)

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
