"""Gives a model that has no case one: seeded inputs, and the outputs of its format's own runtime."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from cases import Array, Case, read_case
from engines import litert, litert_interpreter, onnxruntime


def is_quantized(model: Path) -> bool:
    return bool(re.search("int8|qdq", model.stem))


def input_types(model: Path) -> list[tuple[list[int], np.dtype[Any]]]:
    if model.suffix == ".tflite":
        ports = litert_interpreter()(model_path=str(model)).get_input_details()
        return [(list(port["shape"]), np.dtype(port["dtype"])) for port in ports]
    import onnx

    graph = onnx.load(model).graph
    weights = {weight.name for weight in graph.initializer}
    tensors = [port.type.tensor_type for port in graph.input if port.name not in weights]
    return [
        ([axis.dim_value or 1 for axis in tensor.shape.dim], onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        for tensor in tensors
    ]


def sample(rng: np.random.Generator, position: int, shape: list[int], dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "i" and dtype.itemsize > 1:
        # Tokens come first, then a mask that hides the last few.
        mask = np.ones(shape) * (np.arange(shape[-1]) < 0.9 * shape[-1])
        return np.asarray(rng.integers(0, 1000, shape) if position == 0 else mask, dtype)
    # Pooling averages white noise away, so each channel also gets a level of its own.
    values = rng.standard_normal(shape) + rng.standard_normal([size if size <= 4 else 1 for size in shape])
    if dtype.kind != "f":
        values = (values * 25).clip(-128, 127) + (128 if dtype.kind == "u" else 0)
    return values.astype(dtype)


def write_case(model: Path) -> None:
    rng = np.random.default_rng(0)
    inputs = [sample(rng, k, shape, dtype) for k, (shape, dtype) in enumerate(input_types(model))]
    # ONNX Runtime's fused int8 kernels saturate on CPUs without VNNI, so its plain ones give the answer.
    run = onnxruntime(optimize=False)(model, 1) if model.suffix == ".onnx" else litert()(model, 1)
    archive: dict[str, Any] = {f"input_{k}": array for k, array in enumerate(inputs)}
    for k, array in enumerate(run(inputs)):
        # Random weights amplify one rounding step (correct engines differ by up to 0.35), so for quantised
        # models this catches only gross faults. The trained models and the small cases catch the rest.
        rms = float(array.std(dtype=np.float64)) * (0.5 if is_quantized(model) else 1e-3)
        archive |= {f"output_{k}": array, f"rms_{k}": rms, f"tolerance_{k}": 6 * rms}
    np.savez(model.with_suffix(".npz"), **archive)


def case_for(model: Path) -> Case:
    if not model.with_suffix(".npz").exists():
        write_case(model)
    return read_case(model)
