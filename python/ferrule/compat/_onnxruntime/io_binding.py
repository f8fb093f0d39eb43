import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ferrule._types import Array
from ferrule.compat._onnxruntime.element_types import dtype_of
from ferrule.compat._onnxruntime.environment import tuning
from ferrule.compat._onnxruntime.errors import InvalidArgument
from ferrule.compat._onnxruntime.values import OrtValue, require_cpu

if TYPE_CHECKING:
    from ferrule.compat._onnxruntime.session import InferenceSession


def _view(name: str, element_type: Any, shape: Sequence[int], address: int) -> Array:
    """The caller's memory, which the caller keeps alive."""
    dtype = dtype_of(element_type)
    if (count := math.prod(shape)) == 0:
        return np.zeros(shape, dtype)
    if not address or dtype.hasobject:
        raise InvalidArgument(f"{name!r} must be bound to the address of numbers")
    memory = (ctypes.c_uint8 * (count * dtype.itemsize)).from_address(address)
    return np.ctypeslib.as_array(memory).view(dtype).reshape(shape)


class IOBinding:
    """A run reads the bound inputs where they lie, and copies each output to its buffer if it has one."""

    def __init__(self, session: "InferenceSession") -> None:
        self._input_names = [port.name for port in session.get_inputs() + session.get_overridable_initializers()]
        self.inputs: dict[str, Any] = {}
        self.buffers: dict[str, OrtValue | None] = {}
        self._outputs: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array | list[Any]) -> None:
        if name not in self._input_names:
            raise InvalidArgument(f"there is no input {name!r}; the inputs are {self._input_names}")
        self.inputs[name] = arr_on_cpu

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, _view(name, element_type, shape, buffer_ptr))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue.value)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self.buffers[name] = None
        elif element_type is None or shape is None:
            raise ValueError("an output that is bound to an address needs an element_type and a shape")
        else:
            self.buffers[name] = OrtValue(_view(name, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self.buffers[name] = ortvalue

    def deliver(self, results: Sequence[Any]) -> None:
        """Takes a result for each bound output, and writes all of them or none."""
        pairs = list(zip(self.buffers.values(), map(OrtValue, results), strict=True))
        for name, (buffer, result) in zip(self.buffers, pairs, strict=True):
            if buffer and (buffer.data_type(), buffer.shape()) != (result.data_type(), result.shape()):
                raise InvalidArgument(
                    f"output {name!r} is {result.data_type()} {result.shape()}, "
                    f"and its buffer is {buffer.data_type()} {buffer.shape()}"
                )
        for buffer, result in pairs:
            if buffer:
                buffer.update_inplace(result)
        self._outputs = [buffer or result for buffer, result in pairs]

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [output.value.copy() for output in self._outputs]

    def clear_binding_inputs(self) -> None:
        self.inputs.clear()

    def clear_binding_outputs(self) -> None:
        self.buffers.clear()
        self._outputs = []

    get_outputs_as_ortvaluevector = get_outputs
    synchronize_inputs = synchronize_outputs = tuning
