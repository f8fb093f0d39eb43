"""Writes small TFLite models, and runs them on ferrule and on LiteRT, which is the oracle."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import DTypeLike

from cases import Array
from command import Refusal, ferrule, load_outputs, save_inputs

RESOURCE = "resource"


def ints(values: Any) -> Array:
    return np.array(values, np.int32)


def normal(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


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
        return self.table.inputs[-1]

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


def one_operator(name: str, *inputs: Array, given: int = 1, **keywords: Any) -> tuple[Model, list[Array]]:
    """A model whose first `given` inputs come with a run, and those inputs. The rest are constants."""
    model = Model()
    graph = model.main
    operands = [*map(graph.input, inputs[:given]), *inputs[given:]]
    graph.returns(graph.op(name, *operands, **{"dtype": inputs[0].dtype, **keywords}))
    return model, list(inputs[:given])


def command(model: Model | bytes, verb: str, *flags: object) -> str:
    with tempfile.NamedTemporaryFile(suffix=".tflite") as file:
        Path(file.name).write_bytes(model if isinstance(model, bytes) else model.bytes())
        return ferrule(verb, file.name, *flags)


def run_ferrule(model: Model, *runs: list[Array], flags: Sequence[object] = ()) -> list[list[Array]]:
    """The outputs of each run, all in one session."""
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name) / f"run_{k}" for k in range(len(runs))]
        arguments: list[str] = []
        for folder, inputs in zip(folders, runs, strict=True):
            folder.mkdir()
            arguments += ["--then", *save_inputs(folder, inputs)]
        command(model, "run", *arguments[1:], "--output-dir", name if len(runs) > 1 else folders[0], *flags)
        return [load_outputs(folder) for folder in folders]


def run_litert(model: Model, *runs: list[Array]) -> list[list[Array]]:
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=model.bytes(), experimental_op_resolver_type=resolver)
    results = []
    for inputs in runs:
        for index, array in zip(model.main.table.inputs, inputs, strict=True):
            interpreter.resize_tensor_input(index, list(array.shape))
        interpreter.allocate_tensors()
        for index, array in zip(model.main.table.inputs, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        results.append([interpreter.get_tensor(index) for index in model.main.table.outputs])
    return results


def assert_close(got: Array, want: Array) -> None:
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


def assert_like_litert(model: Model, *runs: list[Array]) -> None:
    for got, want in zip(run_ferrule(model, *runs), run_litert(model, *runs), strict=True):
        for pair in zip(got, want, strict=True):
            assert_close(*pair)


def assert_refused(model: Model | bytes, reason: str) -> None:
    with pytest.raises(Refusal, match=reason):
        command(model, "inspect")
