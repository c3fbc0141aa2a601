"""Whether a tensor holds NaNs or infinities, found out on its own device."""
import math
from collections.abc import Iterable
from typing import Any

import torch

from .. import _memory, _native

NAN, POS_INF, NEG_INF = 1, 2, 4
INF = POS_INF | NEG_INF
PLAIN = (torch.Tensor, torch.nn.Parameter)
CODES = {dtype: _memory.torch_code(dtype) for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)
         and (dtype.is_floating_point or dtype.is_complex) and _memory.torch_code(dtype)}


def word(flaws: int) -> str:
    return "NaN" if flaws & NAN else "Inf"


def floats(values: Iterable[Any]) -> list[Any]:
    """The tensors among these, and in lists among these, whose floats can be looked at. Of a sharded one, our shard,
    and of a sparse one, its values."""
    found = []
    for value in values:
        if type(value) not in PLAIN:
            if isinstance(value, (list, tuple)):
                found += floats(value)
            if not isinstance(value, torch.Tensor):
                continue
            value = getattr(value, "_local_tensor", value)
            if type(value).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
                continue
        if value.dtype in CODES:
            if _memory.has_memory(value):
                found.append(value)
            elif value.is_sparse:
                found += floats([value._values()])
    return found


def accelerator(device: Any) -> Any:
    """torch.cuda, or its counterpart for another kind of device."""
    return getattr(torch, device.type, None)


def capturing() -> bool:
    """While a CUDA graph is being captured, kernels do not run, and waiting for one is an error."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def _real(tensor: Any) -> Any:
    """In a type that every reduction takes."""
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj())
    return tensor.half() if tensor.element_size() == 1 else tensor


def flaws_of(tensor: Any) -> int:
    """Waits for the tensor's device. There, a finite sum settles it with one kernel."""
    if tensor.is_cpu:
        if not tensor.is_contiguous() and not _memory.is_dense(tensor.shape, tensor.stride(), 1):
            tensor = tensor.detach().contiguous()
        return _native.flaws(tensor.data_ptr(), tensor.numel() * tensor.element_size(), CODES[tensor.dtype])
    real = _real(tensor.detach())
    if math.isfinite(real.sum(dtype=torch.float32 if real.element_size() == 2 else None).item()):
        return 0
    nan, positive, negative = torch.stack([real.isnan().any(), real.isposinf().any(), real.isneginf().any()]).tolist()
    return (nan and NAN) | (positive and POS_INF) | (negative and NEG_INF)


class Probe:
    """A look at many tensors that waits for no device, and keeps none of them alive."""

    def __init__(self, tensors: list[Any]) -> None:
        self._ids = [id(tensor) for tensor in tensors]
        self._flaws = [0] * len(tensors)
        self._norms: list[tuple[list[int], Any, Any]] = []
        groups: dict[tuple[Any, Any], list[int]] = {}
        for index, tensor in enumerate(tensors):
            if tensor.is_cpu:
                self._flaws[index] = flaws_of(tensor)
            elif tensor.numel():
                groups.setdefault((tensor.device, tensor.dtype), []).append(index)
        for (device, _), indices in groups.items():
            self._norms.append((indices, *self._launch(device, [tensors[index] for index in indices])))

    @staticmethod
    def _launch(device: Any, tensors: list[Any]) -> tuple[Any, Any]:
        backend = accelerator(device)
        with torch.no_grad():
            if tensors[0].is_complex() or tensors[0].element_size() == 1:
                tensors = [_real(tensor) for tensor in tensors]
            norms = torch.stack(torch._foreach_norm(tensors, math.inf))
        if not hasattr(backend, "current_stream"):
            return norms.cpu(), None
        return norms.to("cpu", non_blocking=True), backend.current_stream(device).record_event()

    def ready(self) -> bool:
        return all(event is None or event.query() for _, _, event in self._norms)

    def flawed(self) -> dict[int, int]:
        """The flaws of the tensors that had any, by id. Waits until they are known."""
        for indices, norms, event in self._norms:
            if event is not None:
                event.synchronize()
            for index, norm in zip(indices, norms.tolist()):
                self._flaws[index] = 0 if math.isfinite(norm) else NAN if math.isnan(norm) else INF
        return {key: flaws for key, flaws in zip(self._ids, self._flaws) if flaws}
