"""Free sizes cost nothing, and can be fixed at the load."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ferrule

CHANNELS = 128


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> graph {graph}')


@pytest.fixture(scope="module")
def conv():
    model = parsed(f"(float[n, {CHANNELS}, h, w] x) => (float[] y) {{ y = Conv <pads = [1, 1, 1, 1]> (x, k) }}")
    weights = np.random.default_rng(0).standard_normal((CHANNELS, CHANNELS, 3, 3), np.float32) / 32
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "k"))
    return model.SerializeToString()


def image(side):
    return np.random.default_rng(side).standard_normal((1, CHANNELS, side, side), np.float32)


def test_only_the_forms_in_use_are_kept(conv):
    model = ferrule.Model(conv)
    at_load = model.weight_bytes
    session = ferrule.Session(model)
    session.run(image(6))
    assert model.weight_bytes == at_load
    session.run(image(40))
    with_large_tiles = model.weight_bytes
    assert with_large_tiles > at_load
    session.run(image(48))
    assert model.weight_bytes == with_large_tiles
    del session
    ferrule.Session(model).run(image(1))
    assert at_load < model.weight_bytes < with_large_tiles


def test_a_result_does_not_depend_on_what_has_run_before(conv):
    sides = [1, 6, 40]
    alone = {side: ferrule.load(conv, threads=1).run(image(side))["y"] for side in sides}
    model = ferrule.Model(conv)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda side: (side, ferrule.Session(model, threads=1).run(image(side))["y"]), sides * 6)
        for side, result in results:
            assert_array_equal(result, alone[side])


def test_shapes_fix_the_ports_and_survive_a_pickle(conv):
    model = pickle.loads(pickle.dumps(ferrule.Model(conv, shapes={"x": (None, CHANNELS, 7, 7)})))
    assert model.inputs[0].shape == ("n", CHANNELS, 7, 7)
    assert model.outputs[0].shape[1:] == (CHANNELS, 7, 7)
    session = ferrule.Session(model)
    assert_allclose(session.run(image(7))["y"], ferrule.load(conv).run(image(7))["y"], atol=1e-4)
    with pytest.raises(ferrule.Error, match="must have shape"):
        session.run(image(8))


def test_a_named_axis_is_fixed_in_the_other_inputs():
    source = parsed(
        "(float[n, 2] a, float[n, m] b) => (float[] y) { y = Concat <axis = 1> (a, b) }"
    ).SerializeToString()
    assert [port.shape for port in ferrule.Model(source, shapes={"a": (5, 2)}).inputs] == [(5, 2), (5, "m")]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"image": (1,)}, r"no input 'image'.*\[x\]"),
        ({"x": (1, CHANNELS)}, "has 4 axes"),
        ({"x": (1, 3, 8, 8)}, f"has the fixed size {CHANNELS}"),
        ({"x": (1, CHANNELS, -5, 8)}, "cannot have a size of -5"),
    ],
)
def test_a_shape_that_does_not_fit_is_refused(conv, shapes, message):
    with pytest.raises(ferrule.Error, match=message):
        ferrule.Model(conv, shapes=shapes)
