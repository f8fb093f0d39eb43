"""Families of TFLite layers. Each function draws one layer, and gives its output."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cases import Array
from sweep_draft import CHANNELS, SHAPES, Draft
from tflite_model import Model, quantization

# Of every int8 input and output.
STEP = 0.04


class TfliteDraft(Draft):
    """Half of the layers are int8."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self._model = Model()
        self.graph = self._model.main
        self.is_int8 = self.pick(False, True)

    def _coding(self, is_int8: bool) -> dict[str, Any]:
        return {"quantization": quantization(STEP, -3)} if is_int8 else {}

    def input(self, *shape: int, free: tuple[int, ...] = (0,)) -> int:
        values = self.normal(*shape)
        self.inputs.append((values / STEP).clip(-128, 127).astype(np.int8) if self.is_int8 else values)
        signature = [-1 if self.is_free and axis in free else size for axis, size in enumerate(shape)]
        return self.graph.input(self.inputs[-1], shapeSignature=signature, **self._coding(self.is_int8))

    def image(self, channels: int, elements: int = 150_000) -> int:
        return self.input(1, *self.image_sides(channels, 2, elements), channels, free=(1, 2))

    def tensor(self) -> tuple[int, tuple[int, ...]]:
        shape = self.pick(*SHAPES)
        return self.input(*shape), shape

    def filters(self, *shape: int, axis: int = 0) -> tuple[int, int]:
        """The weights and the bias. A layer of int8 may have a dead channel, whose bias is near the end of int32."""
        values, channels = self.normal(*shape), shape[axis]
        depth = values.size // channels
        if not self.is_int8:
            return self.graph.constant(values / np.float32(depth**0.5)), self.graph.constant(self.normal(channels))
        weights = (values * 35).clip(-127, 127).astype(np.int8)
        scales, bias = np.full(channels, 1 / 35 / depth**0.5), self.rng.integers(-999, 999, channels, np.int32)
        if channels > 1 and self.pick(False, True):
            np.moveaxis(weights, axis, 0)[0] //= 64
            scales[0], bias[0] = 1e-8, 2**31 - 2**23
        zeros = np.zeros(channels, int)
        return (
            self.graph.constant(weights, quantization=quantization(scales, zeros, axis)),
            self.graph.constant(bias, quantization=quantization(scales * STEP, zeros)),
        )

    def add(self, name: str, *inputs: int | Array, **fields: Any) -> int:
        self.operators.append(name)
        fields = (
            {"dtype": np.int8, **self._coding(True), **fields} if self.is_int8 and "dtype" not in fields else fields
        )
        if fields.get("dtype") == np.int8:
            self.tolerance = 0.02
        return self.graph.op(name, *inputs, **fields)

    def model(self, output: int) -> bytes:
        self.graph.returns(output)
        return self._model.bytes()


FAMILIES: dict[str, Callable[[TfliteDraft], int]] = {}


def family(draw: Callable[[TfliteDraft], int]) -> None:
    FAMILIES[draw.__name__] = draw


def ints(*values: Any) -> Array:
    return np.array(values, np.int32)


def strides(d: TfliteDraft) -> dict[str, int]:
    stride = d.pick(1, 1, 2)
    return {"strideW": stride, "strideH": stride}


@family
def conv(d: TfliteDraft) -> int:
    ins, outs, size, dilation = d.pick(*CHANNELS), d.pick(*CHANNELS), d.pick(1, 3, 3, 5, 7), d.pick(1, 1, 1, 2)
    options = schema.Conv2DOptionsT(dilationWFactor=dilation, dilationHFactor=dilation, **strides(d))
    return d.add(
        "CONV_2D", d.image(ins, 150_000 * ins // max(ins, outs)), *d.filters(outs, size, size, ins), options=options
    )


@family
def depthwise(d: TfliteDraft) -> int:
    channels, size, multiplier = d.pick(*CHANNELS), d.pick(3, 3, 5, 7, 11), d.pick(1, 1, 1, 1, 2)
    options = schema.DepthwiseConv2DOptionsT(depthMultiplier=multiplier, **strides(d))
    filters = d.filters(1, size, size, channels * multiplier, axis=3)
    return d.add("DEPTHWISE_CONV_2D", d.image(channels), *filters, options=options)


@family
def transposed_conv(d: TfliteDraft) -> int:
    ins, outs, (size, stride) = d.pick(*CHANNELS[4:]), d.pick(*CHANNELS[:10]), d.pick((2, 2), (3, 2), (4, 2), (8, 4))
    d.is_free = False
    x, (weights, bias) = d.image(ins, 30_000), d.filters(outs, size, size, ins)
    side = d.inputs[0].shape[1] * stride
    options = schema.TransposeConvOptionsT(strideW=stride, strideH=stride)
    return d.add("TRANSPOSE_CONV", ints(1, side, side, outs), weights, x, bias, options=options, version=3)


@family
def fully_connected(d: TfliteDraft) -> int:
    rows, depth, columns = d.pick(1, 2, 4, 7, 33, 200), d.pick(16, 100, 384, 1024), d.pick(1, 3, 10, 384, 1000)
    return d.add(
        "FULLY_CONNECTED", d.input(rows, depth), *d.filters(columns, depth), options=schema.FullyConnectedOptionsT()
    )


@family
def batched_matmul(d: TfliteDraft) -> int:
    batch, rows, depth, columns = d.pick(2, 12, 300), d.pick(1, 4, 49), d.pick(3, 32, 64), d.pick(1, 4, 49, 200)
    operands = d.input(batch, rows, depth), d.input(batch, depth, columns)
    return d.add("BATCH_MATMUL", *operands, options=schema.BatchMatMulOptionsT())


@family
def pool(d: TfliteDraft) -> int:
    size = d.pick(2, 3, 3, 5, 9)
    options = schema.Pool2DOptionsT(filterWidth=size, filterHeight=size, **strides(d))
    return d.add(d.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), d.image(d.pick(*CHANNELS)), options=options)


