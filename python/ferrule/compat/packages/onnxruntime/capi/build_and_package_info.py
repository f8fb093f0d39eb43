from ferrule.compat._onnxruntime import __version__, package_name
