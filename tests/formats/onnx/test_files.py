"""How models are stored, and what is said of those that cannot run."""

import numpy as np
import onnx
import pytest
from oracle import assert_agrees, assert_refused, normal, outputs_of, parse, single_node

from command import Refusal, ferrule, run

X = np.float32([1, 2, 3])
WEIGHTS = np.float32([10, 20, 30])


def adder():
    return single_node("Add", [X, WEIGHTS])[0]


def save_external(path, location, **keys):
    """A model whose weights are said to be at `location`."""
    model = adder()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **keys}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data_is_read_at_its_offset(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/weights").write_bytes(b"odd" + WEIGHTS.tobytes())
    path = save_external(tmp_path / "model.onnx", "data/weights", offset=3, length=12)
    assert run(path, [X])[0].tolist() == [11, 22, 33]


def test_external_data_is_found_in_the_hub_cache_layout(tmp_path):
    save_external(tmp_path / "blobs/1", "model.onnx_data")
    WEIGHTS.tofile(tmp_path / "blobs/2")
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2")
    assert run(snapshot / "model.onnx", [X])[0].tolist() == [11, 22, 33]


@pytest.mark.parametrize("location", ["../weights", "deep/../../weights", "{folder}/weights", "link", "up/weights"])
def test_external_data_stays_in_the_models_folder(tmp_path, location):
    WEIGHTS.tofile(tmp_path / "weights")
    path = save_external(tmp_path / "model/model.onnx", location.format(folder=tmp_path))
    (tmp_path / "model/link").symlink_to(tmp_path / "weights")
    (tmp_path / "model/up").symlink_to(tmp_path)
    with pytest.raises(Refusal, match="outside the model's folder"):
        run(path, [X])


@pytest.mark.parametrize(
    ("location", "keys", "message"),
    [
        ("absent", {}, "cannot read the external data 'absent'"),
        ("weights", {"offset": 4}, "12 bytes at offset 4 lie outside"),
        ("weights", {"offset": -1}, "not a number of bytes"),
        ("weights", {"length": 8}, "has 8 bytes"),
    ],
)
def test_external_data_must_be_all_there(tmp_path, location, keys, message):
    WEIGHTS.tofile(tmp_path / "weights")
    with pytest.raises(Refusal, match=message):
        run(save_external(tmp_path / "model.onnx", location, **keys), [X])


def test_a_sparse_initializer_is_filled_in():
    model = adder()
    del model.graph.initializer[:]
    values, indices = onnx.numpy_helper.from_array(np.float32([5]), "x1"), onnx.numpy_helper.from_array(np.array([2]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [3]))
    assert outputs_of(model, [X])[0].tolist() == [1, 2, 8]


def test_nodes_may_come_in_any_order():
    assert_agrees(parse("(float[3] x) => (float[3] y) { y = Exp(n) n = Neg(x) }"), [X])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x, z) z = Neg(y)", "cycle"),
        ("y = Add(x, nowhere)", "nothing in the model gives the tensor 'nowhere'"),
        ("y = Neg(x) y = Abs(x)", "defined twice"),
        ("y = Relu <sharpness = 2> (x)", "the attribute 'sharpness' is not supported"),
        ('y = LeakyRelu <alpha = "half"> (x)', "'alpha' has type String"),
        ("y = Relu(x, x)", "input 1 is not supported"),
        ("y = Add(x)", "input 1 is missing"),
        ("y = Softmax <axis = 4> (x)", "axis 4"),
        ("y = Cast <to = 14> (x)", "the element type complex64 is not supported"),
        ("a = local.First(x) b = Relu <k = 1> (x) y = local.Last(a, b)", r"(?s)3 nodes.*First.*Last.*Relu"),
    ],
)
def test_a_refusal_names_its_cause(nodes, message):
    assert_refused(parse(f"(float[3] x) => (y) {{ {nodes} }}"), [X], message)


def test_an_operator_set_from_the_future_is_refused():
    assert_refused(*single_node("Relu", [X], version=99), "opset 99 is newer")


@pytest.mark.parametrize("size", [4, -3, 2**62])
def test_a_tensor_must_hold_what_its_shape_says(size):
    model = adder()
    model.graph.initializer[0].dims[0] = size
    assert_refused(model, [X], "tensor 'x1'")


def test_a_truncated_file_is_refused(tmp_path):
    content = single_node("Conv", [normal(1, 1, 4), normal(1, 1, 2)])[0].SerializeToString()
    for size in range(0, content.index(b"com.microsoft") - 12, 7):
        (tmp_path / "model.onnx").write_bytes(content[:size])
        with pytest.raises(Refusal, match=r"model\.onnx"):
            ferrule("inspect", tmp_path / "model.onnx")


def test_a_damaged_file_runs_or_is_refused(tmp_path):
    model = parse("""(float[3] x) => (y) <float[1, 1, 2] w = {1, 2}, int64[3] shape = {1, 1, 3}, int64 n = {2}> {
        image = Reshape(x, shape)
        y = Loop(n, "", image) <body = b (i, c, v) => (c, u) { u = Conv <pads = [1, 0], strides = [1]> (v, w) }>
    }""")
    content = np.frombuffer(model.SerializeToString(), np.uint8)
    random = np.random.default_rng(0)
    refusals = 0
    for _ in range(100):
        damaged = content.copy()
        damaged[random.integers(content.size)] = random.integers(256)
        damaged.tofile(tmp_path / "model.onnx")
        try:
            run(tmp_path / "model.onnx", [X])
        except Refusal:
            refusals += 1
    assert 0 < refusals < 100
