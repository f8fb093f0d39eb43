import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ferrule import Error
from ferrule._types import Array
from ferrule.compat._litert.file import Details, EntryPoint
from ferrule.compat._litert.loaded import Loaded, check_resize, zeros

# LiteRT's key for the main subgraph of a file that has no signatures.
PLACEHOLDER = "<placeholder signature>"
HOST_MEMORY = 1


class HardwareAccelerator(enum.IntFlag):
    CPU = 1
    GPU = 2
    NPU = 4


@dataclass
class CpuOptions:
    """Only `num_threads` has an effect."""

    num_threads: int = 0
    kernel_mode: int | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""


@dataclass
class Options:
    hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU
    cpu_options: CpuOptions = field(default_factory=CpuOptions)

    @classmethod
    def create(cls) -> Self:
        return cls()


class Closable:
    """Nothing here outlives its last reference, so there is nothing to close."""

    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None: ...


class Environment(Closable):
    @classmethod
    def create(cls, *library_folders: object, **keywords: object) -> Self:
        return cls()


class TensorBuffer:
    def __init__(self, array: Array) -> None:
        self.array = array

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> Self:
        """Shares the array's memory."""
        if not data_array.flags.c_contiguous:
            raise ValueError("the array must be contiguous")
        return cls(data_array)

    def _first(self, count: int, dtype: Any) -> Array:
        if np.dtype(dtype) != self.array.dtype or count > self.array.size:
            raise ValueError(f"the buffer holds {self.array.size} of {self.array.dtype}, not {count} of {dtype}")
        return self.array.reshape(-1)[:count]

    def write(self, data_array: Array) -> None:
        self._first(data_array.size, data_array.dtype)[:] = data_array.reshape(-1)

    def read(self, num_elements: int, output_dtype: Any) -> Array:
        return self._first(num_elements, output_dtype).copy()

    def get_tensor_details(self) -> Details:
        return {"dtype": self.array.dtype.name, "shape": list(self.array.shape)}

    def destroy(self) -> None:
        self.array = np.zeros(0, self.array.dtype)


def _described(tensors: Mapping[str, Details], arrays: Mapping[str, Array]) -> dict[str, Details]:
    return {
        name: {"name": tensors[name]["name"], "index": index, **TensorBuffer(arrays[name]).get_tensor_details()}
        for index, name in enumerate(tensors)
    }


def _requirements(arrays: Mapping[str, Array], index: int) -> Details:
    return {"buffer_size": list(arrays.values())[index].nbytes, "supported_types": [HOST_MEMORY]}


class CompiledModel(Closable):
    """Stands in for LiteRT's CompiledModel."""

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> None:
        options = options or Options()
        if HardwareAccelerator.CPU not in (wanted := hardware_accel or options.hardware_accelerators):
            raise Error(f"ferrule's CompiledModel runs on the CPU, not on the {wanted.name}")
        self.environment = environment or Environment()
        self._loaded = loaded = Loaded(source, max(options.cpu_options.num_threads or 1, 0))
        main = EntryPoint(*({port["name"]: port for port in side} for side in (loaded.inputs, loaded.outputs)))
        self._signatures = loaded.signatures or {PLACEHOLDER: main}
        self._shapes = {
            key: {name: port["shape"].tolist() for name, port in signature.inputs.items()}
            for key, signature in self._signatures.items()
        }

    @classmethod
    def from_file(cls, model_path: str | os.PathLike[str], *arguments: Any, **keywords: Any) -> Self:
        return cls(model_path, *arguments, **keywords)

    @classmethod
    def from_buffer(cls, model_data: bytes, *arguments: Any, **keywords: Any) -> Self:
        return cls(bytes(model_data), *arguments, **keywords)

    def _key(self, index: int) -> str:
        return list(self._signatures)[index]

    def _inputs(self, key: str) -> dict[str, Array]:
        return {name: zeros(port, self._shapes[key][name]) for name, port in self._signatures[key].inputs.items()}

    def _outputs(self, key: str) -> dict[str, Array]:
        arrays = self._loaded.allocate(list(self._inputs(key).values()), key if self._loaded.signatures else "")
        return dict(zip(self._signatures[key].outputs, arrays, strict=True))

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": list(inputs), "outputs": list(outputs)}
            for key, (inputs, outputs) in self._signatures.items()
        }

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        return {"key": self._key(index), **self.get_signature_list()[self._key(index)]}

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_index(self, key: str) -> int:
        return list(self._signatures).index(key) if key in self._signatures else -1

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Details]:
        return _described(self._signatures[signature_key].inputs, self._inputs(signature_key))

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Details]:
        return _described(self._signatures[signature_key].outputs, self._outputs(signature_key))

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> Details:
        return _requirements(self._inputs(self._key(signature_index)), input_index)

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> Details:
        return _requirements(self._outputs(self._key(signature_index)), output_index)

    def is_fully_accelerated(self) -> bool:
        return True

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        return TensorBuffer(self._inputs(signature_key)[input_name])

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        return TensorBuffer(self._outputs(signature_key)[output_name])

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return [TensorBuffer(array) for array in self._inputs(self._key(signature_index)).values()]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return [TensorBuffer(array) for array in self._outputs(self._key(signature_index)).values()]

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        key = self._key(signature_index)
        self.resize_input_tensor_by_name(key, list(self._shapes[key])[input_index], dims, strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        details = self._signatures[signature_key].inputs[input_name]
        if strict:
            check_resize(details, dims)
        self._shapes[signature_key][input_name] = list(dims)

    def run_by_name(
        self, signature_key: str, input_map: Mapping[str, TensorBuffer], output_map: Mapping[str, TensorBuffer]
    ) -> None:
        inputs = [input_map[name].array.reshape(shape) for name, shape in self._shapes[signature_key].items()]
        results = self._loaded.run(inputs, signature_key if self._loaded.signatures else "")
        outputs = dict(zip(self._signatures[signature_key].outputs, results, strict=True))
        for name, buffer in output_map.items():
            buffer.write(outputs[name])

    def run_by_index(
        self, signature_index: int, input_buffers: Sequence[TensorBuffer], output_buffers: Sequence[TensorBuffer]
    ) -> None:
        key = self._key(signature_index)
        inputs, outputs = self._signatures[key]
        self.run_by_name(
            key, dict(zip(inputs, input_buffers, strict=True)), dict(zip(outputs, output_buffers, strict=True))
        )
