from ferrule.compat._onnxruntime.type_helper import TypeHelper
