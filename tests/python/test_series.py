"""Series, heartbeats, spans and dump."""
import asyncio
import contextlib
import copy
import pickle
import signal
import sys
import threading
import time
from datetime import timedelta

import numpy as np
import pytest
import statd
from conftest import BUILD, wait_for


def test_every_kind_reaches_the_daemon(host):
    host.python("""
        import statd
        statd.init("demo")
        statd.counter("jobs", queue="q", name="n").add()
        statd.counter("jobs", name="n", queue="q").add(n=4)
        statd.timer("cost").observe(1200)
        statd.timer("cost").observe(900)
        stream = statd.resource("stream")
        stream.acquiring(), stream.acquired(64), stream.acquired(8), stream.releasing(), stream.released(64)
        statd.resource("loose", unpaired=True).acquired()
        statd.report("odd", "it's \\"odd\\"", name="thing", op="mul")
        statd.gauge("depth").set(7), statd.gauge("depth").add(-0.5)
        statd.step(12)
        dump = statd.dump("dep*", app="demo")
        assert [series["value"] for series in dump["series"]] == [6.5], dump
        assert dump["processes"][0]["step"] == 12
    """)
    jobs, cost, stream = map(host.series, ("jobs", "cost", "stream"))
    assert (jobs["total"], jobs["labels"], jobs["app"]) == (5, {"queue": "q", "name": "n"}, "demo")
    assert (cost["count"], cost["sum_ns"]) == (2, 2100)
    assert [stream[key] for key in ("acquire_attempts", "acquired", "release_attempts", "released")] == [1, 2, 1, 1]
    odd, leak = sorted(wait_for(lambda: len(host.findings()) > 1 and host.findings()), key=lambda f: f["kind"] != "odd")
    assert (odd["name"], odd["op"], odd["message"]) == ("thing", "mul", 'it\'s "odd"')
    assert (leak["kind"], leak["name"], leak["live_bytes"]) == ("leak", "stream", 8)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pools_count_exactly(host, method):
    host.python("""
        import multiprocessing, sys, statd

        def work(handle):
            for _ in range(1000):
                handle.add()
                statd.counter("by.name").add(2)

        if __name__ == "__main__":
            statd.init("pool")
            handle = statd.counter("by.handle", kind="sent")
            handle.add(7)
            with multiprocessing.get_context(sys.argv[1]).Pool(3, maxtasksperchild=4) as pool:
                pool.map(work, [handle] * 20, 1)
    """, method)
    assert [(series["total"], series["app"]) for series in map(host.series, ("by.handle", "by.name"))] == [
        (20007, "pool"), (40000, "pool")]


def test_threads_count_exactly():
    def work():
        for _ in range(5000):
            statd.counter("threads").add(3)
            with timer:
                pass

    timer = statd.timer("threads")
    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (statd.counter("threads").value, timer.read().count) == (120000, 40000)


@pytest.mark.parametrize("order", ["first", "last"])
def test_with_libstatd_from_c_it_is_one_process(host, order):
    host.python("""
        import ctypes, os, sys
        if sys.argv[2] == "first":
            ctypes.CDLL(sys.argv[1])
        import statd
        statd.counter("both").add(1)
        c = ctypes.CDLL(sys.argv[1])
        c.statd_counter_add(c.statd_counter_get(b"both", None), ctypes.c_uint64(10))
        dump = statd.dump(by="process")
        assert [process["pid"] for process in dump["processes"]] == [os.getpid()], dump
        assert [series["total"] for series in dump["series"]] == [11], dump
        linked = ctypes.CDLL("libstatd.so.0")
        linked.statd_counter_add(linked.statd_counter_get(b"both", None), ctypes.c_uint64(100))
        assert statd.counter("both").value >= 101
    """, BUILD / "lib/libstatd.so", order)
    assert host.series("both")["total"] == 111


