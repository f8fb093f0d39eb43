from ferrule.compat._onnxruntime import *
from ferrule.compat._onnxruntime.errors import *
