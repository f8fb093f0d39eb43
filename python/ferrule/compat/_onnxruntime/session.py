import os
import tempfile
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ferrule import Error, Session, load
from ferrule._model import Source
from ferrule.compat._onnxruntime import errors
from ferrule.compat._onnxruntime.element_types import in_onnx_words
from ferrule.compat._onnxruntime.environment import CPU, refused, tuning
from ferrule.compat._onnxruntime.io_binding import IOBinding
from ferrule.compat._onnxruntime.options import RunOptions, SessionOptions
from ferrule.compat._onnxruntime.profiler import Profiler
from ferrule.compat._onnxruntime.values import OrtMemoryInfo, OrtValue

if TYPE_CHECKING:
    from ferrule._core import PortRecord

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]] | None
Feed: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    description: str
    domain: str
    version: int
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str | bytes]


def _node_args(records: "Sequence[PortRecord]") -> list[NodeArg]:
    return [
        NodeArg(name, in_onnx_words(kind), list(sizes or ()) if kind.startswith("tensor") else [])
        for name, _, sizes, kind in records
    ]


def _load(source: Source, options: SessionOptions) -> Session:
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
        raise TypeError(f"a model is a path or bytes, not {type(source).__name__}")
    if options.is_load_cancelled:
        raise errors.ModelLoadCanceled("the load was cancelled")
    threads = max(options.intra_op_num_threads, 0)
    try:
        session = load(source, threads=threads)
        shapes = {
            port.name: [options.free_sizes.get(size) if isinstance(size, str) else size for size in port.shape]
            for port in session.inputs
            if port.shape and not options.free_sizes.keys().isdisjoint(port.shape)
        }
        return load(source, threads=threads, shapes=shapes) if shapes else session
    except Error as error:
        if isinstance(source, str | os.PathLike) and not Path(source).exists():
            raise errors.NoSuchFile(error) from None
        raise (errors.InvalidProtobuf if "truncated or damaged" in str(error) else errors.ModelRefused)(error) from None


def _save_copy(source: Source, target: Path, options: SessionOptions) -> None:
    """ferrule optimises a model in each load, so the file to keep for the next is the model as it is."""
    if options.entries.get("session.save_model_format", target.suffix[1:]).upper() == "ORT":
        errors.refuse("the ORT format")
    content = Path(source).read_bytes() if isinstance(source, str | os.PathLike) else bytes(source)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        whole = Path(folder, target.name)
        whole.write_bytes(content)
        whole.replace(target)


class InferenceSession:
    """Stands in for onnxruntime.InferenceSession. Well-known packages read the private attributes too."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: object,
    ) -> None:
        self._sess_options = options = sess_options or SessionOptions()
        self._session = _load(path_or_bytes, options)
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        self._model_bytes = None if self._model_path else path_or_bytes
        self._providers = [CPU]
        self._provider_options: dict[str, dict[str, str]] = {CPU: {}}
        InferenceSession.set_providers(self, providers)

        core = self._session.model._core
        self._inputs_meta, self._outputs_meta = _node_args(core.inputs("")), _node_args(core.outputs(""))
        self._overridable_initializers = _node_args(core.optional_inputs())
        self._positions = {port.name: k for k, port in enumerate(self._outputs_meta)}
        self._initializers = dict(options.initializers)
        if fixed := self._initializers.keys() - {port.name for port in self._overridable_initializers}:
            errors.refuse(f"add_initializer for {sorted(fixed)}, which the model does not list among its inputs")

        self._profiler = Profiler(options.profile_file_prefix) if options.enable_profiling else None
        if options.optimized_model_filepath:
            _save_copy(path_or_bytes, Path(options.optimized_model_filepath), options)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: RunOptions | None = None
    ) -> list[Any]:
        if output_names and (unknown := [name for name in output_names if name not in self._positions]):
            raise errors.InvalidArgument(f"there are no outputs {unknown}; the outputs are {list(self._positions)}")
        if self._initializers:
            input_feed = {**self._initializers, **input_feed}
        try:
            outputs = self._session._run_in_order(input_feed, run_options.stop if run_options else None)
        except Error as error:
            raise self._failure(error, input_feed, run_options) from None
        if self._profiler:
            self._profiler.add_run(self._session.profile(input_feed))
        return [outputs[self._positions[name]] for name in output_names] if output_names else outputs

    def _failure(self, error: Error, feed: Feed, run_options: RunOptions | None) -> Error:
        if run_options and run_options.terminate:
            return errors.Fail("the run was ended by the terminate flag")
        if any(port.name not in feed for port in self._inputs_meta):
            return errors.MissingInputs(error)
        return errors.RunFailed(error) if "node '" in str(error) else errors.InvalidArgument(error)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], None],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback` with the outputs, `user_data` and an error's text, or else ""."""

        def work(feed: Feed) -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except (Error, TypeError, ValueError) as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work, args=[dict(input_feed)]).start()

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: Feed, run_options: RunOptions | None = None
    ) -> list[OrtValue]:
        feed = {name: value.value for name, value in input_dict_ort_values.items()}
        return [OrtValue(output) for output in self.run(output_names, feed, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding.buffers:
            raise errors.InvalidArgument("no output is bound")
        iobinding.deliver(self.run(list(iobinding.buffers), iobinding.inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._overridable_initializers)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs_meta)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._inputs_meta]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._outputs_meta]

    def get_input_epdevices(self) -> list[None]:
        return [None for _ in self._inputs_meta]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(*self._session.model.info)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Providers = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        for provider in providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != CPU:
                warnings.warn(f"ferrule has no {name}, and runs on the CPU", stacklevel=2)

    def get_profiling_start_time_ns(self) -> int:
        return self._profiler.start_ns if self._profiler else 0

    def end_profiling(self) -> str:
        """Writes the trace, and gives its path."""
        profiler, self._profiler = self._profiler, None
        return profiler.write() if profiler else ""

    def get_tuning_results(self) -> list[object]:
        return []

    create_ortvalue_from_shape_and_type = OrtValue.ortvalue_from_shape_and_type
    disable_fallback = enable_fallback = release_captured_graph = set_ep_dynamic_options = set_tuning_results = tuning
    get_provider_graph_assignment_info = refused("get_provider_graph_assignment_info; see ferrule.Session.profile")
    run_with_ortvaluevector = refused("OrtValueVector; use run_with_ort_values")
