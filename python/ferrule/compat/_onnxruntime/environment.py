"""The calls and the constants that belong to no session."""

import platform
from collections.abc import Callable
from typing import NoReturn

import ferrule
from ferrule.compat._onnxruntime.errors import refuse

# The release whose API this follows. Programs compare it to choose their calls.
__version__ = version = "1.32.0"
package_name = "onnxruntime"
cuda_version = ""
CPU = "CPUExecutionProvider"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"ferrule {ferrule.__version__}, standing in for ONNX Runtime {__version__}"


def print_debug_info() -> None:
    print(get_build_info(), platform.platform(), sep="\n")


def get_available_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def has_collective_ops() -> bool:
    return False


def get_ep_devices() -> list[object]:
    """The devices that a session could be given, of which there are none."""
    return []


def tuning(*arguments: object, **keywords: object) -> None:
    """Has no effect: it tunes logs, allocators or thread pools that ferrule does not have."""


def refused(feature: str) -> Callable[..., NoReturn]:
    def call(*arguments: object, **keywords: object) -> NoReturn:
        refuse(feature)

    return call


class Unsupported:
    """The base of the classes that exist, for imports and annotations, and cannot be made."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        refuse(type(self).__name__)


class AdapterFormat(Unsupported): ...


class LoraAdapter(Unsupported): ...


class ModelCompiler(Unsupported): ...


class ModelPackage(Unsupported): ...


class OrtEpDevice(Unsupported): ...


class OrtExternalInitializerInfo(Unsupported): ...


class OrtHardwareDevice(Unsupported): ...


class OrtSyncStream(Unsupported): ...


class SparseTensor(Unsupported): ...


get_all_providers = get_available_providers
create_and_register_allocator = create_and_register_allocator_v2 = tuning
disable_telemetry_events = enable_telemetry_events = preload_dlls = set_global_thread_pool_sizes = tuning
set_default_logger_callback = set_default_logger_severity = set_default_logger_verbosity = tuning
register_execution_provider_library = unregister_execution_provider_library = refused("execution provider libraries")
set_seed = refused("set_seed; a random operator follows its own attribute 'seed'")
