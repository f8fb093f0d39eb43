import networks
import numpy as np
import onnx
import pytest
from networks import pictures, sentences

import ferrule
from check_export import peer_outputs


def quantize(source, samples, **options):
    """Tiny models gain no time, and a test is no place to measure that."""
    output = source.with_name("quantized.onnx")
    return output, ferrule.quantize(source, samples, output, allow_slower=True, **options)


def arrays(sample):
    return list(sample.values()) if isinstance(sample, dict) else [sample]


def outputs(path, samples, **options):
    session = ferrule.load(path, **options)
    return np.concatenate([next(iter(session.run(sample).values())).ravel() for sample in samples])


def error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("network", "data", "layers"),
    [
        (networks.residual, pictures, 5),
        (networks.lopsided, pictures, 3),
        (networks.detector, pictures, 5),
        (networks.encoder, sentences, 7),
    ],
)
def test_every_layer_is_quantised_and_each_engine_stays_near_the_float_model(tmp_path, network, data, layers):
    source = network(tmp_path / "float.onnx")
    output, report = quantize(source, data(60))
    assert [layer.bits for layer in report.layers] == [8] * layers
    assert (report.calibration_samples, report.held_out_samples) == (48, 12)
    assert (report.float_bytes, report.bytes) == (source.stat().st_size, output.stat().st_size)
    before, after = ferrule.Model(source), ferrule.Model(output)
    assert (after.inputs, after.outputs) == (before.inputs, before.outputs)
    assert {node.domain for node in onnx.load(output).graph.node} == {""}

    unseen = list(data(12, seed=1))
    expected, got = outputs(source, unseen), outputs(output, unseen)
    assert error(got, expected) < 0.03
    assert 1 / 3 < report.error / error(got, expected) < 3
    assert error(outputs(output, unseen, backends=["reference"]), expected) < 0.03
    # With its rewrites, ONNX Runtime works on integers, whose sums would saturate for weights of int8.
    peer = np.concatenate([peer_outputs(output, arrays(sample), optimize=True)[0].ravel() for sample in unseen])
    assert error(peer, got) < error(got, expected)


def test_the_result_leaves_nothing_to_the_reference_back_end(tmp_path):
    for network, data in [(networks.residual, pictures), (networks.detector, pictures), (networks.encoder, sentences)]:
        session = ferrule.load(quantize(network(tmp_path / "float.onnx"), data(10))[0])
        assert "reference" not in {step.backend for step in session.profile(next(data(1)))}


def test_onnx_runtime_leaves_a_float_layer_between_integers_as_it_is(tmp_path):
    source = networks.sandwich(tmp_path / "float.onnx")
    output, report = quantize(source, pictures(20))
    assert [layer.reason for layer in report.layers if layer.bits == 0] == ["it is a transposed convolution"]
    [picture] = pictures(1, seed=1)
    assert error(peer_outputs(output, [picture], optimize=True)[0].ravel(), outputs(output, [picture])) < 0.005
    assert "Dequantize" not in {step.operators for step in ferrule.load(output).profile(picture)}


def test_scores_that_are_joined_to_boxes_keep_their_own_precision(tmp_path):
    source = networks.detector(tmp_path / "float.onnx")
    output, _ = quantize(source, pictures(40))
    expected, got = (outputs(path, pictures(5, seed=1)).reshape(5, 9, -1) for path in (source, output))
    assert error(got[:, 4:], expected[:, 4:]) < 0.01


def test_the_budget_returns_the_worst_layer_to_float(tmp_path):
    source = networks.fragile(tmp_path / "float.onnx")
    _, loose = quantize(source, pictures(40), max_error=10)
    _, tight = quantize(source, pictures(40), max_error=0.025)
    assert loose.error > 0.025 >= tight.error
    assert [layer.bits for layer in tight.layers] == [8, 8, 0]
    assert tight.layers[2].name == "fragile"
    assert "budget" in tight.layers[2].reason


