"""Stand-ins for the Python APIs of ONNX Runtime and LiteRT.

A script of one's own switches by its import line:

    import ferrule.compat as ort
    from ferrule.compat import Interpreter

For a package that imports those engines itself, call `install()` first, or run `python -m ferrule.compat SCRIPT`.
"""

from ferrule.compat._install import install
from ferrule.compat._litert.interpreter import (
    Delegate,
    Interpreter,
    InterpreterWithCustomOps,
    OpResolverType,
    SignatureRunner,
    load_delegate,
)
from ferrule.compat._onnxruntime import *  # noqa: F403
from ferrule.compat._onnxruntime import __all__ as _onnxruntime_names

__all__ = [
    "Delegate",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "SignatureRunner",
    "install",
    "load_delegate",
]
__all__ += _onnxruntime_names
