import pkgutil
import sys

__path__ = pkgutil.extend_path(__path__, __name__)
# ONNX Runtime's own modules in this package import one another by their bare names.
sys.path += __path__[1:]
