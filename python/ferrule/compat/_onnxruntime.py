import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ferrule import Error, Port, load
from ferrule._model import Source
from ferrule._types import Array

CPU = "CPUExecutionProvider"
ONNX_NAMES = {"float32": "float", "float64": "double"}


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Takes any attribute. Only `intra_op_num_threads` has an effect; the others tune ONNX Runtime's own machinery."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    log_severity_level: int = 2
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""


class RunOptions:
    """Takes any attribute, and has no effect."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str | bytes
    description: str | bytes
    custom_metadata_map: dict[str, str | bytes]


def get_available_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """Has no effect, since ferrule never prints."""


def _node_arg(port: Port) -> NodeArg:
    return NodeArg(port.name, f"tensor({ONNX_NAMES.get(port.dtype.name, port.dtype.name)})", list(port.shape or ()))


class InferenceSession:
    """Stands in for onnxruntime.InferenceSession."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: object,
    ) -> None:
        self._options = sess_options or SessionOptions()
        for option in ("enable_profiling", "optimized_model_filepath"):
            if getattr(self._options, option):
                warnings.warn(f"ferrule ignores {option}, and writes no file", stacklevel=2)
        self.set_providers(providers)
        self._session = load(path_or_bytes, threads=self._options.intra_op_num_threads)
        self._output_names = [port.name for port in self._session.outputs]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Array]:
        outputs = self._session.run(input_feed)
        if unknown := [name for name in output_names or () if name not in outputs]:
            raise Error(f"there are no outputs {unknown}; the outputs are {list(outputs)}")
        return [outputs[name] for name in output_names or self._output_names]

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._session.inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._session.model.optional_inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._session.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        entries = self._session.model.metadata
        return ModelMetadata(entries.pop("producer", ""), entries.pop("description", ""), entries)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU]

    def set_providers(
        self,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        for provider in providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != CPU:
                warnings.warn(f"ferrule has no {name}, and runs on the CPU", stacklevel=2)
