import gzip
import importlib.util
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ferrule
from check_export import peer_outputs
from command import ROOT

LINEAR = """(float[{batch}, 3] x) => (float[{batch}, 2] y)
    <float[2, 3] w = {{1, -2, 3, 0.5, 1, -1}}, float[2] b = {{1, 2}}>
    {{ z = Gemm<transB = 1>(x, w, b)  y = {end}(z) }}"""
W, B = np.array([[1, -2, 3], [0.5, 1, -1]]), np.array([1.0, 2.0])
X = np.random.default_rng(0).standard_normal((4, 3), np.float32)
TARGETS = np.random.default_rng(1).standard_normal((4, 2), np.float32)
CLASSES = np.array([0, 1, 1, 0])


@pytest.fixture
def linear(model):
    return lambda batch="n", end="Identity": ferrule.Model(model(LINEAR.format(batch=batch, end=end)))


def squared_error_slopes(w, b):
    error = 2 * (X @ w.T + b - TARGETS) / TARGETS.size
    return [error.T @ X, error.sum(0)]


def assert_close(actual, expected):
    for got, want in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def test_gradient_of_inputs_and_weights(linear):
    slopes = ferrule.gradient(linear(), "y", ["w", "x"])
    assert [port.name for port in slopes.inputs] == ["x", "y.gradient"]
    outputs = ferrule.Session(slopes).run([X, TARGETS])
    assert list(outputs) == ["y", "w.gradient", "x.gradient"]
    assert_close(outputs.values(), [X @ W.T + B, TARGETS.T @ X, TARGETS @ W])


def test_a_free_size_that_may_broadcast_waits_for_the_run(model):
    product = model("(float[n] a, float[m] b) => (float y) { p = Mul(a, b)  y = ReduceSum<keepdims = 0>(p) }")
    session = ferrule.Session(ferrule.gradient(ferrule.Model(product), "y", "a"))
    assert session.run([[1, 2], [3, 4]])["a.gradient"].tolist() == [3, 4]
    assert session.run([[1], [3, 4]])["a.gradient"].tolist() == [7]


def test_quantised_steps_are_skipped_but_still_saturate(model):
    rounding = model("""(float[3] x) => (float[3] y) <float s = {0.1}, uint8 z = {0}>
        { q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }""")
    outputs = ferrule.Session(ferrule.gradient(ferrule.Model(rounding), "y", "x")).run([[-1, 0.33, 30], [5, 6, 7]])
    assert_close(outputs.values(), [[0, 0.33, 25.5], [0, 6, 0]])


@pytest.mark.parametrize("batch", ["n", 1, 2])
@pytest.mark.parametrize("momentum", [0, 0.8])
def test_sgd(linear, batch, momentum):
    options = {"learning_rate": 0.1, "momentum": momentum, "weight_decay": 0.05}
    trainer = ferrule.Trainer(linear(batch), loss="squared_error", optimizer="sgd", **options)
    weights, velocities = [W, B], [0, 0]
    for _ in range(3):
        assert trainer.step(X, TARGETS) == pytest.approx(np.mean((X @ weights[0].T + weights[1] - TARGETS) ** 2), 1e-5)
        for k, slope in enumerate(squared_error_slopes(*weights)):
            velocities[k] = momentum * velocities[k] + slope + 0.05 * weights[k]
            weights[k] = weights[k] - 0.1 * velocities[k]
    assert_close(trainer.weights().values(), weights)


def test_adamw(linear):
    trainer = ferrule.Trainer(linear(), loss="squared_error", weight_decay=0.1)
    weights, means, squares = [W, B], [0, 0], [0, 0]
    for step, rate in enumerate([0.1, 0.05, 0.2], 1):
        trainer.learning_rate = rate
        trainer.step({"x": X}, TARGETS)
        for k, slope in enumerate(squared_error_slopes(*weights)):
            means[k], squares[k] = 0.9 * means[k] + 0.1 * slope, 0.999 * squares[k] + 0.001 * slope**2
            change = means[k] / (1 - 0.9**step) / (np.sqrt(squares[k] / (1 - 0.999**step)) + 1e-8)
            weights[k] = weights[k] * (1 - rate * 0.1) - rate * change
    assert_close(trainer.weights().values(), weights)


@pytest.mark.parametrize("end", ["Identity", "Softmax", "LogSoftmax"])
def test_cross_entropy_starts_from_the_logits(linear, end):
    trainer = ferrule.Trainer(linear(end=end), weights="b")
    logits = 100 * X.astype(np.float64) @ W.T + B
    logarithms = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    assert trainer.step(100 * X, CLASSES) == pytest.approx(-logarithms[range(4), CLASSES].mean(), 1e-5)
    assert_close(trainer.gradients().values(), [(np.exp(logarithms) - np.eye(2)[CLASSES]).mean(0)])


def test_a_model_may_give_its_own_loss(model):
    bowl = model("(float[2] x) => (float[2] y) <float[2] w = {5, -5}> { d = Sub(x, w)  y = Mul(d, d) }")
    trainer = ferrule.Trainer(ferrule.Model(bowl), weights="w", loss="output", optimizer="sgd", learning_rate=1)
    trainer.step([[1, 2]])
    assert trainer.weights()["w"].tolist() == [1, 2]


