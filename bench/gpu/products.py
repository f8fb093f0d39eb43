"""Matrix products as models, for the GPU's benchmarks."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper, numpy_helper

Matrix = npt.NDArray[np.float32]


def operands(rows: int, depth: int, columns: int) -> tuple[Matrix, Matrix]:
    random = np.random.default_rng(0)
    return random.standard_normal((rows, depth), np.float32), random.standard_normal((depth, columns), np.float32)


def write_product(path: Path, a: Matrix, b: Matrix) -> Path:
    """A model that multiplies an input like `a` by the constant `b`."""
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["a", "b"], ["c"])],
        "product",
        [helper.make_tensor_value_info("a", TensorProto.FLOAT, a.shape)],
        [helper.make_tensor_value_info("c", TensorProto.FLOAT, (a.shape[0], b.shape[1]))],
        [numpy_helper.from_array(b, "b")],
    )
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def check(name: str, actual: npt.NDArray[np.generic], expected: Matrix, tolerance: float = 1e-4) -> None:
    error = np.abs(actual.astype(np.float32) - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise SystemExit(f"{name} is wrong, by {error:.2g} of the largest result")
