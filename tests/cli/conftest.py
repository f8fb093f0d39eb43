import itertools

import onnx
import pytest


@pytest.fixture
def model(tmp_path):
    """Writes a graph, given in ONNX's text syntax, and returns its path."""
    numbers = itertools.count()

    def write(graph):
        path = tmp_path / f"model_{next(numbers)}.onnx"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> graph {graph}'), path)
        return path

    return write


@pytest.fixture
def identity(model):
    """Writes a model that returns its input, to show what the command made of a file."""
    return lambda port: model(f"({port} x) => ({port} y) {{ y = Identity(x) }}")
