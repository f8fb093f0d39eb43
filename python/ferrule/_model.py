import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ferrule import _core
from ferrule._custom_op import Adapter, CustomOp
from ferrule._types import Quantization, read_type

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Precision: TypeAlias = Literal["exact", "fast"]


def settings_of(backend_options: Mapping[str, Mapping[str, object]] | None) -> list[tuple[str, str, str]]:
    return [
        (backend, name, str(value)) for backend, own in (backend_options or {}).items() for name, value in own.items()
    ]


def is_fast(precision: Precision) -> bool:
    if precision not in ("exact", "fast"):
        raise _core.Error(f"there is no precision {precision!r}; the choices are 'exact' and 'fast'")
    return precision == "fast"


class Port(NamedTuple):
    """An input or an output. A free size is its name, or None; the shape is None if not even the rank is known.

    Strings have the dtype `object`. So does an output that is a list, of arrays or of dicts.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None
    quantization: Quantization | None


class Node(NamedTuple):
    """A node of the model, before any is optimised away. `inputs` names the tensors that it reads, bar constants."""

    name: str
    operators: str
    inputs: tuple[str, ...]
    outputs: tuple[Port, ...]


class ModelInfo(NamedTuple):
    """What a file says about its model. `entries` are only the file's own."""

    producer: str
    description: str
    domain: str
    version: int
    graph_name: str
    graph_description: str
    entries: dict[str, str | bytes]


