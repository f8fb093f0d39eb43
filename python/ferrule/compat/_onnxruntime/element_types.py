"""ONNX's names and numbers for the element types."""

import re
from typing import Any

import numpy as np

from ferrule.compat._onnxruntime.errors import refuse

# By their numbers in TensorProto.DataType.
DTYPES: dict[int, np.dtype[Any]] = {
    number: np.dtype(name)
    for number, name in enumerate(
        ["f4", "u1", "i1", "u2", "i2", "i4", "i8", "object", "bool", "f2", "f8", "u4", "u8", "c8", "c16"], 1
    )
}
NUMBERS = {dtype: number for number, dtype in DTYPES.items()}
ONNX_NAMES = {"float32": "float", "float64": "double", "object": "string"}


def in_onnx_words(kind: str) -> str:
    """Turns `seq(tensor(float32))` into `seq(tensor(float))`."""
    return re.sub(r"\w+", lambda word: ONNX_NAMES.get(word[0], word[0]), kind)


def dtype_of(element_type: Any) -> np.dtype[Any]:
    """Takes a NumPy type, or ONNX's number for one."""
    if not isinstance(element_type, int):
        dtype: np.dtype[Any] = np.dtype(element_type)
        return dtype
    return DTYPES[element_type] if element_type in DTYPES else refuse(f"buffers of ONNX element type {element_type}")


def dtype_named(kind: str) -> np.dtype[Any]:
    """The type of the elements of `tensor(float)`, for example."""
    for dtype in NUMBERS:
        if kind == in_onnx_words(f"tensor({dtype.name})"):
            return dtype
    raise ValueError(f"NumPy has no type for {kind}")
