from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy.typing as npt

from ferrule._custom_op import Adapter
from ferrule._types import Array, TypeRecord

class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...

Input: TypeAlias = npt.ArrayLike | SupportsDLPack
Inputs: TypeAlias = Mapping[str, Input] | Sequence[Input] | Input
PortRecord: TypeAlias = tuple[str, TypeRecord, list[int | str | None] | None]

version: str

class Error(RuntimeError): ...

class Model:
    def inputs(self, signature: str, /) -> list[PortRecord]: ...
    def outputs(self, signature: str, /) -> list[PortRecord]: ...
    def nodes(self) -> list[tuple[str, str, list[str], list[PortRecord]]]: ...
    def signatures(self) -> list[str]: ...
    def metadata(self) -> dict[str, str | bytes]: ...
    def content(self) -> bytes: ...
    def weight_bytes(self) -> int: ...

class Session:
    def __init__(self, model: Model, threads: int, /) -> None: ...
    def run(self, inputs: Inputs, signature: str = "") -> dict[str, Array]: ...
    def prepare(self, shapes: Sequence[Sequence[int]], signature: str = "") -> None: ...
    def state(self) -> dict[str, Array]: ...
    def set_state(self, name: str, value: Input) -> None: ...
    def reset_state(self) -> None: ...
    @property
    def arena_bytes(self) -> int: ...
    def _profile(self, inputs: Inputs, signature: str, /) -> list[tuple[str, str, str, str, float, float]]: ...

def load(
    path: bytes,
    content: bytes | None,
    backends: Sequence[str] | None,
    states: list[tuple[str, str]],
    custom_ops: list[Adapter],
    fast: bool,
    threads: int,
    outputs: list[str],
    plugins: list[str],
    settings: list[tuple[str, str, str]],
) -> Model: ...
def convert_frame(
    format: int,
    matrix: int,
    pixels: Array,
    chroma: Array,
    input: Array,
    type: TypeRecord,
    fit: int,
    bgr: bool,
    mean: Sequence[float],
    deviation: Sequence[float],
    padding: int,
    /,
) -> tuple[int, int, int, int]: ...
