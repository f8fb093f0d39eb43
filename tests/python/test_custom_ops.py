import gc
import weakref

import numpy as np
import pytest

import ferrule
from cases import read_case
from ferrule import CustomOp, TensorSpec

CALL = "(float[n] x) => (float[m] y) { t = Neg(x) u = my.Op(t) y = Neg(u) }"
X = np.float32([1, 2, 3])


def same(x, **attributes):
    return x


def test_attributes_and_several_outputs(model):
    path = model("""(float[n] x) => (float[n] y, int64 z) {
        y, z = my.Op <i = 2, f = 0.5, s = "text", ints = [1, 2], floats = [1.5]> (x, , x) }""")

    def run(x, absent, again, **attributes):
        assert absent is None
        assert attributes == {"i": 2, "f": 0.5, "s": "text", "ints": [1, 2], "floats": [1.5]}
        return x + again, len(x)

    op = CustomOp("my.Op", lambda x, *rest, **attributes: (x, TensorSpec(np.int64, ())), run)
    session = ferrule.load(path, custom_ops=[op], backends=["cpu"])
    assert [output.tolist() for output in session.run(X).values()] == [[2, 4, 6], 3]
    assert session.run(X[:1])["z"] == 1


def test_a_rule_that_needs_numbers_gets_them(model):
    op = CustomOp("Op", lambda x: TensorSpec(x.dtype, [x.shape[0] + 1]), lambda x: np.append(x, x[0]))
    session = ferrule.load(model(CALL), custom_ops=[op])
    assert session.run(X)["y"].tolist() == [1, 2, 3, 1]
    assert session.run(X[1:])["y"].tolist() == [2, 3, 2]


def test_it_replaces_a_standard_operator(model):
    session = ferrule.load(
        model("(float[n] x) => (float[n] y) { y = Neg(x) }"), custom_ops=[CustomOp("Neg", same, same)]
    )
    assert session.run(X)["y"].tolist() == [1, 2, 3]


def test_its_exception_reaches_the_caller_and_the_session_goes_on(model):
    session = ferrule.load(model(CALL), custom_ops=[CustomOp("Op", same, lambda x: x * (1 // (len(x) - 1)))])
    with pytest.raises(ZeroDivisionError):
        session.run(X[:1])
    assert session.run(X[:2])["y"].tolist() == [1, 2]


def test_mistakes_are_named(model):
    with pytest.raises(ferrule.Error, match=r"my\.Op: the operator is not supported"):
        ferrule.load(model(CALL))
    with pytest.raises(ferrule.Error, match="given twice"):
        ferrule.load(model(CALL), custom_ops=[CustomOp("Op", same, same)] * 2)
    with pytest.raises(ferrule.Error, match=r"returned .*\[2\].* but its shape rule says .*\[3\]"):
        ferrule.load(model(CALL), custom_ops=[CustomOp("Op", same, lambda x: x[1:])]).run(X)
    session = ferrule.load(model(CALL), custom_ops=[CustomOp("Op", same, lambda x: session.run(x)["y"])])
    with pytest.raises(ferrule.Error, match="inside its own run"):
        session.run(X)


def test_a_cycle_through_it_is_collected(model):
    holder = []
    holder.append(ferrule.load(model(CALL), custom_ops=[CustomOp("Op", same, lambda x, holder=holder: x)]))
    reference = weakref.ref(holder[0])
    del holder
    gc.collect()
    assert reference() is None


def test_in_a_tflite_model(shared):
    def infer(*inputs, max_detections, **attributes):
        shapes = [(1, max_detections, 4), (1, max_detections), (1, max_detections), (1,)]
        return tuple(TensorSpec(np.float32, shape) for shape in shapes)

    def run(*inputs, **attributes):
        return tuple(np.full(spec.shape, attributes["x_scale"], np.float32) for spec in infer(**attributes))

    case = read_case(shared / "models/ssd_mobilenet_v1_coco_uint8.tflite")
    outputs = ferrule.load(case.model, custom_ops=[CustomOp("TFLite_Detection_PostProcess", infer, run)]).run(
        case.inputs
    )
    assert [output.shape for output in outputs.values()] == [output.shape for output in case.outputs]
    assert all((output == 10).all() for output in outputs.values())
