"""scan, watch and op, on buffers."""
import array
import ctypes
import math
import sys
import threading
import weakref

import numpy as np
import pytest
import statd


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"])
def test_scan_agrees_with_numpy(dtype):
    values = np.random.default_rng(1).integers(-100, 100, 1001).astype(dtype)
    summary, exact = statd.scan(values), values.astype("f8")
    assert summary[:5] == (1001, 0, 0, 0, None)
    assert summary[5:] == pytest.approx((exact.min(), exact.max(), exact.mean(), np.linalg.norm(exact)))


@pytest.mark.parametrize("view", ["a", "a.T", "a[::2, 1:]", "a[::-1]", "a[2]", "a[:, 0]", "a[:0]", "a[2, 3, ...]",
                                  "np.broadcast_to(a[2], (3, 5))"])
def test_views_are_scanned_by_their_elements(view):
    a = np.arange(20, dtype="f4").reshape(4, 5)
    a[1, 1], a[2, 3] = -np.inf, np.nan
    seen = eval(view, {"a": a, "np": np})
    bad = np.flatnonzero(~np.isfinite(seen))
    assert statd.scan(seen)[:5] == (seen.size, np.isnan(seen).sum(), 0, np.isneginf(seen).sum(),
                                    bad[0] if bad.size else None)


def test_any_buffer_will_do():
    assert statd.scan(b"\x01\x03").mean == 2
    assert statd.scan(array.array("d", [1, math.inf])).pos_inf == 1
    assert statd.scan((ctypes.c_float * 2)(1, math.nan)).first_bad == 1
    assert statd.scan(np.array([3 + 4j], "c8")).norm == 5
    assert statd.scan(np.array([0x3F80, 0x7FC0], "u2"), dtype="bf16")[:2] == (2, 1)


@pytest.mark.parametrize("call, error, cause", [
    ("scan([1.0])", TypeError, "buffer protocol.*not list"),
    ("scan(np.ones(2, '>f4'))", ValueError, "byte order"),
    ("scan(np.array([None]))", TypeError, "Python objects"),
    ("scan(b'abc', dtype='f32')", ValueError, "multiple"),
    ("scan(b'abcd', dtype='float')", ValueError, "unknown dtype 'float'"),
    ("watch('bad', np.ones(8)[::2])", ValueError, "not dense"),
    ("watch('bad', np.broadcast_to(np.ones(1), 4))", ValueError, "not dense"),
    ("watch('', np.ones(1))", ValueError, "empty"),
    ("watch(np.ones(1), 'bad')", TypeError, "not str"),
    ("unwatch('bad')", KeyError, "nothing is watched as 'bad'"),
    ("op('bad', np.ones(1))", TypeError, "list"),
    ("op('').__enter__()", ValueError, "empty"),
    ("op('bad').__exit__()", ValueError, "no op is open"),
])
def test_bad_input_names_its_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        eval("statd." + call)
    assert not statd.watching()


def test_a_long_scan_releases_the_gil():
    """With switching off, the other thread can run only if a scan lets go."""
    values, go, ran = np.ones(1 << 22, "f4"), threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(statd.scan(values) and ran for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_a_watch_keeps_its_array_and_pins_its_memory():
    values, growing = np.ones(4), bytearray(4)
    alive = weakref.ref(values)
    statd.watch("kept", values)
    del values
    assert alive() is not None
    statd.watch("kept", growing)
    assert alive() is None
    with pytest.raises(BufferError):
        growing.extend(bytes(1 << 20))
    statd.unwatch("kept")
    growing.extend(b"free")


def test_a_finalizer_may_unwatch_at_any_moment(host):
    host.python("""
        import faulthandler, gc, itertools, statd, sys, weakref
        faulthandler.dump_traceback_later(20, exit=True)

        class Layer:
            def __init__(self, name):
                self.cycle = self
                statd.watch(name, b"data")
                weakref.finalize(self, statd.unwatch, name)

        def collect_at(moment):
            events = itertools.count()
            sys.setprofile(lambda *_: next(events) == moment and gc.collect())

        for moment in range(80):
            Layer(f"layer{moment}")
            collect_at(moment)
            with statd.op("op", [b"output"]):
                pass
        gc.collect()
        assert not statd.watching()
    """)


@pytest.mark.parametrize("call", ["heart.beat()", "statd.counter('c')", "statd.span('s')", "statd.profiling()"])
def test_without_a_thread_an_ordered_check_does_not_deadlock_with_a_reader(host, call):
    """The reader is a device tensor's. It holds the watches' lock, and needs the GIL to finish."""
    host.env["STATD_THREAD"] = "0"
    host.python(f"""
        import faulthandler, os, statd, subprocess, threading, time
        faulthandler.dump_traceback_later(20, exit=True)
        heart, readers = statd.heartbeat("h", 600), set()

        def read(address, to):
            readers.add(threading.current_thread().name)
            time.sleep(0.001)

        def check():
            while order.poll() is None:
                statd.check()

        statd._native.watch("w", (4096, 8, 0, read, None), False, False, False)
        readers.clear()
        order = subprocess.Popen(["statctl", "watch", "check", str(os.getpid())], stdout=subprocess.DEVNULL)
        threading.Thread(target=check).start()
        while order.poll() is None:
            {call}
        assert order.returncode == 0 and "MainThread" in readers
    """)


def test_an_op_ends_whatever_goes_wrong_in_it():
    statd.watch("some", b"data")
    with pytest.raises(TypeError, match="not int"), statd.op("outer", [3]):
        with pytest.raises(KeyError), statd.op("inner"):
            raise KeyError
    statd.unwatch("some")
    with pytest.raises(ValueError, match="no op is open"):
        statd.op("outer").__exit__()


def test_findings_name_the_op(host):
    host.python("""
        import numpy as np, statd
        weights, logits = np.ones((64, 64), "f4"), np.zeros(8, "f2")
        statd.watch("weights", weights.T, frozen=True)
        statd.watch("logits", logits[::-1], stays_mapped=True)
        with statd.op("update", [weights[:, ::2]]) as op:
            weights[:, ::2] += 1
        with statd.op("made") as made:
            weights[0] = 5
            made.outputs.append(weights[0])
        assert op.findings + made.findings + statd.check() == 0
        with statd.op("rogue") as op:
            weights[40, 0] = 0
        assert op.findings == 1
        with statd.op("divide", [logits]):
            logits[3] = np.nan
    """)
    stomp, nonfinite = sorted(host.findings(), key=lambda finding: finding["id"])
    assert (stomp["kind"], stomp["name"], stomp["op"]) == ("stomp", "weights", "rogue")
    assert stomp["offset"] <= 40 * 256 < stomp["offset"] + stomp["length"]
    assert (nonfinite["kind"], nonfinite["name"], nonfinite["op"]) == ("nonfinite", "logits", "divide")