@family
def reduce(d: TfliteDraft) -> int:
    x, shape = d.tensor()
    axis, name = ints(d.rng.integers(len(shape))), d.pick("MEAN", "MEAN", "REDUCE_MAX", "ARG_MAX")
    if name == "ARG_MAX":
        return d.add(name, x, axis, options=schema.ArgMaxOptionsT(schema.TensorType.INT64), dtype=np.int64)
    return d.add(name, x, axis, options=schema.ReducerOptionsT())


@family
def softmax(d: TfliteDraft) -> int:
    coding = {"quantization": quantization(1 / 256, -128)} if d.is_int8 else {}
    return d.add("SOFTMAX", d.tensor()[0], options=schema.SoftmaxOptionsT(1.0), **coding)


@family
def unary(d: TfliteDraft) -> int:
    name = d.pick("LOGISTIC", "TANH", "HARD_SWISH", "GELU", "RELU6", "ELU", "EXP")
    scale, zero_point = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}.get(name, (STEP, -3))
    coding = {"quantization": quantization(scale, zero_point)} if d.is_int8 else {}
    return d.add(name, d.tensor()[0], options=schema.GeluOptionsT() if name == "GELU" else None, **coding)


@family
def binary(d: TfliteDraft) -> int:
    x, shape = d.tensor()
    name = d.pick("ADD", "MUL", "SUB", "MAXIMUM")
    options = {"ADD": schema.AddOptionsT(), "MUL": schema.MulOptionsT(), "SUB": schema.SubOptionsT()}.get(name)
    return d.add(name, x, d.input(*[d.pick(1, size) for size in shape], free=()), options=options)


@family
def quantize(d: TfliteDraft) -> int:
    x = d.tensor()[0]
    if d.is_int8 and d.pick(False, True):
        return d.add("DEQUANTIZE", x, dtype=np.float32)
    return d.add("QUANTIZE", x, dtype=np.int8, quantization=quantization(0.05, 7))


@family
def resize(d: TfliteDraft) -> int:
    x = d.image(d.pick(*CHANNELS), 50_000)
    is_linear = d.pick(False, True, True)
    # On int8, LiteRT rounds the inverse of the factor to 10 bits, and so is off by several steps unless that is exact.
    factor = d.pick(2, 2, 4) if is_linear and d.is_int8 else d.pick(0.5, 1.5, 2, 2, 4)
    side = int(d.inputs[0].shape[1] * factor)
    if is_linear:
        return d.add(
            "RESIZE_BILINEAR", x, ints(side, side), options=schema.ResizeBilinearOptionsT(halfPixelCenters=True)
        )
    return d.add("RESIZE_NEAREST_NEIGHBOR", x, ints(side, side), options=schema.ResizeNearestNeighborOptionsT())


@family
def move(d: TfliteDraft) -> int:
    x, shape = d.tensor()
    axis, name = int(d.rng.integers(len(shape))), d.pick("TRANSPOSE", "CONCATENATION", "PAD", "GATHER")
    if name == "TRANSPOSE":
        return d.add(name, x, ints(*d.rng.permutation(len(shape))))
    if name == "PAD":
        return d.add(name, x, ints(*[[k == axis] * 2 for k in range(len(shape))]))
    if name == "GATHER":
        return d.add(name, x, ints(*d.rng.integers(0, shape[axis], shape[axis])), options=schema.GatherOptionsT(axis))
    return d.add(name, x, x, options=schema.ConcatenationOptionsT(axis))
