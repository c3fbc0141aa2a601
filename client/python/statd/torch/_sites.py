"""Where in the user's code an op comes from, and in the backward pass which autograd node runs it."""
import functools
import os
import site
import sys
import sysconfig
import threading
from types import FrameType
from typing import Any

import torch

# A file and a line.
Site = tuple[str, int]
# A node's name, and the site of the forward op that it belongs to.
Node = tuple[str, Site | None]

_MACHINERY = tuple(os.path.dirname(path) + os.sep for path in (torch.__file__, os.path.dirname(__file__)))
_INSTALLED = tuple(folder + os.sep for folder in (sysconfig.get_path("stdlib"), site.getusersitepackages(),
                                                  *site.getsitepackages()))
_NODES_KEPT = 1 << 17


@functools.cache
def _rank(path: str) -> int:
    return 0 if path.startswith((*_MACHINERY, "<frozen")) else 1 if path.startswith(_INSTALLED) else 2


def current_site() -> Site | None:
    """The innermost line of the user's own; failing that, of an installed package other than PyTorch."""
    frame: FrameType | None = sys._getframe(2)
    fallback = None
    while frame:
        rank = _rank(frame.f_code.co_filename)
        if rank == 2:
            return frame.f_code.co_filename, frame.f_lineno
        if rank and not fallback:
            fallback = frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return fallback


class NumberedNodes:
    """Autograd numbers a thread's nodes, and makes each just before its op runs."""

    def __init__(self) -> None:
        self._sites: dict[int, tuple[int, Site | None]] = {}
        self._latest = -1

    def after_forward(self, outputs: list[Any]) -> None:
        number = torch._C._autograd._get_sequence_nr() - 1
        if number != self._latest:
            self._latest = number
            self._sites[number % _NODES_KEPT] = number, current_site()

    def running(self) -> Node | None:
        node = torch._C._current_autograd_node()
        if node is None:
            return None
        number = node._sequence_nr()
        noted, made_at = self._sites.get(number % _NODES_KEPT, (None, None))
        return node.name().rpartition("::")[2], made_at if noted == number else None


class HookedNodes(threading.local):
    """An older PyTorch does not tell which node runs, so each gets hooks. An output has its node by the next op."""
    _running: Node | None = None
    _last: tuple[Any, Site | None] | None = None

    def after_forward(self, outputs: list[Any]) -> None:
        # To return an inference tensor that someone else holds, PyTorch would copy it, and fail.
        if outputs and not torch.is_inference_mode_enabled():
            self._last = outputs[0], current_site()

    def running(self) -> Node | None:
        if self._last:
            (output, made_at), self._last = self._last, None
            node = (output._base if output._is_view() else output).grad_fn
            if node is not None and "statd" not in node.metadata:
                node.metadata["statd"] = True
                node.register_prehook(functools.partial(self._note, (node.name().rpartition("::")[2], made_at)))
                node.register_hook(functools.partial(self._note, None))
        return self._running

    def _note(self, node: Node | None, *_: object) -> None:
        self._running = node


def nodes() -> NumberedNodes | HookedNodes:
    return NumberedNodes() if hasattr(torch._C._autograd, "_get_sequence_nr") else HookedNodes()