def test_a_stall_names_the_open_spans(host):
    process = host.converse(host.write("""
        import statd

        @statd.span("inner")
        def hang():
            statd.heartbeat("loop", timeout=0.05).beat()
            input("hung\\n")

        statd.heartbeat("resting", 0.01).idle()
        with statd.span("closed"):
            pass
        with statd.span("outer", item=3):
            hang()
    """))
    (stall,) = wait_for(host.findings)
    assert (stall["name"], stall["open_spans"], stall["timeout_ns"]) == ("loop", ["outer", "inner"], 50_000_000)
    process.send_signal(signal.SIGKILL)


def test_spans_of_tasks_and_generators_reach_a_trace(host):
    host.env["STATD_PROFILE"] = "1"
    host.python("""
        import asyncio, statd

        @statd.span("task")
        async def task():
            await asyncio.sleep(0)

        @statd.span("numbers")
        def numbers():
            yield 1

        async def main():
            await asyncio.gather(task(), task(), task())

        with statd.span("all"):
            assert statd.profiling()
            asyncio.run(main())
            assert list(zip(numbers(), numbers())) == [(1, 1)]
            statd.span("late").record(statd.now())
        assert [thread["unbalanced"] for thread in statd.dump(detail=True)["processes"][0]["threads"]][0] == 0
    """)
    counts = {span["name"]: span["count"] for span in host.statctl("profile", "summary")["spans"]}
    assert counts == {"all": 1, "task": 3, "numbers": 2, "late": 1}


def test_a_timer_measures_each_use_apart():
    timer = statd.timer("uses")

    @timer
    def recurse(depth):
        """Kept."""
        time.sleep(0.001)
        if not depth:
            return "result"
        began = time.monotonic_ns()
        result = recurse(depth - 1)
        assert 1_000_000 <= timer.read().sum_ns <= time.monotonic_ns() - began
        return result

    assert (recurse(1), recurse.__doc__) == ("result", "Kept.")
    assert timer.read().max_ns >= timer.read().min_ns + 1_000_000
    with pytest.raises(KeyError), timer:
        raise KeyError
    assert timer.read().count == 3


@pytest.mark.parametrize("form", ["decorator", "block"])
def test_a_timer_follows_tasks_that_overlap(monkeypatch, form):
    timer, clock = statd.timer("tasks", form=form), iter([0, 10, 30, 100, 1000, 5000])
    monkeypatch.setattr(time, "monotonic_ns", lambda: next(clock))

    async def wait(turns):
        for _ in range(turns):
            await asyncio.sleep(0)

    async def block(turns):
        async with timer:
            await wait(turns)

    async def main():
        await asyncio.gather(*map(block if form == "block" else timer(wait), [2, 1, 3]))

    asyncio.run(main())
    assert timer.read()[:5] == (3, 6060, 90, 4970, 1000)


def test_a_timer_follows_a_generator_from_thread_to_thread():
    def stream(timer):
        with timer:
            yield

    timer = statd.timer("streams")
    for generator in [stream(timer), stream(timer), stream(timer)] * 2:
        thread = threading.Thread(target=next, args=(generator, None))
        thread.start()
        thread.join()
    assert timer.read().count == 3


def test_numbers_as_people_write_them():
    for rank, amount in [(3, 1), ("3", 2.0), (3.0, np.int32(4)), (np.int64(3), True), (np.float32(3), 1e3)]:
        statd.counter("written", rank=rank).add(amount)
    assert statd.counter("written", rank="3").value == 1008
    for flag, amount in [(True, np.float32(1)), (np.True_, np.True_), ("true", np.array(2.0)), (np.array(True), 0)]:
        statd.counter("written", flag=flag).add(amount)
    assert statd.counter("written", flag=True).value == 4
    statd.timer("written").observe(timedelta(milliseconds=1.5))
    assert statd.timer("written").read().sum_ns == 1_500_000


@pytest.mark.parametrize("protocol", [0, 2, pickle.HIGHEST_PROTOCOL])
def test_handles_can_be_pickled(protocol):
    def again(handle):
        return pickle.loads(pickle.dumps(handle, protocol))

    name = f"pickled{protocol}"
    again(statd.gauge(name, a=1)).set(2)
    again(statd.resource(name, unpaired=True)).acquired(5)
    with again(statd.timer(name)), again(statd.span(name)):
        again(statd.heartbeat(name)).idle()
    assert statd.gauge(name, a=1).value == 2
    assert (statd.resource(name).read().live_bytes, statd.timer(name).read().count) == (5, 1)


