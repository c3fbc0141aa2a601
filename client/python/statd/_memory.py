"""Where a buffer's or a PyTorch tensor's elements are, in libstatd's terms. Imports neither NumPy nor PyTorch."""
import functools
import sys
from collections.abc import Callable
from typing import Any

from . import _native

# Address, size, dtype, what reads it if it is on a device, and what keeps it alive.
Memory = tuple[int, int, int, Callable[[int, memoryview], None] | None, object]

CODES = {name: code for code, name in enumerate(_native.DTYPES)}
# A complex number counts as its two parts.
_TORCH_DTYPES = {
    "float64": "f64", "float32": "f32", "float16": "f16", "bfloat16": "bf16", "float8_e4m3fn": "f8_e4m3",
    "float8_e5m2": "f8_e5m2", "complex128": "f64", "complex64": "f32", "complex32": "f16", "bool": "u8",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)}, **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}
_FLOAT_FORMATS = {"d": "f64", "f": "f32", "e": "f16", "Zd": "f64", "Zf": "f32"}
_NOT_DENSE = "cannot be watched: its elements are not dense in memory, as in a slice. Watch its base, or a copy"


@functools.lru_cache
def _buffer_code(format: str, element: int) -> int:
    letters = format.lstrip("@=<>!")
    if format[0] in (">!" if sys.byteorder == "little" else "<") and element > 1:
        raise ValueError(f"the format {format!r} is not in this machine's byte order")
    if letters == "O":
        raise TypeError("an array of Python objects holds no numbers to look at")
    if len(letters) == 1 and letters in "bhilqnBHILQN?":
        return CODES[f"{'i' if letters.islower() else 'u'}{8 * element}"]
    return CODES[_FLOAT_FORMATS.get(letters, "bytes")]


def _span(shape: Any, strides: Any) -> tuple[int, int]:
    """How far below and above the first element the others reach."""
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides)]
    return -sum(reach for reach in reaches if reach < 0), sum(reach for reach in reaches if reach > 0)


def is_dense(shape: Any, strides: Any, element: int) -> bool:
    """Whether the elements fill their range once each, in whatever order."""
    for stride, length in sorted((abs(stride), length) for length, stride in zip(shape, strides) if length != 1):
        if stride != element:
            return 0 in shape
        element *= length
    return True


def _view(array: Any) -> memoryview:
    try:
        return memoryview(array)
    except TypeError:
        raise TypeError(f"expected a PyTorch tensor or an object with the buffer protocol, such as a NumPy array, "
                        f"not {type(array).__name__}") from None


def _buffer_range(view: memoryview) -> tuple[Memory, bool]:
    code = _buffer_code(view.format, view.itemsize)
    if view.contiguous or not view.nbytes:
        return (_native.address(view), view.nbytes, code, None, view), True
    below, above = _span(view.shape, view.strides)
    memory = (_native.address(view) - below, below + above + view.itemsize, code, None, view)
    return memory, is_dense(view.shape, view.strides, view.itemsize)


@functools.cache
def torch_code(dtype: Any) -> int:
    return CODES[_TORCH_DTYPES.get(str(dtype).removeprefix("torch."), "bytes")]


def unobserved() -> Any:
    """A context in which our own ops reach no dispatch mode."""
    from torch.utils._mode_utils import no_dispatch
    return no_dispatch()


def _device_reader(tensor: Any, size: int) -> Callable[[int, memoryview], None]:
    torch = sys.modules["torch"]
    start = tensor.data_ptr()
    with unobserved():
        source = tensor.as_strided((size // tensor.element_size(),), (1,)).view(torch.uint8)

    def read(address: int, to: memoryview) -> None:
        with unobserved():
            torch.frombuffer(to, dtype=torch.uint8).copy_(source[address - start:address - start + len(to)])
    return read


def has_memory(tensor: Any) -> bool:
    """False for sparse, nested, meta and lazy tensors, and for subclasses that only wrap others."""
    try:
        if tensor.layout is not sys.modules["torch"].strided or tensor.is_nested:
            return False
        return not tensor.is_meta and bool(tensor.data_ptr() or not tensor.numel())
    except (RuntimeError, ValueError):
        return False


def _plain(tensor: Any) -> Any:
    """An alias, which keeps the memory even if the tensor is given other memory."""
    if not has_memory(tensor):
        raise ValueError(f"this {type(tensor).__name__} ({tensor.layout}, on {tensor.device}) has no plain memory")
    with unobserved():
        return tensor.detach()


def _tensor_range(tensor: Any) -> tuple[Memory, bool]:
    dense = tensor.is_contiguous() or is_dense(tensor.shape, tensor.stride(), 1)
    size = (tensor.numel() if dense else _span(tensor.shape, tensor.stride())[1] + 1) * tensor.element_size()
    reader = None if tensor.is_cpu or not size else _device_reader(tensor, size)
    return (tensor.data_ptr(), size, torch_code(tensor.dtype), reader, tensor), dense


def _is_tensor(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def _range(array: object) -> tuple[Memory, bool]:
    """From the lowest element to the highest, and whether nothing else lies between."""
    return _tensor_range(_plain(array)) if _is_tensor(array) else _buffer_range(_view(array))


def _as(memory: Memory, dtype: str | None) -> Memory:
    if dtype is not None and dtype not in CODES:
        raise ValueError(f"unknown dtype {dtype!r}; there are {', '.join(CODES)}")
    return memory if dtype is None else (memory[0], memory[1], CODES[dtype], memory[3], memory[4])


def to_scan(array: Any, dtype: str | None = None) -> Memory:
    """The elements in their logical order, copied if they lie otherwise."""
    if _is_tensor(array):
        tensor = _plain(array)
        with unobserved():
            return _as(_tensor_range(tensor.resolve_conj().resolve_neg().contiguous())[0], dtype)
    view = _view(array)
    code = _buffer_code(view.format, view.itemsize)
    ordered = view if view.c_contiguous else memoryview(view.tobytes())
    return _as((_native.address(ordered), view.nbytes, code, None, ordered), dtype)


def to_watch(array: object, dtype: str | None = None) -> Memory:
    memory, dense = _range(array)
    if not dense:
        raise ValueError(f"this {type(array).__name__} {_NOT_DENSE}")
    return _as(memory, dtype)


def to_output(array: object) -> Memory:
    """What an op may have written. Where there are gaps, the range is bytes, as they hold anything."""
    memory, dense = _range(array)
    return memory if dense else _as(memory, "bytes")
