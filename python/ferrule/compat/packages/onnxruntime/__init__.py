"""ferrule, under the name of ONNX Runtime."""

import pkgutil

from ferrule.compat._onnxruntime import *
from onnxruntime import capi

# Where ONNX Runtime is installed, its tools, such as onnxruntime.quantization, come from there and run on ferrule.
__path__ = pkgutil.extend_path(__path__, __name__)
