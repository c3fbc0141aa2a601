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
USES = 200_000
STEP_NS = 100_000_000


def cost_of(statement, given, number=ADDS):
    return timeit.timeit(statement, "it = given", time.thread_time_ns, number, {"given": given}) / number


def add():
    import statd
    cost = cost_of("it.add()", statd.counter("adds"))
    assert statd.dump("adds")["series"][0]["total"] == ADDS
    return cost


def inc():
    import prometheus_client
    cost = cost_of("it.inc()", prometheus_client.Counter("adds", ""))
    assert prometheus_client.REGISTRY.get_sample_value("adds_total") == ADDS
    return cost


def lookup():
    import statd
    cost = cost_of("it.counter('adds', queue='q17', rank='3').add()", statd, USES)
    assert statd.dump("adds")["series"][0]["total"] == USES
    return cost


def labels():
    import prometheus_client
    cost = cost_of("it.labels(queue='q17', rank='3').inc()", prometheus_client.Counter("adds", "", ["queue", "rank"]),
                   USES)
    assert prometheus_client.REGISTRY.get_sample_value("adds_total", {"queue": "q17", "rank": "3"}) == USES
    return cost


def timed():
    import statd
    cost = cost_of("with it: pass", statd.timer("cost"), USES)
    assert statd.dump("cost")["series"][0]["count"] == USES
    return cost


def histogram():
    import prometheus_client
    cost = cost_of("with it.time(): pass", prometheus_client.Histogram("cost", ""), USES)
    assert prometheus_client.REGISTRY.get_sample_value("cost_count") == USES
    return cost


def series(count):
    """The cost of one lookup and add, going round this many counters."""
    import statd
    queues = [f"q{number}" for number in range(int(count))]
    rounds = "for queue in it[1]: it[0].counter('adds', queue=queue).add()"
    cost_of(rounds, (statd, queues), 1)
    cost = cost_of(rounds, (statd, queues), USES // len(queues))
    assert sum(row["total"] for row in statd.dump("adds")["series"]) == USES + len(queues)
    return cost / len(queues)


def parameters(count):
    """The cost a parameter tensor of a step under --ops."""
    import statd.torch
    import torch
    model = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(int(count) // 2)))
    optimizer = torch.optim.Adam(model.parameters(), foreach=True)

    def step():
        optimizer.zero_grad()
        model(torch.ones(1, 4)).sum().backward()
        optimizer.step()
    with statd.torch.monitor(ops=True):
        cost = min(cost_of("it()", step, 1) for _ in range(3))
    assert statd.dump(pid=os.getpid())["processes"][0]["step"] == 3
    return cost / int(count)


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


print(globals()[sys.argv[1]](*sys.argv[2:]))
