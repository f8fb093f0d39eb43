"""The ONNX exporter. scripts/check_export.py tries it on many more models."""

import shutil

import numpy as np
import onnx
import pytest

import ferrule
from cases import mismatch, read_case
from check_export import peer_outputs
from command import ROOT

DIGITS = ROOT / "examples/digits/digits.onnx"
# The inputs of each take 2 for the free size.
GRAPHS = {
    "windows": """(float[n, 2, 5, 5] x, float[4, 1, 3, 3] w, float[4, 2, 2, 2] v) => (float[n, 2, 6, 6] y) {
        c = Conv<group = 2, auto_pad = "SAME_LOWER", dilations = [1, 1]>(x, w)
        p = AveragePool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>(c)
        s = Softmax<axis = 1>(p)
        y = ConvTranspose<strides = [2, 2]>(s, v) }""",
    "norms": """(float[n, 4, 6] x, float[6] a, float[4] b) => (float[n, 4, 6] y) {
        l = LayerNormalization(x, a, a)  i = InstanceNormalization(l, b, b)  g = Gelu<approximate = "tanh">(i)
        y = HardSwish(g) }""",
    "moves": """(float[n, 3, 4] x) => (float[?, ?] y, int64[?, ?, ?] best)
        <int64[6] widths = {0, 1, 2, 0, 0, 1}, int64[1] one = {1}, float[3] scales = {1, 1, 1.5}> {
        t = Transpose<perm = [1, 0, 2]>(x)  p = Pad<mode = "edge">(t, widths)  r = Resize(p, "", scales)
        c = Concat<axis = 0>(r, r)  y = Flatten<axis = 2>(c)  top, best = TopK(x, one) }""",
    "quantised": """(float[n, 3] x) => (float[n, 2] y)
        <float s = {0.02}, uint8 z = {128}, int8[3, 2] w = {1, -2, 3, 40, 5, -60}, float[2] scales = {0.5, 0.25}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  v = DequantizeLinear(w, scales)
        y = MatMul(d, v) }""",
    "cells": """(float[3, n, 4] x, float[2, 8, 4] w, float[2, 8, 2] r, float[1, 6, 4] u, float[1, 6, 2] v,
                 float[1, 12] b) => (float[3, 2, n, 2] y, float[3, 1, n, 2] z) {
        y = LSTM<hidden_size = 2, direction = "bidirectional">(x, w, r)
        z = GRU<hidden_size = 2, linear_before_reset = 1>(x, u, v, b) }""",
    "control": """(float[n] x) => (float[n] y, float[3, n] all) <int64 trips = {3}, bool go = {1}> {
        y, all = Loop<body = step (int64 i, bool c, float[n] a) => (bool d, float[n] b, float[n] e) {
            d = Identity(c)  top = ReduceMax<keepdims = 0>(a)  one = Constant<value_float = 1.0>()  low = Less(top, one)
            b = If<then_branch = up () => (float[n] s) { s = Exp(a) },
                   else_branch = down () => (float[n] t) { t = Sub(x, a) }>(low)
            e = Neg(b) }>(trips, go, x) }""",
}


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize(
    "attention",
    [
        "y = Attention(q, q, q, mask)",
        """k = Transpose<perm = [0, 1, 3, 2]>(q)  p = MatMul(q, k)  s = Add(p, mask)  w = Softmax(s)  bad = IsNaN(w)
           zero = Constant<value_float = 0.0>()  v = Where(bad, zero, w)  y = MatMul(v, q)""",
    ],
)
def test_a_saved_attention_is_fused_again_and_gives_zeros_for_a_masked_row(tmp_path, attention):
    graph = f"(float[1, 2, 5, 8] q, float[5, 5] mask) => (float[1, 2, 5, 8] y) {{ {attention} }}"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["": 23]> g {graph}'), tmp_path / "a.onnx")
    ferrule.Model(tmp_path / "a.onnx").save_onnx(tmp_path / "saved.onnx")
    random = np.random.default_rng(0)
    inputs = [random.standard_normal(shape, np.float32) for shape in [(1, 2, 5, 8), (5, 5)]]
    inputs[1][3] = -np.inf
    saved = ferrule.load(tmp_path / "saved.onnx")
    assert [step.operators for step in saved.profile(inputs)] == ["Attention"]
    np.testing.assert_allclose(saved.run(inputs)["y"], peer_outputs(tmp_path / "saved.onnx", inputs)[0], atol=1e-5)
    assert not saved.run(inputs)["y"][:, :, 3].any()


