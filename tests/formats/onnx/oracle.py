"""Builds small ONNX models, and holds ferrule's outputs against ONNX Runtime's."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ferrule
from command import Refusal, keep_model, run


def parse(graph, version=23):
    """A model from a graph in ONNX's text syntax, which local functions may follow."""
    header = f'<ir_version: 10, opset_import: ["": {version}, "ai.onnx.ml": 3, "com.microsoft": 1, "local": 1]>'
    return onnx.parser.parse_model(f"{header} graph {graph}")


def single_node(op, operands, fed=(0,), outputs=1, version=23, **attributes):
    """A model of one node, and its inputs: the operands at `fed`. The others are constants, or left out if None."""
    domain, _, name = op.rpartition(".")
    names = ["" if operand is None else f"x{k}" for k, operand in enumerate(operands)]
    results = [f"y{k}" for k in range(outputs)]
    model = parse("() => () {}", version)
    model.graph.node.append(onnx.helper.make_node(name, names, results, domain=domain, **attributes))
    model.graph.output.extend(onnx.ValueInfoProto(name=result) for result in results)
    for k, operand in enumerate(operands):
        if k in fed and operand is not None:
            # The first axis is left free, as a batch is.
            shape = [None, *operand.shape[1:]] if operand.ndim else []
            code = onnx.helper.np_dtype_to_tensor_dtype(operand.dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(names[k], code, shape))
        elif operand is not None:
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(operand), names[k]))
    return model, [operand for k, operand in enumerate(operands) if k in fed and operand is not None]


def outputs_of(model, inputs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        path.write_bytes(model.SerializeToString())
        return run(path, inputs)


def peer_outputs(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {port.name: array for port, array in zip(model.graph.input, inputs, strict=True)})


def assert_agrees(model, inputs, tolerance=2e-5):
    for got, want in zip(outputs_of(model, inputs), peer_outputs(model, inputs), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(got.astype(np.float64), want.astype(np.float64), rtol=1e-5, atol=tolerance)


def assert_same(got, want, tolerance=2e-5):
    """For what Python gives: arrays of numbers or strings, and lists of arrays or of dicts."""
    if isinstance(want, list):
        assert isinstance(got, list) and len(got) == len(want)
        for pair in zip(got, want, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(want, dict):
        assert got == pytest.approx(want, rel=1e-5, abs=tolerance, nan_ok=True)
    elif want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=tolerance, strict=True)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


def assert_agrees_in_python(model, inputs, tolerance=2e-5):
    """On the CPU back end and on the reference."""
    keep_model(content := model.SerializeToString())
    want = peer_outputs(model, inputs)
    for backends in (None, ["reference"]):
        assert_same(list(ferrule.load(content, backends=backends).run(inputs).values()), want, tolerance)


def assert_refused(model, inputs, message):
    with pytest.raises(Refusal, match=message):
        outputs_of(model, inputs)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def integers(dtype, *shape, limit=None):
    """Over the type's whole range, or in [0, limit)."""
    low, high = (0, limit) if limit else (np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    return np.random.default_rng(shape).integers(low, high, shape, dtype)
