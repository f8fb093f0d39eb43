#!/usr/bin/env python3
"""Loads models of over 2 GB, checks an answer of each, and measures its load, first run and peak memory.

Each model holds one matrix of over 2 GB, which ONNX keeps as external data, and TFLite after its tables. A product
reads it as floats, and a lookup as over 2^31 bytes. This needs 2.3 GB of disk and twice that of memory.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from first_answer import first_answer

SIDE = 24_000
# The matrix follows this much room for TFLite's tables, so that one file serves both formats.
OFFSET = 4096
Array = NDArray[Any]


def write_matrix(path: Path) -> Array:
    """Small whole numbers, whose sums are exact in any order. No two rows are alike."""
    numbers = np.random.default_rng(0).integers(-4, 5, 2 * SIDE).astype(np.float32)
    with path.open("wb") as file:
        file.seek(OFFSET)
        for row in range(SIDE):
            file.write(numbers[row : row + SIDE].data)
    return np.memmap(path, np.float32, "r", OFFSET, (SIDE, SIDE))


def write_onnx(data: Path, matrix: Array, x: Array) -> Path:
    is_product = x.dtype == np.float32
    code = onnx.helper.np_dtype_to_tensor_dtype
    weights = onnx.TensorProto(name="w", data_type=code(matrix.dtype), dims=matrix.shape, data_location="EXTERNAL")
    weights.external_data.add(key="location", value=data.name)
    weights.external_data.add(key="offset", value=str(OFFSET))
    product = onnx.helper.make_node("Gemm", ["x", "w"], ["y"], transB=1)
    node = product if is_product else onnx.helper.make_node("Gather", ["w", "x"], ["y"])
    given = onnx.helper.make_tensor_value_info("x", code(x.dtype), x.shape)
    graph = onnx.helper.make_graph([node], "large", [given], [onnx.ValueInfoProto(name="y")], [weights])
    path = data.with_suffix(".onnx")
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)]), path)
    return path


def write_tflite(data: Path, matrix: Array, x: Array) -> Path:
    def tensor(like: Array, shape: tuple[int, ...], buffer: int = 0) -> Any:
        return schema.TensorT(list(shape), getattr(schema.TensorType, like.dtype.name.upper()), buffer)

    is_product = x.dtype == np.float32
    tensors = [tensor(x, x.shape), tensor(matrix, matrix.shape, 1), tensor(matrix, (len(x), matrix.shape[1]))]
    code = schema.BuiltinOperator.FULLY_CONNECTED if is_product else schema.BuiltinOperator.GATHER
    graph = schema.SubGraphT(tensors, [0], [2], [schema.OperatorT(0, [0, 1] if is_product else [1, 0], [2])])
    buffers = [schema.BufferT(), schema.BufferT(offset=OFFSET, size=matrix.nbytes)]
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(3, [schema.OperatorCodeT(code)], [graph], buffers=buffers).Pack(builder), b"TFL3")
    with data.open("r+b") as file:
        file.write(builder.Output())
    return data


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    writers: dict[str, Callable[[Path, Array, Array], Path]] = {"ONNX": write_onnx, "TFLite": write_tflite}
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "matrix.tflite"
        matrix = write_matrix(data)
        table = matrix.view(np.uint8)
        x = np.random.default_rng(1).integers(-4, 5, (1, SIDE)).astype(np.float32)
        rows = np.array([0, SIDE // 2, SIDE - 1], np.int32)
        cases = [("product", matrix, x, x @ matrix.T), ("lookup", table, rows, table[rows])]
        print("| Model | Weights | Load | First run | Peak memory |\n|---|--:|--:|--:|--:|")
        for name, write in writers.items():
            for work, weights, given, expected in cases:
                answer = first_answer(write(data, weights, given), [given], map_files=work == "lookup" or None)
                np.testing.assert_array_equal(answer.output, expected)
                print(f"| {name} {work} | {weights.nbytes / 2**20:,.0f} MiB | {answer} |", flush=True)


if __name__ == "__main__":
    main()
