"""OrtValue, and the descriptions of where one lies. That is always the CPU's memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from ferrule._types import Array
from ferrule.compat._onnxruntime.element_types import NUMBERS, dtype_of, in_onnx_words
from ferrule.compat._onnxruntime.environment import refused, tuning
from ferrule.compat._onnxruntime.errors import InvalidArgument, refuse


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        refuse(f"tensors on the device {device_type!r}")


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_DEVICE_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT

    def __post_init__(self) -> None:
        require_cpu(self.name)


class OrtArenaCfg:
    __init__ = tuning


class OrtDevice:
    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        require_cpu(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    device_type = device_mem_type = device_vendor_id = device_id


class OrtValue:
    """An array, whose memory it shares, or the list that an output of sequences or maps gives."""

    def __init__(self, value: Array | list[Any]) -> None:
        self.value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> "OrtValue":
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise InvalidArgument(f"the elements of a {data.dtype} array do not have the size of {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, dtype_of(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> Array:
        if isinstance(self.value, list):
            raise InvalidArgument("this OrtValue is a sequence, not a tensor")
        return self.value

    def update_inplace(self, data: "Array | OrtValue") -> None:
        mine, given = self.numpy(), np.asarray(data)
        if (given.dtype, given.size) != (mine.dtype, mine.size):
            raise InvalidArgument(f"{given.dtype}{list(given.shape)} does not fit {mine.dtype}{list(mine.shape)}")
        mine[...] = given.reshape(mine.shape)

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def data_type(self) -> str:
        if not isinstance(self.value, list):
            return in_onnx_words(f"tensor({self.value.dtype.name})")
        first = self.value[0] if self.value else np.zeros(0, np.float32)
        if isinstance(first, dict):
            return f"seq(map({'string' if isinstance(next(iter(first), ''), str) else 'int64'},tensor(float)))"
        return f"seq({OrtValue(first).data_type()})"

    def element_type(self) -> int:
        return NUMBERS[self.numpy().dtype]

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return not isinstance(self.value, list)

    def is_tensor_sequence(self) -> bool:
        return self.data_type().startswith("seq(tensor")

    def is_sparse_tensor(self) -> bool:
        return False

    as_sparse_tensor = ort_value_from_sparse_tensor = refused("sparse tensors")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)
