import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from ferrule import Port, Quantization, Session, load
from ferrule._types import Array

Details = dict[str, Any]

# Inputs count from 0, as in most files. An output's index lies far from any that a script may have written out, so that
# such an index is an error and not another tensor.
FIRST_OUTPUT = 1_000_000


def _zeros(port: Port) -> Array:
    return np.zeros([size if isinstance(size, int) else 1 for size in port.shape or ()], port.dtype)


def _details(port: Port, index: int, array: Array) -> Details:
    scales, zero_points, axis, block_size = port.quantization or Quantization((), ())
    return {
        "name": port.name,
        "index": index,
        "shape": np.array(array.shape, np.int32),
        "shape_signature": np.array([size if isinstance(size, int) else -1 for size in port.shape or ()], np.int32),
        "dtype": port.dtype.type,
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": axis,
            "block_size": block_size,
        },
        "sparsity_parameters": {},
    }


class SignatureRunner:
    def __init__(self, session: Session, key: str) -> None:
        self._session = session
        self._key = key
        self._signature = session.model.signatures[key]

    def __call__(self, **inputs: npt.ArrayLike) -> dict[str, Array]:
        return self._session.run(inputs, self._key)

    def get_input_details(self) -> dict[str, Details]:
        return {port.name: _details(port, k, _zeros(port)) for k, port in enumerate(self._signature.inputs)}

    def get_output_details(self) -> dict[str, Details]:
        ports = enumerate(self._signature.outputs, FIRST_OUTPUT)
        return {port.name: _details(port, k, _zeros(port)) for k, port in ports}


class Interpreter:
    """Stands in for LiteRT's Interpreter. Only the inputs and the outputs have an index."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        **experimental: object,
    ) -> None:
        source = model_path or model_content
        if source is None or (model_path and model_content):
            raise ValueError("give one of model_path and model_content")
        if experimental_delegates:
            warnings.warn("ferrule ignores delegates, and runs on the CPU", stacklevel=2)
        self._session = load(source, threads=max(num_threads or 1, 0))
        self._inputs = dict(enumerate(self._session.inputs))
        self._outputs = dict(enumerate(self._session.outputs, FIRST_OUTPUT))
        self._arrays = {index: _zeros(port) for index, port in (self._inputs | self._outputs).items()}

    def _array(self, index: int) -> Array:
        if index not in self._arrays:
            raise ValueError(f"there is no tensor {index}: take the index from get_input_details or get_output_details")
        return self._arrays[index]

    def allocate_tensors(self) -> None:
        """Has no effect: a run plans for the shapes that it meets."""

    def get_input_details(self) -> list[Details]:
        return [_details(port, index, self._arrays[index]) for index, port in self._inputs.items()]

    def get_output_details(self) -> list[Details]:
        """A free size is 1 until a run has told it."""
        return [_details(port, index, self._arrays[index]) for index, port in self._outputs.items()]

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int], strict: bool = False) -> None:
        array = np.zeros(tensor_size, self._array(input_index).dtype)
        if array.shape != self._arrays[input_index].shape:
            self._arrays[input_index] = array

    def set_tensor(self, tensor_index: int, value: npt.ArrayLike) -> None:
        array, given = self._array(tensor_index), np.asarray(value)
        if (given.dtype, given.shape) != (array.dtype, array.shape):
            raise ValueError(
                f"tensor {tensor_index} is {array.dtype}{list(array.shape)}, not {given.dtype}{list(given.shape)}"
            )
        array[...] = given

    def get_tensor(self, tensor_index: int) -> Array:
        return self._array(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor itself, to read or to write to."""
        return lambda: self._array(tensor_index)

    def invoke(self) -> None:
        results = self._session.run([self._arrays[index] for index in self._inputs])
        self._arrays |= {index: results[port.name] for index, port in self._outputs.items()}

    def reset_all_variables(self) -> None:
        self._session.reset_state()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {side: sorted(port.name for port in ports) for side, ports in signature._asdict().items()}
            for key, signature in self._session.model.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        keys = list(self._session.model.signatures)
        key = keys[0] if signature_key is None and len(keys) == 1 else signature_key
        if key is None or key not in keys:
            raise ValueError(f"the signature must be one of {keys}, not {signature_key!r}")
        return SignatureRunner(self._session, key)
