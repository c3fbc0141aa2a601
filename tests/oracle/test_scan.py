"""statd_scan against NumPy in f64. $STATD_SUMMARIZE is the command that runs summarize.c."""
import ctypes
import math
import os
import shlex
import struct
import subprocess

import numpy as np
import pytest

# In the order of statd_dtype. NumPy lacks three of the floats, so it holds their bits.
STORAGE = {
    "bytes": "u1", "f64": "f8", "f32": "f4", "f16": "f2", "bf16": "u2", "e4m3": "u1", "e5m2": "u1",
    "i8": "i1", "u8": "u1", "i16": "i2", "u16": "u2", "i32": "i4", "u32": "u4", "i64": "i8", "u64": "u8",
}
CODES = {name: code for code, name in enumerate(STORAGE)}
NUMBERS = list(STORAGE)[1:]
FLOATS = NUMBERS[:6]
FIELDS = {"bf16": (8, 7), "e4m3": (4, 3), "e5m2": (5, 2)}  # bits of exponent and of mantissa
SUMMARY = np.dtype([("count", "u8"), ("nan", "u8"), ("pos_inf", "u8"), ("neg_inf", "u8"), ("first_bad", "i8"),
                    ("min", "f8"), ("max", "f8"), ("mean", "f8"), ("norm", "f8"), ("reserved", "u8", 3)])
BLOCK = 4096
TOLERANCE = 1e-12


@pytest.fixture
def rng():
    return np.random.default_rng(int(os.environ.get("STATD_TEST_SEED", "1"), 0))


