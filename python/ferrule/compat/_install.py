import importlib
import sys
from pathlib import Path

from ferrule import Error

# Packages with the other engines' names and metadata, which only pass on the names of the stand-ins. Being real files
# on the path, they also serve importlib's searches and the children that multiprocessing starts.
PACKAGES = Path(__file__).with_name("packages")
NAMES = ("onnxruntime", "ai_edge_litert", "tflite_runtime")


def install() -> None:
    """From now on, importing onnxruntime, ai_edge_litert or tflite_runtime gives ferrule."""
    for name in NAMES:
        if name in sys.modules and PACKAGES not in Path(getattr(sys.modules[name], "__file__", None) or "").parents:
            raise Error(f"{name} has been imported already; call ferrule.compat.install() before whatever imports it")
    if str(PACKAGES) not in sys.path:
        sys.path.insert(0, str(PACKAGES))
    # Imported now, they stay whatever the program puts on the path later.
    for name in NAMES:
        importlib.import_module(name)
