import networks
import numpy as np
import onnx
import pytest
from tiny_decoders import VOCABULARY, first_inputs, write_decoder

import ferrule
from check_export import peer_outputs


def texts(count, seed=0):
    random = np.random.default_rng(seed)
    return [random.integers(0, VOCABULARY, 40).tolist() for _ in range(count)]


def drift(expected, got):
    p, q = (x - np.logaddexp.reduce(x, axis=-1, keepdims=True) for x in (expected, got))
    return (np.exp(p) * (p - q)).sum(-1).mean()


@pytest.mark.parametrize(("weights", "most_drift"), [("int4", 0.15), ("int8", 0.002)])
@pytest.mark.parametrize("spelling", ["grouped", "tied", "attention", "spelled_out"])
def test_a_decoder_opens_as_a_language_model_and_runs_in_onnx_runtime(tmp_path, spelling, weights, most_drift):
    source, output = write_decoder(tmp_path / "float.onnx", spelling, level=None), tmp_path / "new.onnx"
    report = ferrule.quantize(source, texts(30), output, weights=weights, max_error=1, allow_slower=True)
    assert report.is_drift
    assert report.error < most_drift
    assert {layer.bits for layer in report.layers} == {int(weights[-1])}

    [tokens] = texts(1, seed=1)
    inputs = first_inputs(ferrule.Model(source).inputs, tokens, spelling)
    expected, got = (ferrule.load(path).run(inputs)["logits"][0] for path in (source, output))
    assert drift(expected, got) < most_drift
    assert drift(got, peer_outputs(output, list(inputs.values()), optimize=True)[0][0]) < 0.002
    model = ferrule.LanguageModel(output)
    assert drift(got[-2:], np.array([model.feed(tokens[:-1]).copy(), model.feed(tokens[-1:])])) < 0.002


def test_a_tied_embedding_is_stored_once(tmp_path):
    source, output = write_decoder(tmp_path / "float.onnx", "tied", level=None), tmp_path / "new.onnx"
    ferrule.quantize(source, texts(10), output, weights="int4", allow_slower=True)
    assert (
        sum(VOCABULARY in tensor.dims[:1] and tensor.data_type == 2 for tensor in onnx.load(output).graph.initializer)
        == 5
    )
    assert "GatherBlockQuantized" in {node.op_type for node in onnx.load(output).graph.node}


def test_a_tighter_budget_gives_some_layers_more_bits(tmp_path):
    source, output = write_decoder(tmp_path / "float.onnx", level=None), tmp_path / "new.onnx"
    loose = ferrule.quantize(source, texts(30), output, weights="int4", allow_slower=True)
    tight = ferrule.quantize(source, texts(30), output, weights="int4", max_error=loose.error / 2, allow_slower=True)
    assert tight.error <= loose.error / 2
    assert {(layer.bits, "budget" in layer.reason) for layer in tight.layers} == {(4, False), (8, True)}


def test_error_feedback_beats_rounding_to_the_nearest_where_inputs_are_correlated(tmp_path):
    g = networks.Network()
    weights = g.normal(48, 128).T
    x = g.port(g.inputs, "x", onnx.TensorProto.FLOAT, ["rows", 128])
    source = g.save(tmp_path / "float.onnx", y=(g("MatMul", x, weights), ["rows", 48]))
    samples = g.normal(20 * 64, 16) @ g.normal(16, 128)
    report = ferrule.quantize(
        source, samples.reshape(20, 64, 128), tmp_path / "new.onnx", weights="int4", allow_slower=True
    )

    blocks = weights.T.reshape(48, 4, 32)
    scales = np.abs(blocks).max(-1, keepdims=True) / 7.5
    nearest = (np.round(blocks / scales).clip(-8, 7) * scales).reshape(48, 128).T
    assert report.error < 0.4 * np.linalg.norm(samples @ (nearest - weights)) / np.linalg.norm(samples @ weights)
    assert report.bytes < 0.25 * report.float_bytes


def test_a_token_outside_the_vocabulary_names_its_sample(tmp_path):
    samples = [*texts(9), [1, 2, 10**6]]
    with pytest.raises(ferrule.Error, match="sample 10"):
        ferrule.quantize(
            write_decoder(tmp_path / "float.onnx", level=None), samples, tmp_path / "new.onnx", weights="int4"
        )
