"""A damaged or unsupported model is refused at load, with the cause."""

import contextlib

import numpy as np
import pytest

from command import Refusal
from tflite_writer import (
    Model,
    assert_close,
    assert_refused,
    command,
    ints,
    normal,
    one_operator,
    quantization,
    run_ferrule,
    schema,
)

X = normal(1, 4)


def dense_layer(weights=None, **weight_fields):
    model = Model()
    graph = model.main
    stored = graph.constant(normal(2, 4) if weights is None else weights, name="weights", **weight_fields)
    graph.returns(graph.op("FULLY_CONNECTED", graph.input(X), stored, options=schema.FullyConnectedOptionsT()))
    return model


def test_a_truncated_file():
    whole = dense_layer().bytes()
    for length in range(8, len(whole) - 32, 29):
        assert_refused(whole[:length], "truncated or damaged")


def test_a_changed_byte_never_crashes():
    whole = np.frombuffer(dense_layer().bytes(), np.uint8)
    random = np.random.default_rng(0)
    refusals = 40
    for position in random.choice(whole.size, refusals, replace=False):
        damaged = whole.copy()
        damaged[position] ^= random.integers(1, 256, dtype=np.uint8)
        with contextlib.suppress(Refusal):
            command(damaged.tobytes(), "inspect")
            refusals -= 1
    assert refusals > 0


@pytest.mark.parametrize(
    ("table", "field", "value", "reason"),
    [
        ("model", "version", 2, "version 2 of the TFLite schema"),
        ("model", "subgraphs", [], "no subgraph"),
        ("model", "signatureDefs", [schema.SignatureDefT(subgraphIndex=4)], "subgraph 4"),
        ("graph", "inputs", [9], "tensor 9"),
        ("graph", "inputs", [], "read before anything writes it"),
        ("graph", "outputs", [-1], "tensor -1"),
        ("node", "opcodeIndex", 3, "operator code 3"),
        ("node", "inputs", [1, -2], "tensor -2"),
        ("node", "inputs", [1], "input 1 is missing"),
        ("node", "outputs", [], "output 0 is missing"),
        ("node", "builtinOptions", schema.FullyConnectedOptionsT(fusedActivationFunction=9), "activation 9"),
        ("code", "builtinCode", 4000, "built-in operator 4000"),
        ("weights", "buffer", 5, "buffer 5"),
        ("weights", "shape", [3, 4], "'weights': it has 32 bytes"),
        ("weights", "shape", [-2, 4], "'weights'"),
        ("weights", "shape", [2**31 - 1] * 3, "'weights'"),
        ("weights", "type", schema.TensorType.STRING, "too few bytes for 8 strings"),
        ("weights", "externalBuffer", 1, "another file"),
        ("weights", "sparsity", schema.SparsityParametersT([0, 0]), "sparse levels"),
        ("buffer", "offset", 10**6, "past its end"),
    ],
)
def test_a_bad_field(table, field, value, reason):
    model = dense_layer()
    tables = {
        "model": model.table,
        "code": model.table.operatorCodes[0],
        "buffer": model.table.buffers[1],
        "graph": model.main.table,
        "node": model.main.table.operators[0],
        "weights": model.main.table.tensors[0],
    }
    setattr(tables[table], field, value)
    assert_refused(model, reason)


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        (quantization(0.0), "scale"),
        (quantization(-1.0), "scale"),
        (quantization(np.inf), "scale"),
        (quantization([1.0, np.nan]), "scale"),
        (quantization([1.0, 1.0, 1.0]), "scales"),
        (quantization([1.0, 1.0], axis=2), "axis"),
        (quantization([1.0, 1.0], [0, 0, 0]), "zero points"),
        (quantization(1.0, 200), "zero point"),
    ],
)
def test_bad_quantisation_names_its_tensor(parameters, reason):
    assert_refused(dense_layer(np.ones((2, 4), np.int8), quantization=parameters), f"'weights': .*{reason}")


def test_a_channel_of_zeros_may_have_a_scale_of_zero():
    model = dense_layer(np.int8([[0, 0, 0, 0], [1, 0, 0, 0]]), quantization=quantization([0.0, 0.5]))
    assert_close(run_ferrule(model, [np.float32([[2, 0, 0, 0]])])[0][0], np.float32([[0, 1]]))


def test_an_unused_tensor_may_be_anything():
    model, inputs = one_operator("NEG", X)
    model.main.tensor(np.int8, [2], quantization=quantization(-1.0))
    model.main.tensor("string")
    assert_close(run_ferrule(model, inputs)[0][0], -X)


def test_one_error_lists_every_unsupported_node():
    model = Model()
    graph = model.main
    y = graph.op("FlexErf", graph.input(X), name="first", shape=X.shape)
    y = graph.op("LSH_PROJECTION", graph.op("NEG", y), name="second", shape=X.shape)
    graph.returns(graph.op("Unheard", y, name="third"))
    assert_refused(model, r"(?s)3 nodes.*FlexErf: .*TensorFlow.*first.*LSH_PROJECTION.*second.*Unheard.*third")


@pytest.mark.parametrize(
    ("name", "inputs", "options", "reason"),
    [
        ("CONV_2D", [normal(1, 3, 3, 2), normal(1, 1, 1, 2)], schema.Conv2DOptionsT(), "strides"),
        ("RESHAPE", [X, ints([3])], None, "cannot reshape"),
        ("SLICE", [X, ints([0, 2]), ints([1, 3])], None, "leave axis 1"),
        ("SPACE_TO_BATCH_ND", [normal(1, 3, 1), ints([0]), ints([[0, 0]])], None, "blocks of shape"),
        ("TRANSPOSE", [X, ints([0, 0])], None, "TRANSPOSE"),
        ("MaxPool3D", [normal(1, 2, 2, 2, 1)], b"\xff\xff\xff", "FlexBuffers"),
        ("MaxUnpooling2D", [X, X], b"\x01", "too short"),
    ],
)
def test_bad_operands(name, inputs, options, reason):
    assert_refused(one_operator(name, *inputs, options=options)[0], reason)


def test_an_index_out_of_range_fails_the_run():
    model, inputs = one_operator("GATHER", normal(3), ints([3]), given=2)
    with pytest.raises(Refusal, match="index 3 is out of range"):
        run_ferrule(model, inputs)
