"""The stock LiteRT interpreter, given the delegate, against the same interpreter without it."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

from cases import find_models, mismatch, read_case
from command import ROOT
from tflite_writer import Model, assert_close, ints, normal, one_operator, run_litert

LIBRARY = str(ROOT / "build/libferrule_delegate.so")
CONVOLUTIONS = {code for name, code in vars(schema.BuiltinOperator).items() if "CONV" in name.split("_")}


def delegated(content, **options):
    options = {key.replace("_", "-"): value for key, value in {"logging_severity": "info", **options}.items()}
    return Interpreter(
        model_content=content,
        experimental_delegates=[load_delegate(LIBRARY, options)],
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )


def run(interpreter, inputs):
    pairs = list(zip(interpreter.get_input_details(), inputs, strict=True))
    for detail, array in pairs:
        interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for detail, array in pairs:
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def assert_like_litert(model, *runs, **options):
    """Returns how many nodes of the plan are the delegate's."""
    interpreter = delegated(model.bytes(), **options)
    for inputs, want in zip(runs, run_litert(model, *runs), strict=True):
        for pair in zip(run(interpreter, inputs), want, strict=True):
            assert_close(*pair)
    return [op["op_name"] for op in interpreter._get_ops_details()].count("DELEGATE")


@pytest.mark.parametrize("folder", ["models", "cases/tflite_ops"])
def test_published_models_and_operators(shared, folder, capfd):
    paths = [path for path in find_models([shared / folder]) if path.suffix == ".tflite"]
    whole = 0
    for path in paths:
        case = read_case(path)
        assert (path.name, mismatch(case, run(delegated(path.read_bytes()), case.inputs))) == (path.name, None)
        log = capfd.readouterr().err
        assert "ferrule takes" in log
        assert not CONVOLUTIONS & set(map(int, re.findall(r"built-in operator (\d+)", log))), log
        whole += "not node" not in log
    assert whole > 0.95 * len(paths)


def around_unsupported():
    """The delegate takes no BUCKETIZE. The nodes on both sides of it share float16 weights."""
    model = Model()
    graph = model.main
    weights = graph.op("DEQUANTIZE", normal(4, 4).astype(np.float16), shape=(4, 4))
    dense = schema.FullyConnectedOptionsT()
    first = graph.op("FULLY_CONNECTED", graph.input(normal(2, 4)), weights, -1, options=dense, shape=(2, 4))
    buckets = graph.op(
        "BUCKETIZE", first, options=schema.BucketizeOptionsT([-1.0, 0.0, 1.0]), dtype=np.int32, shape=(2, 4)
    )
    second = graph.op("FULLY_CONNECTED", graph.op("CAST", buckets, shape=(2, 4)), weights, -1, options=dense)
    graph.returns(second, first, weights)
    return model


def test_the_rest_is_left_to_litert_and_inputs_may_be_resized(capfd):
    assert assert_like_litert(around_unsupported(), [normal(2, 4)], [normal(5, 4)], [normal(2, 4)]) == 2
    assert "ferrule takes 4 of 5 nodes\nnot node 2 (built-in operator 147)" in capfd.readouterr().err


def test_fallback_can_be_disabled():
    with pytest.raises((RuntimeError, ValueError), match="fallback is disabled, but ferrule takes 4 of 5"):
        delegated(around_unsupported().bytes(), disable_tflite_runtime_fallback="true")


@pytest.mark.parametrize("backends", ["CpuAcc", "CpuRef, cpu", "Nothing,CpuRef"])
def test_one_node_that_does_not_compile_costs_only_itself(backends):
    """The axis of this SUM comes with the run."""
    model = Model()
    graph = model.main
    x, axis = graph.op("ABS", graph.input(normal(2, 3)), shape=(2, 3)), graph.input(ints([1]))
    graph.returns(graph.op("NEG", graph.op("SUM", x, axis, options=schema.ReducerOptionsT())))
    runs = ([normal(2, 3), ints([axis])] for axis in (1, 0))
    assert assert_like_litert(model, *runs, backends=backends) == 2


def test_sizes_that_depend_on_data():
    model = Model()
    graph = model.main
    positions = graph.op("CAST", graph.op("WHERE", graph.input(normal(6) > 0), dtype=np.int64))
    buckets = graph.op("BUCKETIZE", positions, options=schema.BucketizeOptionsT([2.0]), dtype=np.int32)
    graph.returns(graph.op("NEG", buckets, dtype=np.int32))
    assert assert_like_litert(model, *([np.arange(6) < count] for count in (3, 5, 1, 5))) == 2


def test_variables_stay_litert_s():
    model = Model()
    graph = model.main
    state = graph.tensor(shape=(1, 3), isVariable=True)
    operands = graph.input(normal(1, 2)), normal(3, 2), normal(3, 3), normal(3), state
    graph.returns(graph.op("RNN", *operands, options=schema.RNNOptionsT(schema.ActivationFunctionType.TANH)))
    plain, ours = Interpreter(model_content=model.bytes()), delegated(model.bytes(), disable_tflite_runtime_fallback=1)
    results = []
    for interpreter in plain, ours:
        results.append([run(interpreter, [normal(1, 2)])[0]])
        for resets in (False, True, False):
            if resets:
                interpreter.reset_all_variables()
            interpreter.invoke()
            results[-1].append(interpreter.get_tensor(state))
    assert_close(*map(np.array, results))


def test_arm_nn_s_other_keys_are_accepted(capfd):
    model, inputs = one_operator("ABS", normal(3))
    options = {"number_of_threads": 2, "memory_import": "true", "debug_data": 0, "serialize_to_dot": "graph.dot"}
    assert assert_like_litert(model, inputs, enable_fast_math="False", logging_severity="Warning", **options) == 1
    assert capfd.readouterr().err == (
        "ferrule delegate: warning: the option serialize-to-dot has no effect: use `ferrule inspect --dot`\n"
    )


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("colour", "red", "colour=red: there is no such option"),
        ("backends", "Nothing", "there is no back end 'Nothing'"),
        ("number-of-threads", "many", "it must be 0 or more"),
        ("enable-fast-math", "maybe", "it must be true, false, 1 or 0"),
    ],
)
def test_bad_options(key, value, reason):
    with pytest.raises(ValueError, match=reason):
        load_delegate(LIBRARY, {key: value})


def test_a_member_that_it_does_not_copy_is_left_to_litert(shared):
    case = read_case(shared / "field/other/fc_quant_spec_a4w2.tflite")
    assert mismatch(case, run(delegated(case.model.read_bytes()), case.inputs)) is None


def test_a_member_is_read_from_the_version_that_has_it():
    options = schema.StridedSliceOptionsT(offset=True)
    model, inputs = one_operator(
        "STRIDED_SLICE", normal(9), ints([2]), ints([4]), ints([1]), options=options, version=8
    )
    assert assert_like_litert(model, inputs) == 1
