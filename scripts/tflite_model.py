"""Writes small TFLite models, for tests and benchmarks."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import DTypeLike

from cases import Array


def quantization(scales: Any, zero_points: Any = 0, axis: int = 0) -> Any:
    return schema.QuantizationParametersT(
        scale=np.atleast_1d(scales).tolist(), zeroPoint=np.atleast_1d(zero_points).tolist(), quantizedDimension=axis
    )


class Subgraph:
    """Tensors are their indices. Further keywords for a tensor are fields of the schema's table."""

    def __init__(self, model: "Model") -> None:
        self.model = model
        self.index = len(model.table.subgraphs)
        self.table = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        model.table.subgraphs.append(self.table)

    def tensor(self, dtype: DTypeLike = np.float32, shape: Sequence[int] = (), **fields: Any) -> int:
        type_name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        index = len(self.table.tensors)
        fields = {"name": f"t{index}", "type": getattr(schema.TensorType, type_name.upper()), **fields}
        self.table.tensors.append(schema.TensorT(shape=list(shape), **fields))
        return index

    def constant(self, array: Array, **fields: Any) -> int:
        self.model.table.buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        fields = {"dtype": array.dtype, "shape": array.shape, **fields}
        return self.tensor(buffer=len(self.model.table.buffers) - 1, **fields)

    def input(self, like: Array, **fields: Any) -> int:
        self.table.inputs.append(self.tensor(like.dtype, like.shape, **fields))
        return int(self.table.inputs[-1])

    def node(
        self, name: str, inputs: Sequence[int | Array], outputs: Sequence[int], options: Any = None, version: int = 1
    ) -> list[int]:
        """An array among the inputs is a constant. The options are a table, or the bytes of a custom operator."""
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        codes = self.model.table.operatorCodes
        codes.append(schema.OperatorCodeT(min(code, 127), name, version, code))
        indices = [item if isinstance(item, int) else self.constant(item) for item in inputs]
        node = schema.OperatorT(opcodeIndex=len(codes) - 1, inputs=indices, outputs=list(outputs))
        table = type(options).__name__.removesuffix("T")
        if hasattr(schema.BuiltinOptions, table):
            node.builtinOptionsType, node.builtinOptions = getattr(schema.BuiltinOptions, table), options
        elif hasattr(schema.BuiltinOptions2, table):
            node.builtinOptions2Type, node.builtinOptions2 = getattr(schema.BuiltinOptions2, table), options
        elif options is not None:
            node.customOptions = list(options)
        self.table.operators.append(node)
        return list(outputs)

    def op(self, name: str, /, *inputs: int | Array, options: Any = None, version: int = 1, **output: Any) -> int:
        """An operator with one output, which the other keywords describe."""
        return self.node(name, inputs, [self.tensor(**output)], options, version)[0]

    def returns(self, *outputs: int) -> int:
        self.table.outputs = list(outputs)
        return self.index


class Model:
    def __init__(self) -> None:
        self.table = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()], signatureDefs=[]
        )
        self.main = Subgraph(self)

    def bytes(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.table.Pack(builder), b"TFL3")
        return bytes(builder.Output())
