"""The stand-in for LiteRT. Each script must give the same with both."""

import numpy as np
import pytest
from ai_edge_litert import compiled_model, interpreter
from numpy.testing import assert_allclose, assert_equal

import ferrule
from cases import mismatch, read_case
from ferrule import compat
from ferrule.compat._litert.compiled_model import CompiledModel
from tflite_writer import Model, Subgraph, normal, one_operator, schema

X = normal(1, 3)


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


@pytest.fixture(params=[compat, interpreter], ids=["ferrule", "litert"])
def lite(request):
    return request.param


def two_layers():
    """It computes abs(x @ weights.T) for a batch that is fixed at 1, under the signature `main`."""
    model = Model()
    graph = model.main
    options = schema.FullyConnectedOptionsT()
    x = graph.input(X)
    product = graph.op("FULLY_CONNECTED", x, normal(2, 3), -1, options=options, shape=[1, 2], name="product")
    graph.returns(y := graph.op("ABS", product, shape=[1, 2]))
    sides = [schema.TensorMapT("x", x)], [schema.TensorMapT("y", y)]
    model.table.signatureDefs.append(schema.SignatureDefT(*sides, "main"))
    return model


def run(engine, x):
    [source], [sink] = engine.get_input_details(), engine.get_output_details()
    engine.set_tensor(source["index"], x)
    engine.invoke()
    return engine.get_tensor(sink["index"])


@pytest.mark.parametrize("name", ["tflm_hello_world_int8", "mobilenet_v2_224_uint8", "mlperf_vww_int8"])
def test_the_details_are_litert_s(shared, name):
    ours, theirs = (side.Interpreter(str(shared / f"models/{name}.tflite")) for side in (compat, interpreter))
    for call in (
        "get_tensor_details",
        "get_input_details",
        "get_output_details",
        "get_signature_list",
        "num_subgraphs",
    ):
        assert_equal(getattr(ours, call)(), getattr(theirs, call)())


def test_a_fixed_input_is_resized(lite):
    engine = lite.Interpreter(model_content=two_layers().bytes())
    with pytest.raises(RuntimeError):
        engine.resize_tensor_input(0, [4, 3], strict=True)
    engine.resize_tensor_input(0, [4, 3])
    engine.allocate_tensors()
    assert engine.get_output_details()[0]["shape"].tolist() == [4, 2]
    assert_allclose(run(engine, normal(4, 3)), abs(normal(4, 3) @ normal(2, 3).T), atol=1e-6)


def test_a_signature_takes_the_shapes_that_it_is_given(lite):
    runner = lite.Interpreter(model_content=two_layers().bytes()).get_signature_runner("main")
    assert_allclose(runner(x=normal(5, 3))["y"], abs(normal(5, 3) @ normal(2, 3).T), atol=1e-6)
    assert runner.get_output_details()["y"]["shape"].tolist() == [5, 2]


@pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")
def test_constants_and_inner_tensors(lite):
    engine = lite.Interpreter(model_content=two_layers().bytes(), experimental_preserve_all_tensors=True)
    engine.allocate_tensors()
    run(engine, X)
    indices = {details["name"]: details["index"] for details in engine.get_tensor_details()}
    assert_allclose(engine.get_tensor(indices["product"]), X @ normal(2, 3).T, atol=1e-6)
    assert_equal(engine.get_tensor(indices["t2"]), normal(2, 3))


def test_variables_last_through_a_resize(lite):
    model = Model()
    graph, start = model.main, Subgraph(model)

    def handle(graph):
        return graph.op("VAR_HANDLE", dtype="resource", options=schema.VarHandleOptionsT("", "count"))

    start.node("ASSIGN_VARIABLE", [handle(start), np.float32([0])], [])
    graph.node("CALL_ONCE", [], [], schema.CallOnceOptionsT(start.index))
    count = graph.op("ADD", graph.op("READ_VARIABLE", handle(graph), shape=[1]), np.float32([1]), shape=[1])
    graph.node("ASSIGN_VARIABLE", [handle(graph), count], [])
    graph.returns(graph.op("MUL", graph.input(X), count, shape=X.shape))
    engine = lite.Interpreter(model_content=model.bytes())
    for runs, rows in enumerate((1, 2, 1), 1):
        engine.resize_tensor_input(engine.get_input_details()[0]["index"], [rows, 3])
        engine.allocate_tensors()
        assert_equal(run(engine, normal(rows, 3)), runs * normal(rows, 3))


def test_strings_and_complex_numbers(lite):
    for x, kind in ((np.array([b"a", b"\xff", b""], object), "string"), (np.complex64([1, 2j, 3]), "complex64")):
        model = Model()
        graph = model.main
        graph.table.inputs.append(graph.tensor(kind, [3]))
        graph.returns(graph.op("RESHAPE", 0, np.int32([3, 1]), dtype=kind, shape=[3, 1]))
        engine = lite.Interpreter(model_content=model.bytes())
        engine.allocate_tensors()
        assert run(engine, x).tolist() == x[:, None].tolist()


def test_mistakes(lite, tmp_path):
    for source in ({"model_path": str(tmp_path / "none")}, {"model_content": b"not a model at all"}):
        with pytest.raises(ValueError, match=r"none|model"):
            lite.Interpreter(**source)


def test_a_delegate_that_is_missing_raises():
    with pytest.raises(OSError, match="libnone"):
        compat.load_delegate("libnone.so")
    content = one_operator("ABS", X)[0].bytes()
    with pytest.warns(UserWarning, match="ignores delegates"):
        compat.Interpreter(
            model_content=content, experimental_delegates=[compat.load_delegate(ferrule.delegate_path())]
        )


@pytest.mark.parametrize("kind", [CompiledModel, compiled_model.CompiledModel])
def test_a_compiled_model(kind):
    model = kind.from_buffer(two_layers().bytes())
    assert model.get_signature_list() == {"main": {"inputs": ["x"], "outputs": ["y"]}}
    assert model.get_output_tensor_details("main")["y"]["shape"] == [1, 2]
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(X)
    model.run_by_index(0, inputs, outputs)
    assert_allclose(outputs[0].read(2, np.float32), abs(normal(2, 3) @ X[0]), atol=1e-6)