def test_no_call_keeps_or_drops_a_reference():
    text, number = "".join(["refer", "ences"]), float(7)
    labels = {text: number, "other": text}
    before = sys.getrefcount(text), sys.getrefcount(number), sys.getrefcount(statd.Timer)
    for _ in range(100):
        for get in (statd.counter, statd.gauge, statd.timer, statd.resource):
            copy.copy(get(text, **labels))
            with contextlib.suppress(TypeError):
                get(text, **labels, bad=None)
        with statd.span(text, item=number), statd.timer(text) as timer, statd.op(text):
            timer.observe(number)
    del get, timer
    after = sys.getrefcount(text), sys.getrefcount(number), sys.getrefcount(statd.Timer)
    assert after == before


@pytest.mark.parametrize("call, error, cause", [
    ("counter('bad').add(-1)", ValueError, "negative"),
    ("counter('bad').add(-2**80)", ValueError, "negative"),
    ("counter('bad').add(2**63)", OverflowError, "at most"),
    ("counter('bad').add(1.5)", TypeError, "whole number"),
    ("counter('bad').add(float('nan'))", ValueError, "NaN"),
    ("counter('bad').add('1')", TypeError, "str"),
    ("counter('bad').add(1, 2)", TypeError, "one argument"),
    ("counter('bad').add(queue='q')", TypeError, "labels go to"),
    ("counter('')", ValueError, "empty"),
    ("counter(b'bad')", TypeError, "bytes"),
    ("counter('a\\0b')", ValueError, "NUL"),
    ("counter('\\udc80')", UnicodeError, "surrogate"),
    ("counter('x' * 201)", ValueError, "200 bytes"),
    ("counter('bad', a='x' * 257)", ValueError, "label 256"),
    ("counter('bad', a=None)", TypeError, "'a' must be a str or a number"),
    ("counter('bad', **{f'k{i}': i for i in range(17)})", ValueError, "16 labels"),
    ("counter(name='bad')", TypeError, "name, and then its labels"),
    ("gauge('bad').set()", TypeError, "needs its argument"),
    ("gauge('bad').set('1')", TypeError, "str"),
    ("timer('bad').observe(0.25)", TypeError, "nanoseconds"),
    ("timer('bad').observe(-1)", ValueError, "negative"),
    ("timer('bad')(3)", TypeError, "function"),
    ("resource('bad').released(-1)", ValueError, "negative"),
    ("heartbeat('bad', 0)", ValueError, "above 0"),
    ("heartbeat('bad', rank=1)", TypeError, "no labels, and 'rank'"),
    ("heartbeat('bad', '1s')", TypeError, "seconds"),
    ("span('bad', -1).__enter__()", ValueError, "negative"),
    ("step(-1)", ValueError, "negative"),
    ("report('k' * 32, 'message')", ValueError, "kind 31"),
    ("report('kind', '')", ValueError, "empty"),
    ("dump()", ConnectionError, "not listening on .*absent.sock"),
])
def test_bad_input_names_its_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        eval("statd." + call)
    assert statd.counter("bad").value == 0


def test_a_late_init_warns():
    statd.counter("early")
    with pytest.warns(RuntimeWarning, match="too late"):
        statd.init("late")


def test_a_refused_dump_gives_the_daemons_reason(host):
    assert "statd._daemon.Refused: " in (error := host.python("import statd; statd.dump(colour=1)", status=1).stderr)
    assert "colour" in error.splitlines()[-1]


def test_without_a_daemon_it_is_silent_and_imports_little(host):
    host.env["STATD_SOCKET"] += ".absent"
    done = host.python("""
        import sys, statd
        with statd.span("s"), statd.timer("t"), statd.op("o"):
            statd.watch("w", bytearray(8))
            statd.heartbeat("h").beat()
        assert not {"numpy", "torch"} & set(sys.modules)
    """)
    assert done.stdout + done.stderr == ""
