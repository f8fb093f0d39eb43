"""What the TFLite tests share: writing small models, and running them on ferrule and on LiteRT, the oracle."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema  # noqa: F401
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from cases import Array
from command import Refusal, ferrule, load_outputs, save_inputs
from tflite_model import Model, Subgraph, quantization  # noqa: F401

RESOURCE = "resource"


def ints(values: Any) -> Array:
    return np.array(values, np.int32)


def normal(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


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
