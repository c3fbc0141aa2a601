"""Prints what one thing costs in Python, in nanoseconds. The package is the one beside this program's folder."""
import contextlib
import os
import statistics
import sys
import time
import timeit
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))

ADDS = 1_000_000
STEP_NS = 100_000_000


def add():
    import statd
    counter = statd.counter("adds")
    cost = timeit.timeit("counter.add()", "counter = given", number=ADDS, globals={"given": counter})
    assert statd.dump("adds")["series"][0]["total"] == ADDS
    return cost / ADDS * 1e9


def inc():
    import prometheus_client
    counter = prometheus_client.Counter("adds", "")
    cost = timeit.timeit("counter.inc()", "counter = given", number=ADDS, globals={"given": counter})
    assert prometheus_client.REGISTRY.get_sample_value("adds_total") == ADDS
    return cost / ADDS * 1e9


def trainer(width, rows):
    """Returns what takes one step with a transformer of four layers, and gives its duration."""
    import torch
    torch.manual_seed(1)
    torch.set_num_threads(1)
    layer = torch.nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4)
    optimizer = torch.optim.AdamW(model.parameters())
    data, mask = torch.randn(rows, 32, width), torch.nn.Transformer.generate_square_subsequent_mask(32)

    def step():
        began = time.perf_counter_ns()
        optimizer.zero_grad()
        (model(data, mask) - data).square().mean().backward()
        optimizer.step()
        return time.perf_counter_ns() - began
    step()
    return step


def step_in(context):
    step = trainer(64, 4)
    with context:
        return statistics.median(step() for _ in range(15))


def ops():
    import statd.torch
    cost = step_in(statd.torch.monitor(ops=True))
    assert statd.dump(pid=os.getpid())["processes"][0]["step"] == 15
    return cost


def anomaly():
    import torch
    warnings.simplefilter("ignore")
    return step_in(torch.autograd.detect_anomaly())


def plain():
    return step_in(contextlib.nullcontext())


def overhead():
    """What the default mode adds to each 100 ms. Whole steps vary by more than that, so a profiler's clock is run
    around the monitor's hooks and stopped for the calls that they wrap."""
    import statd.torch
    from statd.torch._monitor import Monitor

    rows = 1
    while (step := trainer(128, rows))() < STEP_NS:
        rows *= 2
    spent = 0

    def clocked(function, sign):
        def run(*args, **kwargs):
            nonlocal spent
            spent -= sign * time.perf_counter_ns()
            result = function(*args, **kwargs)
            spent += sign * time.perf_counter_ns()
            return result
        return run

    def hook_clocked(hook):
        return lambda self, wrapped, *args, **kwargs: clocked(hook, 1)(self, clocked(wrapped, -1), *args, **kwargs)

    for name in ("_forward", "_backward", "_step"):
        setattr(Monitor, name, hook_clocked(getattr(Monitor, name)))
    with statd.torch.monitor():
        step()
        spent = 0
        total = sum(step() for _ in range(10))
    assert statd.dump(pid=os.getpid())["processes"][0]["step"] == 11
    return spent / (total - spent) * STEP_NS


print(globals()[sys.argv[1]]())
