"""`ferrule compare`, and the inner tensors that it is made of."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnxruntime import quantization

from command import ROOT, Refusal, ferrule, run, save_inputs

LAYERS = """(float[2, 8] x) => (float[2, 8] y) {
    [first] a = Tanh(x)
    [side] s = Cos(x)
    [second] b = Softmax(a)
    [third] c = Sin(b)
    [copy] same = Identity(c)
    [last] y = Add(same, s)
}"""
X = np.random.default_rng(0).uniform(-1, 1, (2, 8)).astype(np.float32)


def planted(fault):
    return ["--plugins", ROOT / "build/test-plugins", "--backends", "plain", "--backend-option", f"plain.fault={fault}"]


def departure(*arguments):
    result = subprocess.run([ROOT / "build/ferrule", "compare", *arguments, "--json"], capture_output=True, check=False)
    assert result.returncode == 1
    return json.loads(result.stdout)


def test_any_tensor_can_be_an_output(model):
    same, a, x = run(model(LAYERS), [X], "--output", "same", "--output", "a", "--output", "x")
    assert_allclose(a, np.tanh(X), atol=1e-6)
    assert_allclose(same, np.sin(np.exp(a) / np.exp(a).sum(1, keepdims=True)), atol=1e-6)
    assert_allclose(x, X)


def test_a_node_is_not_a_tensor(model):
    with pytest.raises(Refusal, match="'second' is a node, not a tensor; its output is 'b'"):
        run(model(LAYERS), [X], "--output", "second")


def test_a_functions_own_names_do_not_hide_the_models(model):
    path = model("""(float[2, 8] x) => (float[2, 8] y) { a = my.twice(x) t = my.twice(a) y = Neg(t) }
        <domain: "my", opset_import: ["": 21]> twice (p) => (t) { t = Add(p, p) }""")
    assert_allclose(run(path, [X], "--output", "t")[0], 4 * X)


def test_inspect_lists_the_nodes(model):
    nodes = {node["name"]: node for node in json.loads(ferrule("inspect", model(LAYERS), "--nodes", "--json"))["nodes"]}
    assert nodes["second"] == {
        "name": "second",
        "operators": "Softmax",
        "inputs": ["a"],
        "outputs": [{"name": "b", "type": "float32", "shape": [2, 8]}],
    }


def test_back_ends_that_agree(model):
    report = json.loads(ferrule("compare", model(LAYERS), "--json"))
    assert report["first_departure"] is None
    assert {"a", "b", "c", "s"} <= {layer["tensor"] for layer in report["layers"]}
    assert max(layer["error"] for layer in report["layers"] + report["outputs"]) < 1e-5
    assert "They agree" in ferrule("compare", model(LAYERS), *planted("Conv"))


def test_finds_a_planted_fault(model, tmp_path):
    report = departure(model(LAYERS), *planted("Softmax"), *save_inputs(tmp_path, [X]))
    first = report["first_departure"]
    assert (first["node"], first["backend"], first["input_error"]) == ("second", "plain", 0)
    assert first["error"] > 1
    assert not first["only_when_fused"]
    assert [layer["tensor"] for layer in report["layers"] if not layer["departs"]] == ["a", "s"]
    with pytest.raises(Refusal, match=r"node 'second' \(Softmax, on plain\) is the first to depart: its error is"):
        ferrule("compare", model(LAYERS), *planted("Softmax"))


def test_a_model_that_is_compiled_only_when_it_runs(model, tmp_path):
    path = model(LAYERS.replace("float[2, 8]", "float[]"))
    assert departure(path, *planted("Softmax"), *save_inputs(tmp_path, [X]))["first_departure"]["node"] == "second"


def test_two_precisions(model):
    path = model("(float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, x) }")
    printed = ferrule("compare", path, "--precision", "fast", "--baseline", "cpu")
    assert "on cpu, reference, at fast precision" in printed
    assert "are within 0.03" in printed


def test_finds_a_fault_that_shows_only_when_nodes_are_fused(model):
    first = departure(model(LAYERS), *planted("+Softmax"))["first_departure"]
    assert (first["node"], first["only_when_fused"]) == ("second", True)


def scaled(model, factor, names="ab"):
    a, b = names
    return model(f"""(float[2, 8] x) => (float[2, 8] y) <float k = {{{factor}}}> {{
        {a} = Tanh(x) {b} = Mul({a}, k) y = Sin({b}) }}""")


@pytest.mark.parametrize("names", ["ab", "pq"])
def test_twins_are_paired_by_name_or_by_position(model, names):
    twins = scaled(model, 2.0), scaled(model, 2.1, names)
    first = departure(*twins)["first_departure"]
    assert (first["tensor"], first["baseline_tensor"]) == (names[1], "b")
    assert [first["error"], first["rms_error"]] == pytest.approx([0.05, 0.05], rel=1e-3)
    ferrule("compare", *twins, "--tolerance", 0.2)


def test_a_quantised_twin_with_too_narrow_a_range(model):
    def twin(scale):
        return model(f"""(float[2, 8] x) => (float[2, 8] y)
            <float k = {{2.0}}, float s = {{{scale}}}, int8 z = {{0}}> {{
            a = Tanh(x) q = QuantizeLinear(a, s, z) d = DequantizeLinear(q, s, z) b = Mul(d, k) y = Sin(b) }}""")

    ferrule("compare", scaled(model, 2.0), twin(0.008))
    assert departure(scaled(model, 2.0), twin(0.002))["first_departure"]["tensor"] == "b"


def test_nan_departs_only_if_one_side_has_it(model):
    root, square = (model(f"(float[4] x) => (float[4] y) {{ y = {op}(x) }}") for op in ("Sqrt", "Abs"))
    ferrule("compare", root)
    assert departure(root, square, "--tolerance", "1e9")["outputs"][0]["error"] is None


def test_published_twins(shared):
    twins = [shared / f"models/mlperf_resnet8_{kind}.tflite" for kind in ("f32", "int8")]
    report = json.loads(ferrule("compare", *twins, "-i", shared / "inputs/cat.bmp", "--json"))
    assert len(report["layers"]) == 16
    assert 0 < report["layers"][0]["rms_error"] < 0.05


def test_a_twin_from_onnx_runtimes_quantiser(model, tmp_path):
    """It leaves the Relu to the range of a type, and gives its name to the result of the product."""
    weights = ", ".join(map(str, np.random.default_rng(0).uniform(-1, 1, 64)))
    original = model(f"""(float[2, 8] x) => (float[2, 8] y) <float[8, 8] w = {{{weights}}}> {{
        product = MatMul(x, w) positive = Relu(product) y = MatMul(positive, w) }}""")
    samples = iter([{"x": X}, None])
    reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(samples)})()
    quantization.quantize_static(original, tmp_path / "twin.onnx", reader)
    assert "Relu" not in [node.op_type for node in onnx.load(tmp_path / "twin.onnx").graph.node]
    for pair in ((original, tmp_path / "twin.onnx"), (tmp_path / "twin.onnx", original)):
        assert json.loads(ferrule("compare", *pair, *save_inputs(tmp_path, [X]), "--json"))["layers"]
