import copy
import ctypes
import enum
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from ferrule import Error
from ferrule._types import Array
from ferrule.compat._litert.file import Details
from ferrule.compat._litert.loaded import Loaded, check_resize, zeros


class OpResolverType(enum.Enum):
    """Chooses among LiteRT's own kernels, and has no effect here."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Delegate:
    """Is never run. Its library is loaded all the same, since programs try that to learn what the device has."""

    def __init__(self, library: str, options: Mapping[str, object] | None = None) -> None:
        self._library = ctypes.CDLL(library)


def load_delegate(library: str, options: Mapping[str, object] | None = None) -> Delegate:
    return Delegate(library, options)


def _checked(details: Details, value: npt.ArrayLike) -> Array:
    array = np.asarray(value)
    if details["dtype"] is np.bytes_ and array.dtype.kind in "SUO":
        return array.astype(object)
    if array.dtype != details["dtype"]:
        raise ValueError(f"tensor {details['name']!r} is {np.dtype(details['dtype']).name}, not {array.dtype}")
    return array


def _with_shape(details: Details, array: Array | None) -> Details:
    return copy.deepcopy(details) | ({} if array is None else {"shape": np.array(array.shape, np.int32)})


class SignatureRunner:
    def __init__(self, interpreter: "Interpreter", signature_key: str) -> None:
        self._loaded = interpreter._loaded
        self._key = signature_key
        self._inputs, self._outputs = map(dict, self._loaded.signatures[signature_key])

    def __call__(self, **kwargs: npt.ArrayLike) -> dict[str, Array]:
        """The inputs take the shapes that they are given."""
        if kwargs.keys() != self._inputs.keys():
            raise ValueError(f"the signature {self._key!r} takes {sorted(self._inputs)}, not {sorted(kwargs)}")
        inputs = [_checked(details, kwargs[name]) for name, details in self._inputs.items()]
        outputs = self._loaded.run(inputs, self._key)
        for side, arrays in ((self._inputs, inputs), (self._outputs, outputs)):
            for name, array in zip(side, arrays, strict=True):
                side[name] = side[name] | {"shape": np.array(array.shape, np.int32)}
        return dict(zip(self._outputs, outputs, strict=True))

    def get_input_details(self) -> dict[str, Details]:
        return copy.deepcopy(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        return copy.deepcopy(self._outputs)


class Interpreter:
    """Stands in for LiteRT's Interpreter, with the file's own tensor indices."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        **delegate_tuning: object,
    ) -> None:
        source = model_path or (model_content and bytes(model_content))
        if not source or (model_path and model_content):
            raise ValueError("give one of model_path and model_content")
        if experimental_delegates:
            warnings.warn("ferrule ignores delegates, and runs on the CPU", stacklevel=2)
        self._loaded = Loaded(source, max(num_threads or 1, 0))
        self._inputs = [details["index"] for details in self._loaded.inputs]
        self._outputs = [details["index"] for details in self._loaded.outputs]
        self._ports = {details["index"]: details for details in self._loaded.inputs + self._loaded.outputs}
        self._arrays = {index: zeros(details, details["shape"]) for index, details in self._ports.items()}
        self._is_resized = False
        self._preserves_all = experimental_preserve_all_tensors
        # The inputs and the state that the last run began with, from which any inner tensor can be computed again.
        self._last_run: tuple[list[Array], dict[str, Array]] | None = None

    def _port(self, index: int) -> Details:
        if index not in self._ports:
            raise ValueError(f"tensor {index} is not an input or an output, which are {list(self._ports)}")
        return self._ports[index]

    def _input_arrays(self) -> list[Array]:
        return [self._arrays[index] for index in self._inputs]

    def allocate_tensors(self) -> None:
        """Gives the outputs the shapes that follow from those of the inputs."""
        if self._is_resized:
            outputs = zip(self._outputs, self._loaded.allocate(self._input_arrays()), strict=True)
            self._arrays |= {index: array for index, array in outputs if index not in self._inputs}
            self._is_resized = False

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int], strict: bool = False) -> None:
        details = self._port(input_index)
        if strict:
            check_resize(details, tensor_size)
        if tuple(tensor_size) != self._arrays[input_index].shape:
            self._arrays[input_index] = zeros(details, tensor_size)
            self._is_resized = True

    def get_input_details(self) -> list[Details]:
        return [_with_shape(self._ports[index], self._arrays[index]) for index in self._inputs]

    def get_output_details(self) -> list[Details]:
        return [_with_shape(self._ports[index], self._arrays[index]) for index in self._outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """An inner tensor has the shape that the file gives it."""
        arrays = self._arrays if subgraph_index == 0 else {}
        return [
            _with_shape(tensor, arrays.get(tensor["index"])) for tensor in self._loaded.file.tensors(subgraph_index)
        ]

    def num_subgraphs(self) -> int:
        return self._loaded.file.subgraph_count()

    def set_tensor(self, tensor_index: int, value: npt.ArrayLike) -> None:
        given, array = _checked(self._port(tensor_index), value), self._arrays[tensor_index]
        if given.shape != array.shape:
            raise ValueError(f"tensor {tensor_index} has the shape {list(array.shape)}, not {list(given.shape)}")
        array[...] = given

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        if subgraph_index == 0 and tensor_index in self._arrays:
            return self._arrays[tensor_index].copy()
        if (constant := self._loaded.file.constant(subgraph_index, tensor_index)) is not None:
            return constant
        if subgraph_index != 0 or not self._last_run:
            raise ValueError(
                f"tensor {tensor_index} is an inner one. Those of the main subgraph can be read after invoke(), "
                "with experimental_preserve_all_tensors=True"
            )
        return self._loaded.inner_tensor(self._loaded.file.tensors(0)[tensor_index], *self._last_run)

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor itself. Only an input or an output can be written to."""

        def view() -> Array:
            if tensor_index in self._arrays:
                return self._arrays[tensor_index]
            array = self.get_tensor(tensor_index)
            array.flags.writeable = False
            return array

        return view

    def invoke(self) -> None:
        self.allocate_tensors()
        inputs = self._input_arrays()
        if self._preserves_all:
            self._last_run = copy.deepcopy(inputs), self._loaded.session.state()
        self._arrays.update(zip(self._outputs, self._loaded.run(inputs, is_allocated=True), strict=True))

    def reset_all_variables(self) -> None:
        self._loaded.session.reset_state()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {side: sorted(names) for side, names in signature._asdict().items()}
            for key, signature in self._loaded.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        keys = list(self._loaded.signatures)
        key = keys[0] if signature_key is None and len(keys) == 1 else signature_key
        if key is None or key not in keys:
            raise ValueError(f"the signature must be one of {keys}, not {signature_key!r}")
        return SignatureRunner(self, key)


class InterpreterWithCustomOps(Interpreter):
    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **kwargs: Any) -> None:
        if custom_op_registerers:
            raise Error("ferrule does not support custom_op_registerers; see ferrule.CustomOp")
        super().__init__(**kwargs)
