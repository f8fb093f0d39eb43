"""The stand-in for ONNX Runtime. Where that is installed, each script must give the same with both."""

import json
import queue
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal, assert_equal

import ferrule
from ferrule import backend, compat

BOTH = "(float[n, 2] a, double[2] b) => (float[n, 2] y, double[2] z) { y = Neg(a) z = Abs(b) }"
FEED = {"a": np.float32([[1, 2]]), "b": np.float64([-3, 4])}


@pytest.fixture(params=["ferrule.compat", "onnxruntime"])
def ort(request):
    return pytest.importorskip(request.param)


@pytest.fixture
def errors(ort):
    return ort.capi.onnxruntime_pybind11_state if ort is not compat else compat._onnxruntime.errors


def test_an_onnxruntime_script(ort, model):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(model(BOTH), sess_options=options, providers=["CPUExecutionProvider"])
    described = [(port.name, port.type, port.shape) for port in session.get_inputs()]
    assert described == [("a", "tensor(float)", ["n", 2]), ("b", "tensor(double)", [2])]
    assert session.get_outputs()[0].shape == ["n", 2]
    assert session.get_modelmeta().custom_metadata_map == {"owner": "me"}
    assert_equal(session.run(None, FEED), [[[-1, -2]], [3, 4]])
    assert_equal(session.run(["z"], FEED, ort.RunOptions()), [[3, 4]])


def test_what_cannot_be_honoured_is_said(model):
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = compat.InferenceSession(model(BOTH), providers=[("CUDAExecutionProvider", {})])
    with pytest.raises(ferrule.Error, match=r"no outputs \['w'\]"):
        session.run(["w"], FEED)


def test_metadata(ort, model):
    proto = onnx.load(model(BOTH))
    proto.producer_name, proto.doc_string, proto.domain, proto.model_version = "maker", "about", "org.me", 7
    proto.graph.doc_string = "a graph"
    proto.metadata_props.add(key="description", value="my own")
    meta = ort.InferenceSession(proto.SerializeToString()).get_modelmeta()
    assert (meta.producer_name, meta.description, meta.domain, meta.version) == ("maker", "about", "org.me", 7)
    assert (meta.graph_name, meta.graph_description) == ("graph", "a graph")
    assert meta.custom_metadata_map == {"owner": "me", "description": "my own"}


def test_the_types_of_exceptions(ort, errors, model, tmp_path):
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "none.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"not a model at all")
    with pytest.raises(errors.Fail):
        ort.InferenceSession(model("(float x) => (float y) { y = my.Op(x) }"))
    session = ort.InferenceSession(model("(float[2] x, int64 i) => (float y) { y = Gather(x, i) }"))
    x, i = np.float32([1, 2]), np.array(0)
    with pytest.raises(ValueError, match="'i'"):
        session.run(None, {"x": x})
    for feed in ({"x": x[:1], "i": i}, {"x": i, "i": i}, {"x": x, "i": np.array(5)}, {"x": x, "i": i, "j": i}):
        with pytest.raises(errors.InvalidArgument):
            session.run(None, feed)


def test_values_share_their_memory(ort, model):
    array = FEED["a"].copy()
    values = {"a": ort.OrtValue.ortvalue_from_numpy(array), "b": ort.OrtValue.from_dlpack(FEED["b"])}
    a = values["a"]
    assert (a.data_type(), a.element_type(), a.shape(), a.device_name()) == ("tensor(float)", 1, [1, 2], "cpu")
    a.update_inplace(np.float32([[5, 6]]))
    assert (array.tolist(), a.data_ptr()) == ([[5, 6]], array.ctypes.data)
    session = ort.InferenceSession(model(BOTH))
    assert_equal(session.run(["y"], values), [[[-5, -6]]])
    assert_equal([value.numpy() for value in session.run_with_ort_values(None, values)], [[[-5, -6]], [3, 4]])