class Signature(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


def _read_port(name: str, type_record: Any, sizes: list[int | str | None] | None, _kind: str) -> Port:
    dtype, quantization = read_type(type_record)
    return Port(name, dtype, None if sizes is None else tuple(sizes), quantization)


class Model:
    """A loaded model, which any number of sessions share. A pickle of it holds the file's contents.

    `source` is a path, or a file's contents. `backends` are in order of preference. `states` maps outputs to the inputs
    that they feed in the next run; a session then keeps them, and they are no longer ports. With the
    `precision` "fast", a back end may multiply in a 16-bit float type. At most `threads` pack the weights; 0 is all.
    `outputs` names tensors, inner ones too, to give in place of the model's own outputs; `nodes` lists them.
    `plugins` is a folder with more back ends, and `backend_options` has their settings: {"opencl": {"device": 1}}.
    No run depends on the model's files. With `map_files=False`, nor does a pickle, training or a first call of a
    signature. With `map_files=True` they are mapped, and must not be written to while the model lives.
    `limits` raises or lowers the most that the model may ask for: {"tensor_bytes": 1 << 30}.
    `shapes` fixes the free sizes of inputs, and None leaves one free: {"image": (1, 3, None, 640)}.
    `free_inputs` ignores the shapes that the file declares for inputs, so that a fixed batch may take another size.
    """

    def __init__(
        self,
        source: Source,
        *,
        backends: Sequence[str] | None = None,
        states: Mapping[str, str] | None = None,
        custom_ops: Iterable[CustomOp] = (),
        precision: Precision = "exact",
        threads: int = 0,
        outputs: Sequence[str] = (),
        plugins: str | os.PathLike[str] | None = None,
        backend_options: Mapping[str, Mapping[str, object]] | None = None,
        map_files: bool | None = None,
        limits: Mapping[str, int] | None = None,
        shapes: Mapping[str, Sequence[int | None]] | None = None,
        free_inputs: bool = False,
    ) -> None:
        path, content = ("", bytes(source)) if isinstance(source, bytes | bytearray | memoryview) else (source, None)
        ties = list((states or {}).items())
        options: dict[str, Any] = {
            "backends": backends,
            "states": ties,
            "fast": is_fast(precision),
            "threads": threads,
            "map_files": map_files,
            "free_inputs": free_inputs,
        }
        options["outputs"] = [outputs] if isinstance(outputs, str) else list(outputs)
        options["plugins"] = [os.fspath(plugins)] if plugins else []
        options["settings"] = settings_of(backend_options)
        options["shapes"] = [
            (name, [-1 if size is None else operator.index(size) for size in sizes])
            for name, sizes in (shapes or {}).items()
        ]
        options["limits"] = list((limits or {}).items())
        for name, value in options["limits"]:
            if not 0 <= value < 1 << 64:
                raise _core.Error(f"the limit {name!r} cannot be {value}")
        self._load(os.fspath(path), content, tuple(custom_ops), options)

    def _load(
        self, path: str, content: bytes | None, custom_ops: tuple[CustomOp, ...], options: dict[str, Any]
    ) -> None:
        self._origin = path and str(Path(path).absolute())
        self._options = (custom_ops, options)
        self._adapters = [Adapter(op) for op in custom_ops]
        self._core = _core.load(os.fsencode(path), content, custom_ops=self._adapters, **options)

    def _signature(self, name: str) -> Signature:
        sides = self._core.inputs(name), self._core.outputs(name)
        return Signature(*(tuple(_read_port(*record) for record in side) for side in sides))

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._signature("").inputs

    @property
    def optional_inputs(self) -> tuple[Port, ...]:
        """Inputs for which the file has a value, which a run may override by name."""
        return tuple(_read_port(*record) for record in self._core.optional_inputs())

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._signature("").outputs

    @property
    def nodes(self) -> list[Node]:
        """Those of the main entry point, each after the nodes that it reads."""
        return [
            Node(name, operators, tuple(inputs), tuple(_read_port(*record) for record in outputs))
            for name, operators, inputs, outputs in self._core.nodes()
        ]

    @property
    def signatures(self) -> dict[str, Signature]:
        """The entry points besides the main one."""
        return {name: self._signature(name) for name in self._core.signatures()}

    @property
    def metadata(self) -> dict[str, str | bytes]:
        return self._core.metadata()

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(*self._core.info())

    def outputs_for(self, shapes: Sequence[Sequence[int]], signature: str = "") -> tuple[Port, ...]:
        """The outputs for inputs of these shapes. A size that depends on their elements stays free."""
        return tuple(_read_port(*record) for record in self._core.outputs_for(shapes, signature))

    @property
    def weight_bytes(self) -> int:
        """The memory that the packed weights take."""
        return self._core.weight_bytes()

    @property
    def weights(self) -> tuple[Port, ...]:
        """The constants that training changes by default, in running order."""
        return tuple(_read_port(*record) for record in self._core.weights())

    def save_onnx(self, path: str | os.PathLike[str]) -> None:
        """Writes a standard ONNX file, whole or not at all, and never over the file that the model came from."""
        _core.save_onnx(self._core, os.fsencode(path))

    def __getstate__(self) -> tuple[Any, ...]:
        if not (content := self._core.content()):
            raise _core.Error("a model that has no file cannot be pickled; save it, and load that")
        return self._origin, content, *self._options, self._core.fingerprint()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        origin, content, custom_ops, options, *fingerprint = state
        if not fingerprint:
            # A pickle of release 0.1, in which mapping was the default and not a choice.
            options = {**options, "map_files": None if options["map_files"] else False}
        self._load(origin, content, custom_ops, options)
        if fingerprint and fingerprint[0] != self._core.fingerprint():
            raise _core.Error(f"{origin}: the external data has changed since the model was loaded and pickled")

    def __repr__(self) -> str:
        def listed(ports: tuple[Port, ...]) -> str:
            return ", ".join(f"{p.name}: {p.dtype}{'' if p.shape is None else list(p.shape)}" for p in ports)

        return f"<ferrule.Model ({listed(self.inputs)}) -> ({listed(self.outputs)})>"


def derived_model(core: _core.Model, adapters: list[Adapter]) -> Model:
    """A model that is made from another, whose custom operators it keeps alive."""
    model = Model.__new__(Model)
    model._core, model._adapters = core, adapters
    return model
