"""State, optional inputs and memory, over many runs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ferrule
import ferrule.compat
from command import run

ONES = np.ones(4, np.float32)
WITH_GAIN = "(float[4] x, float[4] gain = {1, 1, 1, 1}) => (float[4] y) { y = Mul(x, gain) }"


def test_a_tied_cache_starts_empty_and_takes_the_batch_of_the_run(model):
    path = model("(float[b, p, 4] past, float[b, s, 4] x) => (float[b, t, 4] y) { y = Concat<axis=1>(past, x) }")
    session = ferrule.load(path, states={"y": "past"})
    for batch in (2, 1, 3):
        for tokens in (3, 6):
            session.run(np.ones((batch, 3, 4), np.float32))
            assert_array_equal(session.state()["past"], np.ones((batch, tokens, 4)))
        session.reset_state()


def test_a_run_overrides_an_initializer(model):
    session = ferrule.load(model(WITH_GAIN))
    assert_array_equal(session.run({"x": ONES, "gain": 3 * ONES})["y"], 3 * ONES)
    assert_array_equal(session.run({"x": ONES})["y"], ONES)
    with pytest.raises(ferrule.Error, match="gain"):
        session.run({"x": ONES, "gain": ONES[:3]})


def test_the_stand_in_and_the_command_override_it_too(model):
    path = model(WITH_GAIN)
    session = ferrule.compat.InferenceSession(path)
    assert [port.name for port in session.get_overridable_initializers()] == ["gain"]
    assert_array_equal(session.run(None, {"x": ONES, "gain": 3 * ONES}), [3 * ONES])
    assert_array_equal(run(path, [ONES], "-i", "gain=2"), [2 * ONES])


def test_memory_returns_after_one_large_run(model):
    session = ferrule.load(
        model("(float[n, 64] x) => (float[n, 64] y) { a = Softmax(x) b = Softmax<axis=0>(a) y = Add(a, b) }")
    )
    session.run(np.zeros((1 << 16, 64), np.float32))
    assert session.arena_bytes >= 16 << 20
    for _ in range(100):
        session.run(np.zeros((4, 64), np.float32))
    assert session.arena_bytes < 1 << 20