def test_set_weights_reach_the_model_and_its_file(linear, tmp_path):
    trainer = ferrule.Trainer(linear())
    trainer.set_weight("w", (2 * W).astype(np.float32))
    trained = trainer.model()
    trained.save_onnx(tmp_path / "new.onnx")
    assert_close(ferrule.Session(trained).run(X).values(), [2 * X @ W.T + B])
    assert_close(peer_outputs(tmp_path / "new.onnx", [X]), [2 * X @ W.T + B])
    with pytest.raises(ferrule.Error, match="cannot be pickled"):
        pickle.dumps(trained)


def test_weights_leave_out_statistics_masks_and_scalars(model):
    normed = model("""(float[1, 2, 2] x) => (float[1, 2, 2] y)
        <float[2] scale = {1, 2}, float[2] bias = {3, 4}, float[2] mean = {5, 6}, float[2] variance = {7, 8},
         float[2] mask = {0, -1e9}, float half = {0.5}>
        { n = BatchNormalization(x, scale, bias, mean, variance)  m = Add(n, mask)  y = Mul(m, half) }""")
    assert [port.name for port in ferrule.Model(normed).weights] == ["scale", "bias"]


def test_frozen_layers_need_no_rule(model):
    pooled = model("""(float[1, 1, 2, 2] x, float[1, 1, 2, 2] grid) => (float[1, 1, 1, 2] y) <float[2] w = {1, 2}>
        { s = GridSample(x, grid)  y = Mul(s, w) }""")
    assert list(ferrule.Trainer(ferrule.Model(pooled), loss="squared_error").weights()) == ["w"]
    with pytest.raises(ferrule.Error, match="GridSample: it has no gradient rule"):
        ferrule.gradient(ferrule.Model(pooled), "y", "x")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "v"}, r"no weight 'v'; the weights are \[w, b\]"),
        ({"weights": "x"}, "'x' is not a constant"),
        ({"weights": ["w", "w"]}, "named twice"),
        ({"output": "z"}, "no output 'z'"),
        ({"loss": "hinge"}, "no loss 'hinge'"),
        ({"momentum": 1}, "momentum must be"),
        ({"learning_rate": "high"}, "learning_rate cannot be 'high'"),
    ],
)
def test_bad_options(linear, options, message):
    with pytest.raises(ferrule.Error, match=message):
        ferrule.Trainer(linear(), **options)


@pytest.mark.parametrize(
    ("inputs", "targets", "message"),
    [
        (X, None, "'targets' is missing"),
        (X, [0, 1], "cannot reshape"),
        (X, [0, 1, 2, 0], "index 2"),
        (X, [0, 1, -1, 0], "class -1"),
        (X * np.nan, CLASSES, "the loss is"),
    ],
)
def test_a_step_that_fails_changes_nothing(linear, inputs, targets, message):
    trainer = ferrule.Trainer(linear())
    with pytest.raises(ferrule.Error, match=message):
        trainer.step(inputs, targets)
    assert_close(trainer.weights().values(), [W, B])


def test_finetune_trains_the_layers_that_it_is_asked_to(model):
    random = np.random.default_rng(0)
    first, last = (", ".join(f"{number:.3f}" for number in random.normal(0, 0.1, count)) for count in (32, 16))
    network = model(f"""(float[1, 2] x) => (float[1, 1] y)
        <float[2, 16] w = {{{first}}}, float[16, 1] old = {{{last}}}>
        {{ h = MatMul(x, w)  r = Relu(h)  y = MatMul(r, old) }}""")
    points = random.standard_normal((200, 1, 2), np.float32)
    labels = np.where(points.prod(axis=(1, 2)) > 0, "same", "opposite")
    stages = set()
    for layers in (0, 1):
        result = ferrule.finetune(
            ferrule.Model(network), points, labels, layers=layers, progress=lambda stage, *_: stages.add(stage)
        )
        assert (result.classes, result.held_out) == (["opposite", "same"], 40)
        assert result.correct >= 36
        first_layer = ferrule.Trainer(result.model, weights="w").weights()["w"]
        assert np.array_equal(first_layer, ferrule.Trainer(ferrule.Model(network), loss="output").weights()["w"]) == (
            layers == 0
        )
    assert stages == {"reading", "features", "head", "layers", "testing"}


def test_a_built_cnn_learns_digits_from_scratch(tmp_path):
    package = importlib.util.find_spec("sklearn") or pytest.skip("scikit-learn is not installed")
    table = tmp_path / "digits.csv"
    table.write_bytes(gzip.decompress((Path(package.origin).parent / "datasets/data/digits.csv.gz").read_bytes()))
    saved = tmp_path / "digits.onnx"
    printed = subprocess.check_output([ROOT / "build/train_digits", table, saved], text=True)

    held_out = np.loadtxt(table, np.float32, delimiter=",")[::5]
    pixels = held_out[:, :64].reshape(-1, 8, 8, 1)
    [theirs] = peer_outputs(saved, [pixels])
    correct = (theirs.argmax(1) == held_out[:, 64]).sum()
    assert correct >= 0.97 * len(held_out)
    assert printed.startswith(f"{correct} of {len(held_out)} ")
    assert_close(ferrule.load(saved).run(pixels).values(), [theirs])
