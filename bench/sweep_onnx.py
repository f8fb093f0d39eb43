"""Families of ONNX layers. Each function draws one layer, and gives its output."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cases import Array
from sweep_draft import CHANNELS, SHAPES, Draft


class OnnxDraft(Draft):
    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self._nodes: list[onnx.NodeProto] = []
        self._ports: list[onnx.ValueInfoProto] = []
        self._weights: list[onnx.TensorProto] = []

    def input(self, array: Array, free: tuple[int, ...] = ()) -> str:
        name = f"x{len(self.inputs)}"
        shape = [f"size{axis}" if self.is_free and axis in free else size for axis, size in enumerate(array.shape)]
        self._ports.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
        self.inputs.append(array)
        return name

    def image(self, channels: int, axes: int = 2, elements: int = 150_000) -> str:
        return self.input(
            self.normal(1, channels, *self.image_sides(channels, axes, elements)), tuple(range(2, 2 + axes))
        )

    def tensor(self, dtype: str = "f4") -> tuple[str, tuple[int, ...]]:
        shape = self.pick(*SHAPES)
        return self.input((self.normal(*shape) * (1 if dtype[0] == "f" else 30)).astype(dtype), (0,)), shape

    def node(self, kind: str, inputs: Sequence[Any], outputs: int, **attributes: Any) -> list[str]:
        """An input that is not a name is a constant."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        results = [f"t{len(self._nodes)}_{k}" for k in range(outputs)]
        self._nodes.append(helper.make_node(kind, names, results, **attributes))
        self.operators.append(kind)
        return results

    def add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.node(kind, inputs, 1, **attributes)[0]

    def _constant(self, value: Any) -> str:
        self._weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self._weights)}"))
        return self._weights[-1].name

    def model(self, output: str) -> bytes:
        graph = helper.make_graph(
            self._nodes, "g", self._ports, [helper.make_empty_tensor_value_info(output)], self._weights
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


FAMILIES: dict[str, Callable[[OnnxDraft], str]] = {}


def family(draw: Callable[[OnnxDraft], str]) -> None:
    FAMILIES[draw.__name__] = draw


def window(d: OnnxDraft, axes: int, *sizes: int) -> dict[str, Any]:
    size = d.pick(*sizes)
    return {"kernel_shape": [size] * axes, "strides": [d.pick(1, 1, 2)] * axes, "pads": [size // 2] * 2 * axes}


@family
def conv(d: OnnxDraft) -> str:
    axes, ins, outs = d.pick(1, 2, 2, 2, 3), d.pick(*CHANNELS), d.pick(*CHANNELS)
    shape = window(d, axes, *([1, 3, 3, 5, 7] if axes < 3 else [1, 3]))
    groups = d.pick(*[g for g in (1, 1, 1, 2, 8) if ins % g == outs % g == 0])
    weights = d.normal(outs, ins // groups, *shape["kernel_shape"])
    x = d.image(ins, axes, 150_000 * ins // max(ins, outs))
    return d.add("Conv", x, weights, d.normal(outs), group=groups, dilations=[d.pick(1, 1, 1, 2)] * axes, **shape)


@family
def depthwise(d: OnnxDraft) -> str:
    axes, channels = d.pick(1, 2, 2), d.pick(*CHANNELS)
    shape = window(d, axes, 3, 3, 5, 7, 11 if axes == 2 else 31)
    return d.add(
        "Conv", d.image(channels, axes), d.normal(channels, 1, *shape["kernel_shape"]), group=channels, **shape
    )


@family
def transposed_conv(d: OnnxDraft) -> str:
    axes, ins, outs, (size, stride) = (
        d.pick(1, 2),
        d.pick(*CHANNELS[4:]),
        d.pick(*CHANNELS[:10]),
        d.pick((2, 2), (3, 2), (4, 2), (8, 4)),
    )
    return d.add(
        "ConvTranspose", d.image(ins, axes, 30_000), d.normal(ins, outs, *[size] * axes), strides=[stride] * axes
    )


@family
def int8_conv(d: OnnxDraft) -> str:
    """As quantisers write it: a channel whose weights are all but zero gets a bias near the end of int32."""
    ins, outs, shape = d.pick(*CHANNELS[2:]), d.pick(*CHANNELS[4:]), window(d, 2, 1, 3, 3)
    groups, d.tolerance = d.pick(1, 1, outs), 0.02
    ins = outs if groups > 1 else ins
    weights = d.rng.integers(-60, 60, (outs, ins // groups, *shape["kernel_shape"]), np.int8)
    scales, bias = np.full(outs, 0.01 / weights[0].size ** 0.5, "f4"), d.rng.integers(-999, 999, outs, np.int32)
    if d.pick(False, True):
        weights[0], scales[0], bias[0] = weights[0] // 30, 1e-8, 2**31 - 2**22 * d.pick(0, 1) - 1
        weights[0] *= bias[0] < 2**31 - 1
    coded = np.float32(0.04), np.uint8(128)
    x = d.add("DequantizeLinear", d.add("QuantizeLinear", d.image(ins), *coded), *coded)
    w = d.add("DequantizeLinear", weights, scales, np.zeros(outs, np.int8), axis=0)
    b = d.add("DequantizeLinear", bias, scales * coded[0], np.zeros(outs, np.int32), axis=0)
    return d.add(
        "DequantizeLinear", d.add("QuantizeLinear", d.add("Conv", x, w, b, group=groups, **shape), *coded), *coded
    )


@family
def pool(d: OnnxDraft) -> str:
    axes = d.pick(1, 2, 2, 2, 3)
    return d.add(d.pick("MaxPool", "AveragePool"), d.image(d.pick(*CHANNELS), axes), **window(d, axes, 2, 3, 3, 5, 9))


@family
def matmul(d: OnnxDraft) -> str:
    rows, depth, columns = d.pick(1, 2, 4, 7, 33, 200), d.pick(16, 100, 384, 1024), d.pick(1, 3, 10, 384, 1000)
    dtype = d.pick("f4", "f4", "f4", "f8")
    return d.add("MatMul", d.input(d.normal(rows, depth, dtype=dtype), (0,)), d.normal(depth, columns, dtype=dtype))


@family
def batched_matmul(d: OnnxDraft) -> str:
    batch, rows, depth, columns = d.pick(2, 12, 300), d.pick(1, 4, 49), d.pick(3, 32, 64), d.pick(1, 4, 49, 200)
    return d.add("MatMul", d.input(d.normal(batch, rows, depth), (0,)), d.input(d.normal(batch, depth, columns), (0,)))


@family
def four_bit_matmul(d: OnnxDraft) -> str:
    rows, depth, columns, block = (
        d.pick(1, 1, 2, 5, 64),
        d.pick(512, 1024, 2048),
        d.pick(512, 2048),
        d.pick(32, 32, 128),
    )
    weights, d.tolerance = d.rng.integers(0, 256, (columns, depth // block, block // 2), np.uint8), 0.03
    sizes = {"K": depth, "N": columns, "bits": 4, "block_size": block, "accuracy_level": d.pick(0, 4, 4)}
    x = d.input(d.normal(rows, depth), (0,))
    return d.add("MatMulNBits", x, weights, d.normal(columns, depth // block), domain="com.microsoft", **sizes)


@family
def dynamic_int8_matmul(d: OnnxDraft) -> str:
    rows, depth, columns = d.pick(1, 3, 16, 128), d.pick(128, 384, 1024), d.pick(128, 384, 1536)
    x, scale, zero = d.node("DynamicQuantizeLinear", [d.input(d.normal(rows, depth), (0,))], 3)
    sums = d.add("MatMulInteger", x, d.rng.integers(-60, 60, (depth, columns), np.int8), zero, np.int8(0))
    return d.add("Mul", d.add("Cast", sums, to=1), d.add("Mul", scale, np.float32(0.01)))


@family
def recurrent(d: OnnxDraft) -> str:
    (kind, gates), ways, width = d.pick(("LSTM", 4), ("GRU", 3)), d.pick(1, 2), d.pick(16, 100, 256)
    x = d.input(d.normal(d.pick(1, 50), d.pick(1, 1, 8), 64), (0,))
    weights = (d.normal(ways, gates * width, depth) / 16 for depth in (64, width))
    return d.add(kind, x, *weights, hidden_size=width, direction=["forward", "bidirectional"][ways - 1])


@family
def reduce(d: OnnxDraft) -> str:
    x, shape = d.tensor(d.pick("f4", "f4", "f4", "i8"))
    axis = int(d.rng.integers(len(shape)))
    kind = d.pick("ReduceSum", "ReduceMax", "ArgMax", "CumSum")
    return d.add(kind, x, axis=axis) if kind == "ArgMax" else d.add(kind, x, axis if kind == "CumSum" else [axis])


@family
def normalize(d: OnnxDraft) -> str:
    (x, shape), kind = d.tensor(), d.pick("Softmax", "LogSoftmax", "LayerNormalization", "InstanceNormalization")
    if kind == "InstanceNormalization" and len(shape) > 2:
        return d.add(kind, x, d.normal(shape[1]), d.normal(shape[1]))
    if "Norm" in kind:
        return d.add("LayerNormalization", x, d.normal(shape[-1]), d.normal(shape[-1]))
    return d.add(kind, x, axis=int(d.rng.integers(1, len(shape))))


@family
def unary(d: OnnxDraft) -> str:
    kind = d.pick("Tanh", "Erf", "Exp", "Sin", "Atan", "Softplus", "Mish", "Round", "Sigmoid", "Elu")
    return d.add(kind, d.tensor(d.pick("f4", "f4", "f8") if kind in ("Tanh", "Exp", "Sin", "Sigmoid") else "f4")[0])


@family
def binary(d: OnnxDraft) -> str:
    dtype = d.pick("f4", "f4", "f8", "i4", "i8")
    x, shape = d.tensor(dtype)
    y = d.input((abs(d.normal(*[d.pick(1, size) for size in shape])) * 9 + 1).astype(dtype))
    kind = d.pick("Add", "Mul", "Div", "Max", "Where")
    return d.add("Where", d.add("Less", x, y), x, y) if kind == "Where" else d.add(kind, x, y)


@family
def resize(d: OnnxDraft) -> str:
    factor, mode = d.pick(0.5, 1.5, 2, 2, 4), d.pick("nearest", "linear", "linear", "cubic")
    return d.add(
        "Resize",
        d.image(d.pick(*CHANNELS), elements=50_000),
        "",
        np.array([1, 1, factor, factor], np.float32),
        mode=mode,
    )


@family
def move(d: OnnxDraft) -> str:
    x, shape = d.tensor(d.pick("f4", "f4", "i8", "u1"))
    axis, kind = int(d.rng.integers(len(shape))), d.pick("Transpose", "Concat", "Slice", "Pad", "Tile")
    if kind == "Transpose":
        return d.add(kind, x, perm=d.rng.permutation(len(shape)).tolist())
    if kind == "Pad":
        return d.add(kind, x, [1, 1], "", [len(shape) - 1], mode=d.pick("constant", "reflect", "edge"))
    if kind == "Slice":
        return d.add(kind, x, [0], [2**30], [axis], [d.pick(2, 3)])
    return (
        d.add(kind, x, x, axis=axis)
        if kind == "Concat"
        else d.add(kind, x, [1 + (k == axis) for k in range(len(shape))])
    )


@family
def index(d: OnnxDraft) -> str:
    x, shape = d.tensor()
    axis, kind = (
        int(d.rng.integers(len(shape))),
        d.pick("Gather", "GatherElements", "ScatterElements", "TopK", "NonZero"),
    )
    if kind == "TopK":
        return d.node(kind, [x, [min(d.pick(1, 5, 300), shape[-1])]], 2)[0]
    if kind == "NonZero":
        return d.add(kind, d.add("Greater", x, np.float32(d.pick(0, 2))))
    places = d.input(d.rng.integers(0, shape[axis], shape[axis] if kind == "Gather" else shape))
    return (
        d.add(kind, x, places, x, axis=axis, reduction="add") if kind[0] == "S" else d.add(kind, x, places, axis=axis)
    )


@family
def detect(d: OnnxDraft) -> str:
    if d.pick(False, True):
        return d.add("GridSample", d.image(d.pick(*CHANNELS[:9])), d.input(np.tanh(d.normal(1, 64, 64, 2))))
    count, classes = d.pick(300, 3000), d.pick(1, 20)
    corners = d.rng.random((1, count, 2), np.float32) * 600
    boxes, scores = d.input(np.concatenate([corners, corners + 40], axis=2)), d.input(d.normal(1, classes, count))
    return d.add(
        "NonMaxSuppression",
        boxes,
        scores,
        [d.pick(100, 3000)],
        np.array([0.5], np.float32),
        np.array([d.pick(0, 2)], np.float32),
    )