def test_io_binding(ort, model):
    session = ort.InferenceSession(model(BOTH))
    a, y = FEED["a"].copy(), np.zeros((1, 2), np.float32)
    binding = session.io_binding()
    binding.bind_input("a", "cpu", 0, np.float32, a.shape, a.ctypes.data)
    binding.bind_cpu_input("b", FEED["b"])
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    a += 1
    session.run_with_iobinding(binding)
    assert y.tolist() == [[-2, -3]]
    assert_equal(binding.copy_outputs_to_cpu(), [[3, 4], [[-2, -3]]])

    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)


def test_run_async(ort, model):
    options, replies = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(model(BOTH), options)
    session.run_async(["z"], FEED, lambda *reply: replies.put(reply), "mine")
    assert_equal(replies.get(timeout=60), ([[3, 4]], "mine", ""))
    session.run_async(["z"], {**FEED, "b": FEED["a"]}, lambda *reply: replies.put(reply), None)
    assert replies.get(timeout=60)[2]


def test_another_thread_ends_a_run(ort, errors, model):
    endless = """(int64 n, float[k] x) => (float[k] y) { y = Loop(n, "", x)
        <body = b (int64 i, bool c, float[k] v) => (bool d, float[k] w) { d = Identity(c) w = Neg(v) }> }"""
    session, options = ort.InferenceSession(model(endless)), ort.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    with pytest.raises(errors.Fail, match="terminate"):
        session.run(None, {"n": np.array(1 << 19), "x": np.ones(1 << 20, np.float32)}, options)
    options.terminate = False
    assert session.run(None, {"n": np.array(3), "x": np.float32([1])}, options) == [-1]


def test_options_that_have_an_effect(ort, model, tmp_path):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 1)
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    options.optimized_model_filepath = str(tmp_path / "kept.onnx")
    session = ort.InferenceSession(model(BOTH), options)
    assert session.get_inputs()[0].shape == [1, 2]
    assert_equal(session.run(None, FEED), ort.InferenceSession(tmp_path / "kept.onnx").run(None, FEED))
    events = json.loads(Path(session.end_profiling()).read_text())
    assert {"Neg", "Abs"} <= {event["args"]["op_name"] for event in events if event["cat"] == "Node"}


def test_an_initializer_is_replaced(ort, model):
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.float32([5]))
    options.add_initializer("w", value)
    path = model("(float[1] x, float[1] w) => (float[1] y) <float[1] w = {1}> { y = Add(x, w) }")
    assert ort.InferenceSession(path, options).run(None, {"x": np.float32([1])}) == [6]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: compat.SessionOptions().register_custom_ops_library("ops.so"), "custom operator libraries"),
        (lambda: compat.OrtValue.ortvalue_from_numpy(FEED["a"], "cuda"), "'cuda'"),
        (lambda: compat.LoraAdapter(), "LoraAdapter"),
        (lambda: compat.set_seed(1), "set_seed"),
    ],
)
def test_a_call_that_cannot_have_its_effect_raises(call, named):
    with pytest.raises(ferrule.Error, match=named):
        call()


@pytest.mark.parametrize(
    "name", ["InferenceSession", "IOBinding", "OrtDevice", "OrtValue", "RunOptions", "SessionOptions"]
)
def test_no_public_name_is_missing(name):
    real = getattr(pytest.importorskip("onnxruntime"), name)
    assert {word for word in dir(real) if not word.startswith("_")} <= set(dir(getattr(compat, name)))


def test_the_onnx_backend(model):
    proto = onnx.load(model(BOTH))
    outputs = backend.prepare(proto).run(list(FEED.values()))
    assert_array_equal(outputs[0], [[-1, -2]])
    assert_array_equal(outputs["z"], [3, 4])
    assert_equal(backend.run_model(proto, FEED), outputs)
    assert_array_equal(backend.run_node(onnx.helper.make_node("Abs", ["x"], ["y"]), [FEED["b"]])[0], [3, 4])
    assert backend.is_compatible(proto)
    assert not backend.is_compatible(proto, "CUDA:0")
    assert not backend.is_compatible(onnx.load(model("(float x) => (float y) { y = my.Op(x) }")))
