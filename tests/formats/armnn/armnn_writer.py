"""Writes .armnn files as the latest serialiser does, by the field numbers of Arm NN's schema."""

import struct
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np

from command import run

TYPES = {"float16": 0, "float32": 1, "int32": 3, "bool": 4, "uint8": 6, "int16": 7, "int8": 8, "int64": 10}
NHWC, NCHW, NDHWC, NCDHW = map(np.int8, range(4))

# The members of the schema's union of layers.
LAYERS = {
    "Activation": 1, "Constant": 5, "Convolution2d": 6, "DepthwiseConvolution2d": 7, "FullyConnected": 8, "Input": 9,
    "Output": 11, "Softmax": 15, "SpaceToBatchNd": 16, "Equal": 19, "Normalization": 21, "Pad": 22, "Rsqrt": 23,
    "Greater": 25, "ResizeBilinear": 26, "Gather": 29, "Merger": 31, "Concat": 41, "TransposeConvolution2d": 44,
    "Abs": 47, "ArgMinMax": 48, "ElementwiseUnary": 55, "LogicalBinary": 60, "Reduce": 61, "Cast": 62, "Shape": 63,
    "UnidirectionalSequenceLstm": 64, "ChannelShuffle": 65, "Convolution3d": 66, "Pooling3d": 67, "GatherNd": 68,
    "BatchMatMul": 69, "ElementwiseBinary": 70, "ReverseV2": 71, "Tile": 72, "ScatterNd": 73, "Future": 99,
}  # fmt: skip


def ints(values):
    return np.array(values, np.int32)


def write(builder, item):
    """A tuple is a table, whose absent fields are None. A list holds tables, an array numbers, and bytes a struct."""
    if isinstance(item, str):
        return builder.CreateString(item)
    if isinstance(item, np.ndarray):
        return builder.CreateNumpyVector(item.ravel())
    if isinstance(item, list):
        links = [write(builder, table) for table in item]
        builder.StartVector(4, len(links), 4)
        for link in reversed(links):
            builder.PrependUOffsetTRelative(link)
        return builder.EndVector()
    links = {
        k: write(builder, field) for k, field in enumerate(item) if isinstance(field, str | np.ndarray | list | tuple)
    }
    builder.StartObject(len(item))
    for k, field in enumerate(item):
        if k in links:
            builder.PrependUOffsetTRelativeSlot(k, links[k], 0)
        elif field is not None:
            code = {bool: "?", np.int8: "b", int: "<i", float: "<f"}.get(type(field))
            raw = struct.pack(code, field) if code else field
            builder.Prep(4, len(raw))
            for byte in reversed(raw):
                builder.PrependByte(byte)
            builder.Slot(k)
    return builder.EndObject()


def info(like, scale=0.0, zero_point=0, scales=None, axis=0, known=None):
    """A TensorInfo with an array's type and shape."""
    dimensionality = 2 if like.ndim == 0 else 1
    return (ints(like.shape), np.int8(TYPES[like.dtype.name]), scale, zero_point, scales, axis, dimensionality, known)


def const_tensor(array, **quantization):
    return (info(array, **quantization), np.int8(array.itemsize.bit_length()), (array.view(f"i{array.itemsize}"),))


class Network:
    """A slot is the connection to an output, and may be followed by the TensorInfo under which it is seen."""

    def __init__(self):
        self.layers = []
        self.inputs = []
        self.output_count = 0

    def add(self, kind, inputs, outputs, *fields, binding=None):
        """An array among the inputs is a constant, and one among the outputs stands for its TensorInfo."""
        slots = [self.constant(item) if isinstance(item, np.ndarray) else item for item in inputs]
        input_slots = [(k, slot[0], len(slot) > 1, *slot[1:]) for k, slot in enumerate(slots)]
        output_slots = [(k, item if isinstance(item, tuple) else info(item)) for k, item in enumerate(outputs)]
        index = len(self.layers)
        base = (index, f"{kind}{index}", None, input_slots, output_slots)
        self.layers.append((np.int8(LAYERS[kind]), (base if binding is None else (base, binding), *fields)))
        return [(struct.pack("<II", index, k),) for k in range(len(outputs))]

    def constant(self, array, **quantization):
        return self.add("Constant", [], [info(array, **quantization)], const_tensor(array, **quantization))[0]

    def input(self, array, **fields):
        self.inputs.append(array)
        return self.add("Input", [], [info(array, **fields)], binding=100 + len(self.inputs))[0]

    def returns(self, *slots):
        for slot in slots:
            self.add("Output", [slot], [], binding=self.output_count)
            self.output_count += 1

    def run(self, *inputs):
        # In reverse, since a file may list its layers in any order.
        root = (self.layers[::-1], 101 + ints(range(len(self.inputs))), ints(range(self.output_count)), (1, 1, 1))
        builder = flatbuffers.Builder()
        builder.Finish(write(builder, root))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.armnn"
            path.write_bytes(builder.Output())
            return run(path, list(inputs) or self.inputs)
