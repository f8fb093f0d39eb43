from ferrule.compat._litert.compiled_model import (
    CompiledModel,
    CpuOptions,
    Environment,
    HardwareAccelerator,
    Options,
    TensorBuffer,
)
