"""Loading, describing, copying and pickling."""

import copy
import pickle
import re
import tomllib

import numpy as np
import onnx
import pytest

import ferrule
from cases import mismatch, read_case
from command import ROOT

ACCUMULATE = "(float[2] x, float[2] total) => (float[2] y, float[2] next) { next = Add(x, total) y = Neg(next) }"
SCALE = "(float[batch, ?, 2] x) => (float[batch, ?, 2] y) <float[2] w = {2, 3}> { y = Mul(x, w) }"
ONES = np.ones((1, 1, 2), np.float32)


def test_the_versions_agree():
    # The package's metadata takes it from the same line, by this pattern.
    [source] = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["dynamic-metadata"]
    assert ferrule.__version__ == re.search(source["regex"], (ROOT / source["input"]).read_text())["value"]


def test_ports_and_metadata(model):
    loaded = ferrule.Model(model(SCALE))
    assert loaded.inputs == (ferrule.Port("x", np.dtype("f4"), ("batch", None, 2), None),)
    assert loaded.outputs[0].shape == ("batch", None, 2)
    assert loaded.metadata == {"owner": "me"}
    assert loaded.signatures == {}


def test_inner_tensors_as_outputs(model):
    path = model("(float[2] x) => (float[2] y) { [first] h = Neg(x) y = Abs(h) }")
    assert ferrule.Model(path).nodes[0] == ("first", "Neg", ("x",), (ferrule.Port("h", np.dtype("f4"), (2,), None),))
    session = pickle.loads(pickle.dumps(ferrule.load(path, outputs=["h"])))
    assert {name: array.tolist() for name, array in session.run(np.float32([1, 2])).items()} == {"h": [-1, -2]}


def test_from_memory(model):
    content = bytearray(model(SCALE).read_bytes())
    session = ferrule.load(content)
    content[:] = bytes(len(content))
    assert session.run(ONES)["y"].tolist() == [[[2, 3]]]


def test_a_failed_load_names_the_file_and_the_cause(model, tmp_path):
    with pytest.raises(ferrule.Error, match=re.escape("absent.onnx: cannot open")):
        ferrule.load(tmp_path / "absent.onnx")
    with pytest.raises(ferrule.Error, match="empty"):
        ferrule.load(b"")
    with pytest.raises(ferrule.Error, match="no back end 'npu'"):
        ferrule.load(model(SCALE), backends=["npu"])


def test_a_pickle_needs_no_file(model):
    path = model(SCALE)
    pickled = pickle.dumps(ferrule.Model(path))
    path.unlink()
    assert ferrule.Session(pickle.loads(pickled)).run(ONES)["y"].tolist() == [[[2, 3]]]


def test_a_pickle_finds_external_data(model, tmp_path, monkeypatch):
    proto = onnx.load(model(SCALE))
    proto.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([4, 5]), "w"))
    onnx.save(proto, tmp_path / "split.onnx", save_as_external_data=True, size_threshold=0)
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(ferrule.load("split.onnx"))
    monkeypatch.chdir("/")
    assert pickle.loads(pickled).run(ONES)["y"].tolist() == [[[4, 5]]]


@pytest.mark.parametrize("duplicate", [copy.copy, lambda session: pickle.loads(pickle.dumps(session))])
def test_state_lasts_and_is_copied(model, duplicate):
    session = ferrule.load(model(ACCUMULATE), states={"next": "total"})
    session.set_state("total", [10, 20])
    session.run([[1, 2]])
    other = duplicate(session)
    session.reset_state()
    assert other.run([[1, 2]])["y"].tolist() == [-12, -24]
    assert session.state()["total"].tolist() == [0, 0]


def test_prepare_and_profile(model):
    session = ferrule.load(model("(float[n, n] x) => (float[n, n] y) { t = MatMul(x, x) y = MatMul(t, x) }"))
    session.prepare([(50, 50)])
    assert session.arena_bytes >= 50 * 50 * 4
    steps = session.profile(np.eye(50, dtype=np.float32))
    assert [step.name for step in steps if "MatMul" in step.operators] == ["t", "y"]


def test_quantised_ports_and_signatures(shared):
    path = shared / "models/tflm_hello_world_int8.tflite"
    session, case = ferrule.load(path.read_bytes()), read_case(path)
    assert session.inputs[0].quantization.zero_points == (-128,)
    assert "min_runtime_version" in session.model.metadata
    assert mismatch(case, list(session.run(case.inputs).values())) is None
    signature = session.model.signatures["serving_default"]
    outputs = session.run({signature.inputs[0].name: case.inputs[0]}, "serving_default")
    assert mismatch(case, [outputs[signature.outputs[0].name]]) is None


def test_variables_live_in_the_session(shared):
    case = read_case(shared / "models/tflm_mnist_lstm_f32.tflite")
    session = ferrule.load(case.model)
    first = list(session.run(case.inputs).values())
    assert any(value.any() for value in session.state().values())
    session.reset_state()
    assert np.array_equal(first, list(session.run(case.inputs).values()))
