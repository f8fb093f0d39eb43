"""The converter between type names in onnxruntime.transformers.io_binding_helper, which Optimum uses."""

from typing import Any

import numpy as np

from ferrule.compat._onnxruntime.element_types import NUMBERS, dtype_named
from ferrule.compat._onnxruntime.session import InferenceSession, NodeArg


def _kind(ports: list[NodeArg], name: str) -> str:
    for port in ports:
        if port.name == name:
            return port.type
    raise ValueError(f"{name!r} is not among {[port.name for port in ports]}")


def _kinds(session: InferenceSession) -> dict[str, str]:
    return {port.name: port.type for port in session.get_inputs() + session.get_outputs()}


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _kind(ort_session.get_inputs(), name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _kind(ort_session.get_outputs(), name)

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return dtype_named(ort_type).type

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return NUMBERS[dtype_named(ort_type)]

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return TypeHelper.numpy_type_to_torch_type(dtype_named(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        import torch

        return getattr(torch, np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return np.dtype(str(torch_type).removeprefix("torch.")).type

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {name: TypeHelper.ort_type_to_numpy_type(kind) for name, kind in _kinds(ort_session).items()}

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return {name: TypeHelper.ort_type_to_onnx_type(kind) for name, kind in _kinds(ort_session).items()}

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {name: TypeHelper.ort_type_to_torch_type(kind) for name, kind in _kinds(ort_session).items()}
