from enum import IntEnum

from ferrule import Error, _core
from ferrule.compat._onnxruntime.environment import refused, tuning
from ferrule.compat._onnxruntime.values import OrtValue


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtExecutionProviderDevicePolicy(IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


class _Options:
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""

    def __init__(self) -> None:
        self.entries: dict[str, str] = {}

    def _add_entry(self, key: str, value: str) -> None:
        self.entries[key] = value

    def _entry(self, key: str) -> str:
        if key not in self.entries:
            raise Error(f"{type(self).__name__} has no configuration entry {key!r}")
        return self.entries[key]


class SessionOptions(_Options):
    intra_op_num_threads = 0
    enable_profiling = False
    profile_file_prefix = "onnxruntime_profile_"
    optimized_model_filepath = ""

    # These only tune ONNX Runtime's own machinery.
    inter_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    enable_mem_reuse = True
    use_deterministic_compute = False
    use_per_session_threads = True

    def __init__(self, **attributes: object) -> None:
        super().__init__()
        self.free_sizes: dict[str, int] = {}
        self.initializers: dict[str, OrtValue] = {}
        self.is_load_cancelled = False
        vars(self).update(attributes)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self.free_sizes[name] = size

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """The model must list the initializer among its inputs."""
        self.initializers[name] = value

    def set_load_cancellation_flag(self, value: bool) -> None:
        self.is_load_cancelled = value

    def has_providers(self) -> bool:
        return False

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._entry
    add_provider = add_provider_for_devices = tuning
    set_provider_selection_policy = set_provider_selection_policy_delegate = tuning
    set_ep_context_data_read_func = clear_ep_context_data_read_func = tuning
    add_free_dimension_override_by_denotation = refused("dimension denotations; override the size by its name")
    add_external_initializers = add_external_initializers_from_files_in_memory = refused("external data in memory")
    register_custom_ops_library = refused("ONNX Runtime's custom operator libraries; see ferrule.CustomOp")


class RunOptions(_Options):
    only_execute_path_to_fetches = False

    def __init__(self) -> None:
        super().__init__()
        self.stop = _core.StopFlag()

    @property
    def terminate(self) -> bool:
        """Any thread may set it, to end the runs that have these options."""
        return self.stop.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self.stop.is_set = bool(value)

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._entry
    add_active_adapter = refused("LoRA adapters")