@pytest.mark.parametrize("name", GRAPHS)
def test_a_saved_graph_gives_the_same_answers(model, tmp_path, name):
    source = ferrule.load(model(GRAPHS[name]))
    source.model.save_onnx(tmp_path / "saved.onnx")
    saved = ferrule.load(tmp_path / "saved.onnx")
    assert saved.inputs == source.inputs
    assert saved.model.metadata["owner"] == "me"

    random = np.random.default_rng(0)
    inputs = [random.standard_normal([2 if n == "n" else n for n in port.shape], np.float32) for port in source.inputs]
    for outputs in (saved.run(inputs).values(), peer_outputs(tmp_path / "saved.onnx", inputs)):
        for got, want in zip(outputs, source.run(inputs).values(), strict=True):
            np.testing.assert_allclose(got, want, atol=2e-5, rtol=1e-4, strict=True)


def test_weights_keep_their_names_and_nothing_is_transposed(tmp_path):
    source = ferrule.Model(DIGITS)
    source.save_onnx(tmp_path / "saved.onnx")
    assert ferrule.Model(tmp_path / "saved.onnx").weights == source.weights
    assert "Transpose" not in operators(tmp_path / "saved.onnx")


@pytest.mark.parametrize(
    "name",
    ["mlperf_resnet8_int8", "mlperf_kws_hybrid", "arm_dscnn_kws_int16x8", "mp_selfie_seg_fp16", "mlperf_vww_f32"],
)
def test_published_tflite_models(shared, tmp_path, name):
    case = read_case(shared / f"models/{name}.tflite")
    ferrule.Model(case.model).save_onnx(tmp_path / "saved.onnx")
    assert mismatch(case, peer_outputs(tmp_path / "saved.onnx", case.inputs)) is None
    assert mismatch(case, list(ferrule.load(tmp_path / "saved.onnx").run(case.inputs).values())) is None


def test_refusals_leave_no_file(model, tmp_path):
    source = shutil.copy(DIGITS, tmp_path / "source.onnx")
    (tmp_path / "link.onnx").hardlink_to(source)
    (tmp_path / "folder").mkdir()
    unique = ferrule.Model(model("(float[3] x) => (float[n] y) { y = Unique(x) }"))
    before = set(tmp_path.iterdir())
    with pytest.raises(ferrule.Error, match="a file that the model came from"):
        ferrule.Trainer(ferrule.Model(source)).model().save_onnx(tmp_path / "link.onnx")
    with pytest.raises(ferrule.Error, match=r"cannot write .*folder: Is a directory"):
        ferrule.Model(source).save_onnx(tmp_path / "folder")
    with pytest.raises(ferrule.Error, match="cannot be saved as ONNX:\n  Unique"):
        unique.save_onnx(tmp_path / "unique.onnx")
    assert set(tmp_path.iterdir()) == before


def test_external_data_is_never_replaced(tmp_path):
    onnx.save(onnx.load(DIGITS), tmp_path / "source.onnx", save_as_external_data=True, location="weights.onnx")
    weights = (tmp_path / "weights.onnx").read_bytes()
    with pytest.raises(ferrule.Error, match="a file that the model came from"):
        ferrule.Model(tmp_path / "source.onnx").save_onnx(tmp_path / "weights.onnx")
    assert (tmp_path / "weights.onnx").read_bytes() == weights
