"""The tensor tables of a TFLite file. LiteRT's API shows them as they are, and a loaded model keeps only its ports.

Only a file that ferrule has loaded comes here. The field numbers are those of TFLite's schema.
"""

import mmap
import struct
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ferrule._types import Array

Details: TypeAlias = dict[str, Any]
Content: TypeAlias = bytes | mmap.mmap

# By TensorType. As in ferrule's own ports, float32 stands for bfloat16, and a byte for anything narrower.
# fmt: off
DTYPES = [
    np.float32, np.float16, np.int32, np.uint8, np.int64, np.bytes_, np.bool_, np.int16, np.complex64, np.int8,
    np.float64, np.complex128, np.uint64, np.object_, np.object_, np.uint32, np.uint16, np.int8, np.float32, np.int8,
    np.uint8,
]
# fmt: on
BLOCKWISE_QUANTIZATION = 2


class Table:
    """A FlatBuffers table. A field that is left out reads as zero or as empty."""

    def __init__(self, content: Content, position: int) -> None:
        self._content, self._position = content, position

    def _read(self, code: str, position: int) -> int:
        return int(struct.unpack_from(f"<{code}", self._content, position)[0])

    def _field(self, field: int) -> int:
        vtable, slot = self._position - self._read("i", self._position), 4 + 2 * field
        offset = self._read("H", vtable + slot) if slot < self._read("H", vtable) else 0
        return offset and self._position + offset

    def _follow(self, position: int) -> int:
        return position and position + self._read("I", position)

    def _extent(self, field: int, size: int) -> range:
        vector = self._follow(self._field(field))
        return range(vector + 4, vector + 4 + size * (vector and self._read("I", vector)), size)

    def number(self, field: int, code: str) -> int:
        position = self._field(field)
        return position and self._read(code, position)

    def array(self, field: int, dtype: Any) -> Array:
        extent = self._extent(field, np.dtype(dtype).itemsize)
        return np.frombuffer(self._content[extent.start : extent.stop], dtype).copy()

    def text(self, field: int) -> str:
        return self.array(field, np.uint8).tobytes().decode(errors="replace")

    def table(self, field: int) -> "Table | None":
        position = self._follow(self._field(field))
        return Table(self._content, position) if position else None

    def tables(self, field: int) -> "list[Table]":
        return [Table(self._content, self._follow(position)) for position in self._extent(field, 4)]


class EntryPoint(NamedTuple):
    """The details of the tensors of a signature, by the names that it gives them."""

    inputs: dict[str, Details]
    outputs: dict[str, Details]


def _details(tensor: Table, index: int) -> Details:
    shape, signature, quantization = tensor.array(0, np.int32), tensor.array(7, np.int32), tensor.table(4)
    scales, zero_points, axis, block_size = np.zeros(0, np.float32), np.zeros(0, np.int32), 0, 0
    if quantization:
        scales, zero_points = quantization.array(2, np.float32), quantization.array(3, np.int64).astype(np.int32)
        axis, blocks = quantization.number(6, "i"), quantization.table(5)
        if blocks and quantization.number(4, "B") == BLOCKWISE_QUANTIZATION:
            block_size = blocks.number(2, "i")
    kind = tensor.number(1, "B")
    return {
        "name": tensor.text(3),
        "index": index,
        "shape": shape,
        "shape_signature": signature if signature.size else shape.copy(),
        "dtype": DTYPES[kind] if kind < len(DTYPES) else np.object_,
        "quantization": (float(scales[0]), int(zero_points[0])) if scales.size == zero_points.size == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": scales,
            "zero_points": zero_points if scales.size else zero_points[:0],
            "quantized_dimension": axis,
            "block_size": block_size,
        },
        "sparsity_parameters": {},
    }


class TfliteFile:
    def __init__(self, content: Content) -> None:
        if content[4:8] != b"TFL3":
            raise ValueError("the model is not a TFLite file")
        self._content = content
        self._model = Table(content, int.from_bytes(content[:4], "little"))
        self._subgraphs = self._model.tables(2)

    def subgraph_count(self) -> int:
        return len(self._subgraphs)

    def _tensors(self, subgraph: int) -> list[Table]:
        if not 0 <= subgraph < len(self._subgraphs):
            raise ValueError(f"there is no subgraph {subgraph}; the model has {len(self._subgraphs)}")
        return self._subgraphs[subgraph].tables(0)

    def tensors(self, subgraph: int) -> list[Details]:
        return [_details(tensor, index) for index, tensor in enumerate(self._tensors(subgraph))]

    def ports(self) -> tuple[list[Details], list[Details]]:
        """The inputs and the outputs of the main subgraph."""
        tensors, main = self._tensors(0), self._subgraphs[0]
        inputs, outputs = ([_details(tensors[k], k) for k in main.array(side, np.int32).tolist()] for side in (1, 2))
        return inputs, outputs

    def signatures(self) -> dict[str, EntryPoint]:
        def side(entries: list[Table], tensors: list[Table]) -> dict[str, Details]:
            return {entry.text(0): _details(tensors[entry.number(1, "I")], entry.number(1, "I")) for entry in entries}

        return {
            entry.text(2): EntryPoint(*(side(entry.tables(k), self._tensors(entry.number(4, "I"))) for k in (0, 1)))
            for entry in self._model.tables(7)
        }

    def constant(self, subgraph: int, index: int) -> Array | None:
        """None for a tensor that is computed."""
        tensors = self._tensors(subgraph)
        if not 0 <= index < len(tensors):
            raise ValueError(f"there is no tensor {index}; the subgraph has {len(tensors)}")
        details, buffer = _details(tensors[index], index), self._model.tables(4)[tensors[index].number(2, "I")]
        # In a file of over 2 GB, the data follows the tables.
        start, size = buffer.number(1, "Q"), buffer.number(2, "Q")
        data = self._content[start : start + size] if start > 1 else buffer.array(0, np.uint8).tobytes()
        if not data:
            return None
        dtype = np.dtype(details["dtype"])
        if dtype.kind in "SO" or len(data) != details["shape"].prod() * dtype.itemsize or tensors[index].table(6):
            raise ValueError(f"ferrule cannot give tensor {index}, a constant that is packed, sparse or of strings")
        return np.frombuffer(data, dtype).reshape(details["shape"]).copy()
