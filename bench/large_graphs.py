#!/usr/bin/env python3
"""Makes graphs of several kinds and sizes, and measures each one's load, first run and peak memory.

It fails if an answer is wrong, or if a node of the largest graph costs far more than one of the smallest.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

from first_answer import first_answer

# Caches hold a small graph and not a large one, so even linear work slows down. Quadratic work slows down tenfold.
MOST_SLOWDOWN = 3

# A file, and the number that each element of its last output holds when the inputs are ones.
Made = tuple[bytes, float]


def onnx_file(ports: str, nodes: list[str], constants: list[str] | None = None) -> bytes:
    header = f'<ir_version: 10, opset_import: ["": 21]> large {ports} <{", ".join(constants or [])}>'
    return bytes(onnx.parser.parse_model(f"{header} {{ {' '.join(nodes)} }}").SerializeToString())


def in_a_row(count: int, sizes: str, block: str, constants: list[str]) -> bytes:
    """Repeats `block`, which makes {y} from {x}, and has the number {k} for its other names."""
    nodes = [block.format(k=k, x=f"t{k}", y=f"t{k + 1}") for k in range(count)]
    return onnx_file(f"(float[{sizes}] t0) => (float[{sizes}] t{count})", nodes, constants)


def floats(name: str, values: np.typing.NDArray[np.floating]) -> str:
    return f"float{list(values.shape)} {name} = {{{', '.join(map(str, values.flat))}}}"


def chain(nodes: int) -> Made:
    return in_a_row(nodes // 2, "16", "a{k} = Add({x}, t0) {y} = Abs(a{k})", []), 1 + nodes // 2


def fan_out(nodes: int) -> Made:
    parts = [f"p{k} = Add(x, c{k})" for k in range(nodes)]
    join = f"all = Concat <axis = 0> ({', '.join(f'p{k}' for k in range(nodes))}) y = ReduceMax(all)"
    constants = [f"float c{k} = {{{k}}}" for k in range(nodes)]
    return onnx_file("(float[16] x) => (float[1] y)", [*parts, join], constants), nodes


def residual(nodes: int) -> Made:
    block = "c{k} = Conv <pads = [1, 1, 1, 1]> ({x}, w, b) r{k} = Relu(c{k}) {y} = Add({x}, r{k})"
    cancelling = np.broadcast_to(np.reshape([1.0, -1.0, 1.0, -1.0], (4, 1, 1)), (4, 4, 3, 3))
    constants = [floats("w", cancelling), floats("b", np.ones(4))]
    return in_a_row(nodes // 3, "1, 4, 4, 4", block, constants), 1 + nodes // 3


def constants(nodes: int) -> Made:
    pair = f"{floats('w#', np.eye(4))}, {floats('b#', np.ones(4))}"
    pairs = [pair.replace("#", str(k)) for k in range(nodes // 2)]
    return in_a_row(nodes // 2, "1, 4", "m{k} = MatMul({x}, w{k}) {y} = Add(m{k}, b{k})", pairs), 1 + nodes // 2


def live_tensors(nodes: int) -> Made:
    """As in a U-Net, the second half reads the tensors of the first, from the last to the first."""
    depth = nodes // 2
    down = [f"d{k + 1} = Add(d{k}, d0)" for k in range(depth)]
    up = [f"d{depth + k + 1} = Max(d{depth + k}, d{depth - k - 1})" for k in range(depth)]
    return onnx_file(f"(float[16] d0) => (float[16] d{2 * depth})", down + up), 1 + depth


def free_axes(nodes: int) -> Made:
    block = """s{k} = Shape({x}) f{k} = Reshape({x}, flat) a{k} = Add(f{k}, one) r{k} = Reshape(a{k}, s{k})
        {y} = Transpose <perm = [1, 0, 2]> (r{k})"""
    return in_a_row(nodes // 5, "m, n, 4", block, ["int64[2] flat = {-1, 4}", "float one = {1}"]), 1 + nodes // 5


def branches(nodes: int) -> Made:
    block = """c{k} = Greater({x}, zero)
        {y} = If(c{k}) <then_branch = yes () => (float[1] a{k}) {{ a{k} = Add({x}, t0) }},
                        else_branch = no () => (float[1] b{k}) {{ b{k} = Neg({x}) }}>"""
    return in_a_row(nodes // 4, "1", block, ["float zero = {0}"]), 1 + nodes // 4


def ports(nodes: int) -> Made:
    inputs, outputs = (", ".join(f"float[4] {side}{k}" for k in range(nodes)) for side in "xy")
    return onnx_file(f"({inputs}) => ({outputs})", [f"y{k} = Neg(x{k})" for k in range(nodes)]), -1


def tflite(nodes: int) -> Made:
    """Fully connected layers that each add 1."""
    buffers = [schema.BufferT(a.astype(np.float32).view(np.uint8).ravel()) for a in (np.eye(4), np.ones(4))]
    tensors = [schema.TensorT([4, 4], buffer=1), schema.TensorT([4], buffer=2), *[schema.TensorT([1, 4])] * (nodes + 1)]
    operators = [schema.OperatorT(0, [k + 2, 0, 1], [k + 3]) for k in range(nodes)]
    codes = [schema.OperatorCodeT(schema.BuiltinOperator.FULLY_CONNECTED)]
    graph = schema.SubGraphT(tensors, [2], [nodes + 2], operators)
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(3, codes, [graph], buffers=[schema.BufferT(), *buffers]).Pack(builder), b"TFL3")
    return bytes(builder.Output()), 1 + nodes


KINDS: dict[str, Callable[[int], Made]] = {
    make.__name__: make
    for make in (chain, fan_out, residual, constants, live_tensors, free_axes, branches, ports, tflite)
}


def measure(kind: str, nodes: int) -> np.typing.NDArray[np.float64]:
    """Prints a row, and returns the time and the memory for each node."""
    content, expected = KINDS[kind](nodes)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / kind
        path.write_bytes(content)
        answer = first_answer(path)
    np.testing.assert_array_equal(answer.output, expected)
    print(f"| {kind} | {nodes:,} | {answer} |", flush=True)
    return np.array([(answer.load_seconds + answer.run_seconds) / nodes, answer.peak_bytes / nodes])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--nodes", nargs="+", type=int, default=[10_000, 100_000])
    options = parser.parse_args()
    print("| Graph | Nodes | Load | First run | Peak memory |\n|---|--:|--:|--:|--:|")
    superlinear = []
    for kind in options.kinds:
        costs = [measure(kind, nodes) for nodes in sorted(options.nodes)]
        if (costs[-1] > MOST_SLOWDOWN * costs[0]).any():
            superlinear.append(kind)
    if superlinear:
        print("These grow faster than the graph:", *superlinear)
    return int(bool(superlinear))


if __name__ == "__main__":
    sys.exit(main())
