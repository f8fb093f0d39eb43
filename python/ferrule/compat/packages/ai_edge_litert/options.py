from ferrule.compat._litert.compiled_model import CpuOptions, HardwareAccelerator, Options