def to_f64(dtype, tensor):
    """The types that NumPy lacks are decoded from their definition, not by the shifts that the library uses."""
    if dtype not in FIELDS:
        with np.errstate(invalid="ignore"):
            return tensor.astype("f8")
    exponent_bits, mantissa_bits = FIELDS[dtype]
    bits = tensor.astype("i8")
    top, one = 2**exponent_bits - 1, 2**mantissa_bits
    exponent, mantissa = bits // one & top, bits % one
    values = np.ldexp((mantissa + one * (exponent > 0)) / one, np.maximum(exponent, 1) - top // 2)
    if dtype == "e4m3":
        values[(exponent == top) & (mantissa == one - 1)] = np.nan
    else:
        values[exponent == top] = np.where(mantissa[exponent == top], np.nan, np.inf)
    return np.where(bits >> (exponent_bits + mantissa_bits), -values, values)


def request(dtype, tensor, slack=0, zeros=0, hashes=False):
    return struct.pack("5Q", CODES[dtype], zeros, tensor.nbytes, slack, hashes) + tensor.tobytes()


def run(requests):
    command = shlex.split(os.environ["STATD_SUMMARIZE"])
    return subprocess.run(command, input=b"".join(requests), stdout=subprocess.PIPE, check=True).stdout


def scan(requests):
    return np.frombuffer(run(requests), SUMMARY)


def assert_agrees(summary, values):
    bad = ~np.isfinite(values)
    finite = values[~bad]
    assert summary["count"] == values.size
    assert summary["nan"] == np.isnan(values).sum()
    assert summary["pos_inf"] == np.isposinf(values).sum()
    assert summary["neg_inf"] == np.isneginf(values).sum()
    assert summary["first_bad"] == (bad.argmax() if bad.any() else -1)
    if finite.size == 0:
        assert np.isnan([summary["min"], summary["max"], summary["mean"]]).all() and summary["norm"] == 0
        return
    assert (summary["min"], summary["max"]) == (finite.min(), finite.max())

    # NumPy's own sums overflow at the ends of f64's range, so they get the values scaled by a power of two.
    shift = math.frexp(np.abs(finite).max())[1]
    scaled = np.ldexp(finite, -shift)
    with np.errstate(over="ignore"):
        mean, size, norm = np.ldexp([scaled.mean(), np.abs(scaled).mean(), np.linalg.norm(scaled)], shift)
    assert summary["mean"] == pytest.approx(mean, rel=0, abs=TOLERANCE * size + 5e-324)
    assert summary["norm"] == pytest.approx(norm, rel=TOLERANCE, abs=5e-324)


def check(dtype, tensors, slacks=None):
    summaries = scan(request(dtype, tensor, slacks[i] if slacks else 0) for i, tensor in enumerate(tensors))
    assert len(summaries) == len(tensors)
    for summary, tensor in zip(summaries, tensors):
        assert_agrees(summary, to_f64(dtype, tensor))


def any_bits(rng, dtype, count):
    return np.frombuffer(rng.bytes(count * np.dtype(STORAGE[dtype]).itemsize), STORAGE[dtype]).copy()


def finite_bits(rng, dtype, count):
    tensor = any_bits(rng, dtype, count)
    tensor[~np.isfinite(to_f64(dtype, tensor))] = 0
    return tensor


def all_bits(dtype):
    size = np.dtype(STORAGE[dtype]).itemsize
    return np.arange(256**size, dtype=f"u{size}").view(STORAGE[dtype])


def bad_values(dtype):
    if dtype in FIELDS:
        return all_bits(dtype)[~np.isfinite(to_f64(dtype, all_bits(dtype)))]
    return np.array([np.nan, -np.nan, np.inf, -np.inf], STORAGE[dtype])


def test_the_oracle_decodes_known_values():
    assert to_f64("e4m3", np.array([0x01, 0x38, 0x7E, 0xFE])).tolist() == [2**-9, 1, 448, -448]
    np.testing.assert_array_equal(to_f64("e5m2", all_bits("e5m2")), to_f64("f16", all_bits("f16")[::256]))
    np.testing.assert_array_equal(to_f64("bf16", all_bits("bf16")),
                                  to_f64("f32", (all_bits("bf16").astype("u4") << 16).view("f4")))


@pytest.mark.parametrize("copies", [1, 16], ids=["in the tail", "in whole vectors"])
@pytest.mark.parametrize("dtype", ["f16", "bf16", "e4m3", "e5m2", "i16", "u16", "i8", "u8"])
def test_every_bit_pattern(dtype, copies):
    values = to_f64(dtype, all_bits(dtype))
    finite = np.isfinite(values)
    summaries = scan(request(dtype, tensor) for tensor in all_bits(dtype).repeat(copies).reshape(-1, copies))
    for field, expected in {
        "nan": np.isnan(values) * copies,
        "pos_inf": np.isposinf(values) * copies,
        "neg_inf": np.isneginf(values) * copies,
        "first_bad": np.where(finite, -1, 0),
        "norm": np.abs(np.where(finite, values, 0)) * math.sqrt(copies),
        **dict.fromkeys(["min", "max", "mean"], np.where(finite, values, np.nan)),
    }.items():
        np.testing.assert_array_equal(summaries[field], expected, field)
    check(dtype, [all_bits(dtype)])


@pytest.mark.parametrize("make", [any_bits, finite_bits])
@pytest.mark.parametrize("dtype", NUMBERS)
def test_any_length_and_alignment(rng, dtype, make):
    block = BLOCK // np.dtype(STORAGE[dtype]).itemsize
    counts = [*range(70), block - 1, block, block + 1, block + 16, *rng.integers(1, 40 * block, 10)]
    slacks = [0] * len(counts) + [1 + i % 64 for i in range(len(counts))]
    check(dtype, [make(rng, dtype, count) for count in counts * 2], slacks)


@pytest.mark.parametrize("dtype", FLOATS)
def test_bad_values_from_rare_to_all(rng, dtype):
    tensors = [finite_bits(rng, dtype, 30_001) for _ in range(5)]
    for tensor, share in zip(tensors, [1e-4, 1e-3, 0.1, 0.999, 1]):
        chosen = rng.random(tensor.size) < share
        tensor[chosen] = rng.choice(bad_values(dtype), chosen.sum())
    check(dtype, tensors)


@pytest.mark.parametrize("dtype", FLOATS)
def test_one_bad_value_in_each_place(rng, dtype):
    block = BLOCK // np.dtype(STORAGE[dtype]).itemsize
    places = [*range(33), *range(block - 17, block + 17), *range(2 * block - 1, 2 * block + 21)]
    tensors = [finite_bits(rng, dtype, 2 * block + 21) for _ in places]
    for tensor, place in zip(tensors, places):
        tensor[place] = rng.choice(bad_values(dtype))
    check(dtype, tensors)


@pytest.mark.parametrize("dtype", ["f64", "f32", "f16"])
def test_normal_values_at_every_scale(rng, dtype):
    limits = np.finfo(STORAGE[dtype])
    shifts = np.linspace(limits.minexp - limits.nmant, limits.maxexp - 4, 60).astype(int)
    check(dtype, [np.ldexp(rng.normal(centre, 1, 3000), shift).astype(STORAGE[dtype])
                  for shift in shifts for centre in (-6, 0, 6)])


def test_f64_blocks_of_different_scales(rng):
    check("f64", [np.ldexp(rng.uniform(0.5, 1, 4096), np.repeat(rng.permutation(8) + edge - 4, 512))
                  for edge in (-450, 450)])
    check("f64", [np.full(1000, np.finfo("f8").max), np.full(1000, -5e-324), np.array([1e300, 1, 1e-300])])


def test_a_long_sum_does_not_drift(rng):
    check("f32", [rng.normal(1000, 1, 4_000_000).astype("f4"), np.array([1e8, 1, -1e8] * 1000, "f4")])


@pytest.mark.parametrize("dtype", NUMBERS[6:])
def test_the_ends_of_an_integer_type(dtype):
    limits = np.iinfo(STORAGE[dtype])
    check(dtype, [np.array(values, STORAGE[dtype]) for values in
                  ([limits.min] * 33, [limits.max] * 33, [limits.min, limits.max], [0, 1, 2])])


def test_past_4_gib():
    zeros = 2**32 + 8
    (summary,) = scan([request("f64", np.array([3, np.inf, -4, np.nan]), zeros=zeros)])
    count = zeros // 8
    assert summary.tolist()[:9] == (count + 4, 1, 1, 0, count + 1, -4, 3, -1 / (count + 2), 5)


@pytest.mark.parametrize("size", [0, 4, 100, 200, BLOCK, BLOCK + 12, 9 * BLOCK + 2000])
def test_blocks_hash_as_in_libxxhash(rng, size):
    xxh3 = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p, ctypes.c_size_t)(
        ("XXH3_64bits", ctypes.CDLL("libxxhash.so.0")))
    tensor = any_bits(rng, "f32", size // 4)
    blocks = [tensor.tobytes()[start:start + BLOCK] for start in range(0, size, BLOCK)]
    output = run([request("f32", tensor, slack=3, hashes=True)])
    assert_agrees(np.frombuffer(output, SUMMARY, 1)[0], to_f64("f32", tensor))
    assert np.frombuffer(output[SUMMARY.itemsize:], "u8").tolist() == [xxh3(block, len(block)) for block in blocks]
