"""One way to call each engine. Every peer is set up as its guide advises for latency, in the model's own precision.

Each function here imports its engine and returns a loader, so that a measurement can leave the import out.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import command
from cases import Array

Run = Callable[[list[Array]], list[Array]]
# Takes a model's file and a number of threads.
Load = Callable[[Path, int], Run]

# ONNX Runtime and OpenVINO would otherwise report their use over the network, while they are being timed.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}


def ferrule(precision: Literal["exact", "fast"] = "exact") -> Load:
    import ferrule as package

    def load(path: Path, threads: int) -> Run:
        session = package.load(path, threads=threads, precision=precision)
        return lambda inputs: list(session.run(inputs).values())

    return load


def ferrule_cli() -> Load:
    return lambda path, threads: lambda inputs: command.run(path, inputs, "--threads", threads)


def onnxruntime(optimize: bool = True) -> Load:
    import onnxruntime as ort

    def load(path: Path, threads: int) -> Run:
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        if not optimize:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        names = [port.name for port in session.get_inputs()]
        return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))

    return load


def litert_interpreter() -> Any:
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter


def litert() -> Load:
    interpreter_type = litert_interpreter()

    def load(path: Path, threads: int) -> Run:
        interpreter = interpreter_type(model_path=str(path), num_threads=threads)
        interpreter.allocate_tensors()
        sources = [port["index"] for port in interpreter.get_input_details()]
        sinks = [port["index"] for port in interpreter.get_output_details()]
        unchecked_shapes = [tuple(port["shape"]) for port in interpreter.get_input_details()]

        def run(inputs: list[Array]) -> list[Array]:
            # Only the first call may resize: the comparison would show in a tiny model's time.
            if unchecked_shapes:
                if unchecked_shapes != [array.shape for array in inputs]:
                    for index, array in zip(sources, inputs, strict=True):
                        interpreter.resize_tensor_input(index, array.shape)
                    interpreter.allocate_tensors()
                unchecked_shapes.clear()
            # Even a keyword argument, strict=, would show.
            for index, array in zip(sources, inputs):  # noqa: B905
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in sinks]

        return run

    return load


def openvino(in_float32: bool = True) -> Load:
    import openvino as ov

    def load(path: Path, threads: int) -> Run:
        config = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
        if in_float32:
            config["INFERENCE_PRECISION_HINT"] = "f32"
        request = ov.Core().compile_model(str(path), "CPU", config).create_infer_request()
        return lambda inputs: list(request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple())

    return load


def ncnn() -> Load:
    """Its loader takes the .param file that ncnn_files.py makes."""
    import ncnn as package

    def load(path: Path, threads: int) -> Run:
        package.set_omp_dynamic(0)
        package.set_omp_num_threads(threads)
        # Packed layouts, Winograd and pooled memory are on by default, and so is half precision.
        net = package.Net()
        net.opt.num_threads = threads
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
        net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
        if net.load_param(str(path)) != 0 or net.load_model(str(path.with_suffix(".bin"))) != 0:
            raise RuntimeError("it does not load what pnnx made")
        # pnnx numbers the ports in the model's order.
        sources = [f"in{k}" for k in range(len(net.input_names()))]
        sinks = [f"out{k}" for k in range(len(net.output_names()))]

        def run(inputs: list[Array]) -> list[Array]:
            with net.create_extractor() as extractor:
                for name, array in zip(sources, inputs, strict=True):
                    # Layers may work in place, so ncnn must own its input.
                    extractor.input(name, package.Mat(array, batch_index=0).clone())
                return [extractor.extract(name)[1].numpy(batch_index=0) for name in sinks]

        return run

    return load


ENGINES: dict[str, Callable[[], Load]] = {
    "ferrule": ferrule,
    "ferrule-cli": ferrule_cli,
    "onnxruntime": onnxruntime,
    "litert": litert,
    "openvino": openvino,
    "ncnn": ncnn,
}
# These may round to 16 bits. OpenVINO does so by default wherever the processor has bfloat16.
FAST_ENGINES: dict[str, Callable[[], Load]] = {
    "ferrule-fast": lambda: ferrule("fast"),
    "openvino-default": lambda: openvino(in_float32=False),
}
