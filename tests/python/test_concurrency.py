"""Threads, signals and processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ferrule

SQUARE = "(float[n, n] x) => (float[n, n] y) { y = MatMul(x, x) }"
COUNT = """(int64 trips) => (float y) <bool yes = {1}, float zero = {0}, float one = {1}> {
    y = Loop(trips, yes, zero) <body = trip (int64 i, bool go, float x) => (bool again, float next) {
        again = Identity(go) next = Add(x, one) }> }"""
FOR_EVER = 1 << 62


def squares_right(session, size):
    return (session.run(np.full((size, size), 2, np.float32))["y"] == 4 * size).all()


def test_many_threads_share_a_session(model):
    session = ferrule.load(model(SQUARE), threads=2)
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda k: squares_right(session, 1 + k % 40), range(400)))


def test_runs_without_state_overlap(model):
    meeting = threading.Barrier(1)

    def meet(x):
        meeting.wait(60)
        return x

    path = model("(float x) => (float y) { y = my.Meet(x) }")
    session = ferrule.load(path, custom_ops=[ferrule.CustomOp("Meet", lambda x: x, meet)])
    session.run([0])
    meeting = threading.Barrier(3)
    with ThreadPoolExecutor(3) as pool:
        assert [outputs["y"] for outputs in pool.map(session.run, [[1], [2], [3]])] == [1, 2, 3]


def test_runs_with_state_take_turns(model):
    path = model("(float x, float total) => (float y, float next) { next = Add(x, total) y = Identity(next) }")
    session = ferrule.load(path, states={"next": "total"})
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: session.run([1])["y"], range(500))) == list(range(1, 501))


def test_ctrl_c_stops_a_run_during_which_other_threads_go_on(model):
    session = ferrule.load(model(COUNT), limits={"loop_trips": FOR_EVER})
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        session.run([FOR_EVER])
    signal.signal(signal.SIGINT, before)
    assert session.run([3])["y"] == 3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_session_works_after_fork(model):
    session = ferrule.load(model(SQUARE), threads=2)
    assert squares_right(session, 200)
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(int(not squares_right(session, 200))))
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_session_that_was_in_use_at_a_fork_is_refused_in_the_child(model):
    meeting = threading.Barrier(2)

    def wait_for_the_fork(x):
        if threading.current_thread() is other:
            meeting.wait(60)
            meeting.wait(60)
        return x

    def in_the_child():
        with pytest.raises(ferrule.Error, match="when the process forked"):
            session.run([1])
        assert ferrule.Session(session.model).run([1])["y"] == 1

    path = model("(float x) => (float y) { y = my.Wait(x) }")
    session = ferrule.load(path, custom_ops=[ferrule.CustomOp("Wait", lambda x: x, wait_for_the_fork)])
    other = threading.Thread(target=session.run, args=[[0]])
    other.start()
    meeting.wait(60)
    child = multiprocessing.get_context("fork").Process(target=in_the_child, daemon=True)
    child.start()
    meeting.wait(60)
    child.join(60)
    assert child.exitcode == 0


def test_python_exits_quietly_while_a_daemon_thread_runs(model):
    script = f"""if True:
        import threading, time, ferrule
        session = ferrule.load({str(model(COUNT))!r})
        threading.Thread(target=lambda: [session.run([100]) for _ in iter(int, 1)], daemon=True).start()
        time.sleep(0.2)"""
    packages = {"PYTHONPATH": str(Path(ferrule.__file__).parent.parent)}
    result = subprocess.run([sys.executable, "-c", script], env=os.environ | packages, capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
