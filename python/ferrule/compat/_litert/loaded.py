"""What LiteRT's two APIs share: a model whose inputs may take any size, under LiteRT's types."""

import mmap
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ferrule import Error, Port, Session, load
from ferrule._types import Array
from ferrule.compat._litert.file import Details, EntryPoint, TfliteFile


class LoadError(ValueError, Error): ...


def zeros(details: Details, shape: Sequence[int]) -> Array:
    return np.full(shape, b"", object) if details["dtype"] is np.bytes_ else np.zeros(shape, details["dtype"])


def check_resize(details: Details, shape: Sequence[int]) -> None:
    """A strict resize changes only the sizes that the file leaves free."""
    declared = details["shape_signature"].tolist()
    if len(shape) != len(declared) or any(fixed not in (-1, size) for fixed, size in zip(declared, shape, strict=True)):
        raise Error(f"a strict resize cannot give {details['name']!r} the shape {list(shape)}; it is {declared}")


def _fits(shape: Sequence[int], port: Port) -> bool:
    return port.shape is None or (
        len(shape) == len(port.shape)
        and all(size == fixed or not isinstance(fixed, int) for size, fixed in zip(shape, port.shape, strict=True))
    )


def _to_ferrule(array: Array) -> Array:
    """ferrule holds a complex number along a last axis of two."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def _from_ferrule(array: Array, details: Details) -> Array:
    if details["dtype"] is np.bytes_:
        strings = [text.encode() if isinstance(text, str) else text for text in array.flat]
        return np.array(strings, object).reshape(array.shape)
    if issubclass(details["dtype"], np.complexfloating):
        return array.view(details["dtype"])[..., 0]
    return array


class Loaded:
    def __init__(self, source: str | os.PathLike[str] | bytes, threads: int) -> None:
        try:
            self.session = load(source, threads=threads)
        except Error as error:
            raise LoadError(error) from None
        self._source = source if isinstance(source, bytes) else Path(source).absolute()
        self._options: dict[str, Any] = {"threads": threads}
        if isinstance(self._source, bytes):
            self._read_ports(self.file)
        else:
            with self._source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                self._read_ports(TfliteFile(content))

    def _read_ports(self, file: TfliteFile) -> None:
        self.inputs, self.outputs = file.ports()
        self.signatures: dict[str, EntryPoint] = file.signatures()

    @cached_property
    def file(self) -> TfliteFile:
        """The whole file, which only a look at inner tensors brings into memory."""
        return TfliteFile(self._source if isinstance(self._source, bytes) else self._source.read_bytes())

    def _reloaded(self, **options: Any) -> Session:
        session = load(self._source, **self._options, **options)
        if session.model._core.fingerprint() != self.session.model._core.fingerprint():
            raise Error(f"{self._source!r} has changed since it was loaded")
        return session

    def _carry_state(self, state: dict[str, Array], session: Session) -> None:
        # Where the ranks of the inputs are free, a session meets the variables of an entry point on planning for it.
        for key, inputs in [("", self.inputs), *((key, side.inputs.values()) for key, side in self.signatures.items())]:
            if not state.keys() <= session.state().keys():
                session.prepare([_to_ferrule(zeros(port, port["shape"])).shape for port in inputs], key)
        for name, value in state.items():
            session.set_state(name, value)

    def _admit(self, arrays: Sequence[Array], signature: str) -> None:
        """LiteRT resizes an input even where the file fixes its size. For that the model is loaded again."""
        ports = self.session.model._signature(signature).inputs
        if not all(_fits(array.shape, port) for array, port in zip(arrays, ports, strict=True)):
            free = self._reloaded(free_inputs=True)
            self._carry_state(self.session.state(), free)
            self.session = free
            self._options["free_inputs"] = True

    def _output_details(self, signature: str) -> list[Details]:
        return list(self.signatures[signature].outputs.values()) if signature else self.outputs

    def allocate(self, inputs: Sequence[Array], signature: str = "") -> list[Array]:
        """Zeros in the shapes of the outputs. A size that only a run tells is 1."""
        arrays = [_to_ferrule(array) for array in inputs]
        self._admit(arrays, signature)
        ports = self.session.model.outputs_for([array.shape for array in arrays], signature)
        shapes = ([size if isinstance(size, int) else 1 for size in port.shape or ()] for port in ports)
        return [
            zeros(details, shape[:-1] if issubclass(details["dtype"], np.complexfloating) else shape)
            for shape, details in zip(shapes, self._output_details(signature), strict=True)
        ]

    def run(self, inputs: Sequence[Array], signature: str = "", *, is_allocated: bool = False) -> list[Array]:
        """Both lists are in the file's order."""
        arrays = [_to_ferrule(array) for array in inputs]
        if not is_allocated:
            self._admit(arrays, signature)
        if signature:
            by_name = self.session.run(arrays, signature)
            results = [by_name[name] for name in self.signatures[signature].outputs]
        else:
            results = self.session._run_in_order(arrays, None)
        return list(map(_from_ferrule, results, self._output_details(signature)))

    def inner_tensor(self, details: Details, inputs: Sequence[Array], state: dict[str, Array]) -> Array:
        """Computes a tensor of the main subgraph, as a run did that began in `state`."""
        if [tensor["name"] for tensor in self.file.tensors(0)].count(details["name"]) != 1:
            raise ValueError(f"ferrule cannot give tensor {details['index']}, which has no name of its own")
        session = self._reloaded(outputs=[details["name"]])
        arrays = [_to_ferrule(array) for array in inputs]
        session.prepare([array.shape for array in arrays])
        for name in session.state().keys() & state.keys():
            session.set_state(name, state[name])
        return _from_ferrule(session.run(arrays)[details["name"]], details)
