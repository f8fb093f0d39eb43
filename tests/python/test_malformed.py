"""Files whose encoding is sound and whose meaning is not. There is a case for each kind that fuzzing has met."""

import flatbuffers
import numpy as np
import onnx
import pytest

import ferrule
from tflite_writer import Model, quantization, schema


def refused(reason):
    return pytest.raises(ferrule.Error, match=reason)


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        ("(float[0, 1099511627776] x) => (float[] y) { y = Softmax(x) }", "tensor_bytes"),
        (
            "(float[2] x) => (float[] y) <int64[1, 2] sizes = {1, 1}> { y, z = Split(x, sizes) }",
            "not a vector",
        ),
        (
            """() => (float[] y) <int64 n = {2000000}, float low = {0}, float high = {1}> {
                y = MelWeightMatrix(n, n, n, low, high) }""",
            "folded_bytes",
        ),
        (
            """(float[1, 1, 1] x) => (float[] y)
                <int64[2] image = {9223372036854775807, 1}, int64[2] block = {1, 1}> {
                y = Col2Im <pads = [1, 1, 1, 1]> (x, image, block) }""",
            "too large",
        ),
    ],
)
def test_an_onnx_graph(model, graph, reason):
    with refused(reason):
        ferrule.load(model(graph))


def test_a_default_that_refers_to_another_attribute(model):
    proto = onnx.load(
        model("""() => (float[] y) { y = my.f() }
            <domain: "my", opset_import: ["": 21]> f () => (y) { y = Constant <value: tensor = @given> () }""")
    )
    proto.functions[0].attribute_proto.add(name="given", type=onnx.AttributeProto.TENSOR, ref_attr_name="other")
    with refused("refers to another attribute"):
        ferrule.load(proto.SerializeToString())


def test_vast_regions_cost_no_more_than_their_image(model):
    graph = (
        "(float[1, 1, 2, 2] x, float[n, 4] boxes, int64[n] images) => (float[] y) { y = RoiAlign(x, boxes, images) }"
    )
    boxes = np.tile(np.float32([-1e7, -1e7, 1e7, 1e7]), (20_000, 1))
    (y,) = (
        ferrule.load(model(graph)).run([np.ones((1, 1, 2, 2), np.float32), boxes, np.zeros(20_000, np.int64)]).values()
    )
    assert ((y > 0) & (y < 1e-12)).all()


def test_scales_that_fit_only_the_declared_shape():
    model = Model()
    graph = model.main
    declared = {"dtype": np.int8, "shape": [1, 2], "quantization": quantization([1, 2], axis=1)}
    graph.returns(graph.op("QUANTIZE", graph.input(np.zeros((1, 5), np.float32)), **declared))
    with refused("2 scales do not fit axis 1"):
        ferrule.load(model.bytes())


def test_tables_that_share_a_long_list():
    builder = flatbuffers.Builder()
    code = schema.OperatorCodeT(32, "x" * 10_000, 1, 32).Pack(builder)
    builder.StartVector(4, 10_000, 4)
    for _ in range(10_000):
        builder.PrependUOffsetTRelative(code)
    codes = builder.EndVector()
    schema.ModelStart(builder)
    schema.ModelAddVersion(builder, 3)
    schema.ModelAddOperatorCodes(builder, codes)
    builder.Finish(schema.ModelEnd(builder), b"TFL3")
    with refused("far more than it holds"):
        ferrule.load(bytes(builder.Output()))
