from ferrule.compat._litert.compiled_model import Environment