def test_a_budget_that_nothing_meets_fails_with_a_report_and_spares_the_old_file(tmp_path):
    source = networks.residual(tmp_path / "float.onnx")
    (tmp_path / "quantized.onnx").write_text("old")
    with pytest.raises(ferrule.QuantizeError, match=r"error budget.*nothing was written") as caught:
        quantize(source, pictures(10), max_error=1e-7)
    assert len(caught.value.report.layers) == 5
    assert (tmp_path / "quantized.onnx").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_the_file_depends_only_on_the_data(tmp_path):
    source = networks.residual(tmp_path / "float.onnx")
    files = {quantize(source, pictures(20), threads=threads)[0].read_bytes() for threads in (2, 2)}
    assert len(files) == 1


def test_samples_may_differ_in_size_lack_their_batch_axis_and_be_float64(tmp_path):
    source = networks.residual(tmp_path / "float.onnx")
    samples = [next(pictures(1, seed, side=9 + seed))[0].astype(np.float64) for seed in range(20)]
    assert quantize(source, samples, threads=3)[1].error < 0.03


def test_only_a_few_hundred_of_many_samples_are_kept(tmp_path):
    _, report = quantize(networks.lopsided(tmp_path / "float.onnx"), pictures(1500))
    assert report.calibration_samples + report.held_out_samples == 200


def test_each_stage_reports_its_end(tmp_path):
    stages = {}

    def progress(stage, done, total):
        stages[stage] = done / total

    quantize(networks.residual(tmp_path / "float.onnx"), pictures(10), progress=progress)
    assert len(stages) > 4
    assert set(stages.values()) == {1}


def test_a_tflite_model_is_quantised(shared, tmp_path):
    source = shared / "models/mobilenet_v1_025_224_f32.tflite"
    photo = np.load(source.with_suffix(".npz"))["input_0"]
    samples = [np.roll(photo, 5 * k, (1, 2)) for k in range(12)]
    report = ferrule.quantize(source, samples, tmp_path / "new.onnx", allow_slower=True)
    assert report.bytes < 0.5 * report.float_bytes
    assert outputs(tmp_path / "new.onnx", [photo]).argmax() == outputs(source, [photo]).argmax()


def spoilt(change):
    return [change(picture) if k == 3 else picture for k, picture in enumerate(pictures(10))]


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (list(pictures(7)), {}, "too few samples: there are 7"),
        ([], {}, "too few samples: there are 0"),
        (spoilt(lambda x: x[:, :2]), {}, r"sample 4: .*'image'"),
        (spoilt(lambda x: x * np.nan), {}, "sample 4: input 'image' holds NaN"),
        (spoilt(lambda x: x + np.inf), {}, "sample 4: input 'image' holds an infinity"),
        (spoilt(lambda x: x.astype(np.int32)), {}, r"sample 4: .*int32"),
        (spoilt(lambda x: {"picture": x}), {}, "sample 4: input 'image' is missing"),
        (spoilt(lambda x: [x, x]), {}, "sample 4: it needs an array for each"),
        (list(pictures(10)), {"max_error": 0}, "budget must be positive"),
        (list(pictures(10)), {"held_out": 1}, "between 0 and 1"),
        (list(pictures(10)), {"weights": "int3"}, "weights cannot be 'int3'"),
    ],
)
def test_bad_data_and_options_are_named(tmp_path, samples, options, message):
    with pytest.raises(ferrule.Error, match=message):
        quantize(networks.lopsided(tmp_path / "float.onnx"), samples, **options)
    assert not (tmp_path / "quantized.onnx").exists()


def test_unfit_models_and_paths_are_refused(tmp_path, identity):
    source = networks.lopsided(tmp_path / "float.onnx")
    output, _ = quantize(source, pictures(10))
    (tmp_path / "link.onnx").symlink_to(source)
    for model, path, message in [
        (output, tmp_path / "twice.onnx", "already quantised"),
        (source, source, "a file that the model came from"),
        (source, tmp_path / "link.onnx", "a file that the model came from"),
        (source, tmp_path / "none/new.onnx", "folder does not exist"),
        (identity("float[1,3,18,18]"), tmp_path / "new.onnx", "nothing to quantise"),
    ]:
        with pytest.raises(ferrule.Error, match=message):
            ferrule.quantize(model, pictures(10), path)


def test_an_exception_of_the_data_reaches_the_caller(tmp_path):
    def failing():
        yield from pictures(3)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        quantize(networks.lopsided(tmp_path / "float.onnx"), failing())
