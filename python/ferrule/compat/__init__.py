"""The common calls of ONNX Runtime and LiteRT, so that a script switches to ferrule by its import line.

import ferrule.compat as ort
from ferrule.compat import Interpreter
"""

from ferrule.compat._litert import Interpreter, SignatureRunner
from ferrule.compat._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Interpreter",
    "RunOptions",
    "SessionOptions",
    "SignatureRunner",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
