"""Usage: scan_peers.py torch|numpy DTYPE BYTES finite|nan. Prints the nanoseconds that one scan takes."""
import math
import statistics
import sys
import time

import numpy as np

CHUNKS = [2**17, 2**18, 2**20]  # elements; the fastest counts
BYTES_A_RUN = 2**23


def with_numpy(array):
    return (np.isnan(array).sum(), np.isinf(array).sum(), array.min(), array.max(), array.mean(),
            np.linalg.norm(array))


def with_torch(tensor, chunk_size):
    """In f32 chunks that stay in the cache, counting only in those that turn out not to be finite."""
    nan, inf, low, high, total, squares = 0, 0, math.inf, -math.inf, 0, 0
    for chunk in tensor.split(chunk_size):
        chunk = chunk.float()
        extremes, part = chunk.aminmax(), chunk.sum().item()  # the other order is a sixth slower
        if not math.isfinite(part):
            nan += chunk.isnan().count_nonzero().item()
            inf += chunk.isinf().count_nonzero().item()
            chunk = chunk.nan_to_num(0, 0, 0)
            extremes, part = chunk.aminmax(), chunk.sum().item()
        low, high = min(low, extremes.min.item()), max(high, extremes.max.item())
        total += part
        squares += chunk.dot(chunk).item()
    return nan, inf, low, high, total / len(tensor), math.sqrt(squares)


def cost_of(size, nans, scan, *arguments):
    repeats = max(BYTES_A_RUN // size, 1)
    costs = []
    for _ in range(3):
        began = time.perf_counter_ns()
        for _ in range(repeats):
            figures = scan(*arguments)
        costs.append((time.perf_counter_ns() - began) / repeats)
    assert figures[0] == nans and (nans or 0.9 < figures[3] <= 1)
    return statistics.median(costs)


def main(library, dtype, size, content):
    count = size // (4 if dtype == "float32" else 2)
    nans = count if content == "nan" else 0
    array = np.full(count, np.nan, "f4") if nans else np.random.default_rng(1).random(count, "f4")
    if library == "numpy":
        return cost_of(size, nans, with_numpy, array)

    import torch
    tensor = torch.tensor(array, dtype=getattr(torch, dtype))
    return min(cost_of(size, nans, with_torch, tensor, chunk_size) for chunk_size in CHUNKS)


if __name__ == "__main__":
    print(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]))
