from ferrule.compat._onnxruntime import *

Session = InferenceSession
