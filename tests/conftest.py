import itertools
import os

import onnx
import pytest

from command import ROOT, SHARED


@pytest.fixture(scope="session", autouse=True)
def kernel_cache():
    """Keeps compiled kernels in the build folder, and has PoCL compile each once, and not for each work-group size."""
    os.environ["FERRULE_CACHE"] = str(ROOT / "build/test-cache")
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"


@pytest.fixture
def shared():
    """The folder of published models and inputs."""
    if not (SHARED / "models").is_dir():
        pytest.skip(f"{SHARED} has no models")
    return SHARED


@pytest.fixture
def model(tmp_path):
    """Writes a graph, given in ONNX's text syntax, and returns its path."""
    numbers = itertools.count()

    def write(graph):
        path = tmp_path / f"model_{next(numbers)}.onnx"
        header = '<ir_version: 10, opset_import: ["": 21, "my": 1], metadata_props: ["owner": "me"]>'
        onnx.save(onnx.parser.parse_model(f"{header} graph {graph}"), path)
        return path

    return write


@pytest.fixture
def identity(model):
    """Writes a model that returns its input, to show what became of it on the way."""
    return lambda port: model(f"({port} x) => ({port} y) {{ y = Identity(x) }}")
