from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ferrule._core import Error
from ferrule._types import Array, Quantization, TypeRecord, read_type


@dataclass(frozen=True)
class TensorSpec:
    """What a shape rule takes and gives. A size that is not known yet is None."""

    dtype: npt.DTypeLike
    shape: Sequence[int | None]
    quantization: Quantization | None = None


@dataclass(frozen=True)
class CustomOp:
    """An operator in Python, for a TFLite custom code or an ONNX operator, named with or without its domain.

    Both functions get the node's inputs by position and its attributes by keyword, and return one output or a tuple.
    `infer` works on TensorSpecs. If it raises on unknown sizes, the model is compiled anew for each set of shapes.
    """

    name: str
    infer: Callable[..., TensorSpec | tuple[TensorSpec, ...]]
    run: Callable[..., npt.ArrayLike | tuple[npt.ArrayLike, ...]]


SpecRecord = tuple[TypeRecord, list[int]]


def _several(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _read_spec(record: SpecRecord) -> TensorSpec:
    dtype, quantization = read_type(record[0])
    return TensorSpec(dtype, tuple(None if size < 0 else size for size in record[1]), quantization)


def _spec_record(spec: TensorSpec) -> SpecRecord:
    return (np.dtype(spec.dtype).name, spec.quantization), [-1 if size is None else int(size) for size in spec.shape]


class Adapter:
    """A CustomOp as the extension module calls it."""

    def __init__(self, op: CustomOp) -> None:
        self.op = op
        self.name = op.name

    def infer(self, inputs: list[SpecRecord], attributes: dict[str, Any]) -> list[SpecRecord]:
        return [_spec_record(spec) for spec in _several(self.op.infer(*map(_read_spec, inputs), **attributes))]

    def run(self, inputs: list[Array], attributes: dict[str, Any], wanted: list[tuple[str, list[int]]]) -> list[Array]:
        results = [np.asarray(result) for result in _several(self.op.run(*inputs, **attributes))]
        given = [(result.dtype.name, list(result.shape)) for result in results]
        if given != wanted:
            raise Error(f"the custom operator '{self.name}' returned {given}, but its shape rule says {wanted}")
        return results
