from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
TypeRecord: TypeAlias = tuple[str, tuple[Any, ...] | None]


class Quantization(NamedTuple):
    """real = scale * (stored - zero_point), for the tensor, each index along `axis`, or each block along it."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0
    block_size: int = 0


def read_type(record: TypeRecord) -> tuple[np.dtype[Any], Quantization | None]:
    name, parameters = record
    if parameters is None:
        return np.dtype(name), None
    scales, zero_points, axis, block_size = parameters
    return np.dtype(name), Quantization(tuple(scales), tuple(zero_points), axis, block_size)
