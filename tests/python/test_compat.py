"""The stand-ins for other engines. Where those are installed, each script must give the same with both."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal, assert_equal

import ferrule
from cases import mismatch, read_case
from ferrule import backend, compat

BOTH = "(float[n, 2] a, double[2] b) => (float[n, 2] y, double[2] z) { y = Neg(a) z = Abs(b) }"
FEED = {"a": np.float32([[1, 2]]), "b": np.float64([-3, 4])}


@pytest.mark.parametrize("name", ["ferrule.compat", "onnxruntime"])
def test_an_onnxruntime_script(model, name):
    ort = pytest.importorskip(name)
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


@pytest.mark.parametrize("name", ["ferrule.compat", "ai_edge_litert.interpreter"])
def test_a_litert_script(shared, name):
    case = read_case(shared / "models/tflm_hello_world_int8.tflite")
    interpreter = pytest.importorskip(name).Interpreter(model_path=str(case.model), num_threads=1)
    interpreter.allocate_tensors()
    [source], [sink] = interpreter.get_input_details(), interpreter.get_output_details()
    assert (source["dtype"], source["shape"].tolist(), source["shape_signature"].tolist()) == (np.int8, [1, 1], [-1, 1])
    assert source["quantization"] == (source["quantization_parameters"]["scales"][0], -128)

    interpreter.resize_tensor_input(source["index"], [3, 1])
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match=r"(?i)float32"):
        interpreter.set_tensor(source["index"], np.zeros((3, 1), np.float32))
    interpreter.set_tensor(source["index"], np.zeros((3, 1), np.int8))
    interpreter.tensor(source["index"])()[2] = case.inputs[0][0]
    interpreter.invoke()
    assert mismatch(case, [interpreter.get_tensor(sink["index"])[2:]]) is None
    assert interpreter.get_output_details()[0]["shape"].tolist() == [3, 1]

    [names] = interpreter.get_signature_list().values()
    outputs = interpreter.get_signature_runner()(**{names["inputs"][0]: case.inputs[0]})
    assert mismatch(case, [outputs[names["outputs"][0]]]) is None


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
