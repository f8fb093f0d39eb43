"""ferrule under the other engines' own names. Each program has a process of its own, since the names last."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ferrule

PROGRAM = """
import importlib.metadata, importlib.util, multiprocessing, sys
import onnxruntime, tflite_runtime.interpreter
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.interpreter import Interpreter
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.transformers.io_binding_helper import TypeHelper

def maker():
    return onnxruntime.InferenceSession.__module__.split(".")[0]

if __name__ == "__main__":
    for kind in (Interpreter, tflite_runtime.interpreter.Interpreter, CompiledModel, InvalidArgument, TypeHelper):
        assert kind.__module__.startswith("ferrule.")
    for name in ("onnxruntime", "ai_edge_litert", "tflite_runtime"):
        assert importlib.util.find_spec(name)
        assert importlib.metadata.version(name.replace("_", "-")) == sys.modules[name].__version__
        assert "ferrule" in importlib.metadata.metadata(name)["Summary"]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(maker(), pool.apply(maker), sys.argv[1:])
    sys.exit(3)
"""


def python(*arguments, folder=None):
    environment = {**os.environ, "PYTHONPATH": str(Path(ferrule.__file__).parent.parent)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("words", [["program.py"], ["-m", "program"]])
def test_a_program_and_its_children_get_ferrule(tmp_path, words):
    (tmp_path / "program.py").write_text(PROGRAM)
    result = python("-m", "ferrule.compat", *words, "-m", "--help", "--", "x", folder=tmp_path)
    assert (result.stdout, result.returncode) == ("ferrule ferrule ['-m', '--help', '--', 'x']\n", 3), result.stderr


def test_a_script_finds_the_modules_beside_it(tmp_path):
    (tmp_path / "beside.py").write_text("print('found')")
    (tmp_path / "program.py").write_text("import beside")
    assert python("-m", "ferrule.compat", tmp_path / "program.py").stdout == "found\n"


def test_it_is_too_late_once_the_real_one_is_imported():
    result = python("-c", "import ai_edge_litert, ferrule.compat; ferrule.compat.install()")
    assert "ai_edge_litert has been imported already" in result.stderr


def test_onnx_runtime_s_own_tools_run_on_ferrule(model, tmp_path):
    source = model("(float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, -4}> { y = MatMul(x, w) }")
    script = f"""if True:
        import ferrule.compat, numpy
        ferrule.compat.install()
        ferrule.compat.install()
        from onnxruntime import quantization
        class Reader(quantization.CalibrationDataReader):
            feeds = iter([{{"x": numpy.float32([[-1, 1], [1, 1], [-1, -1]])}}])
            def get_next(self): return next(self.feeds, None)
        quantization.quantize_static({str(source)!r}, "small.onnx", Reader())
        assert "onnxruntime_pybind11_state.cpython" not in open("/proc/self/maps").read()"""
    result = python("-c", script, folder=tmp_path)
    assert result.returncode == 0, result.stderr
    assert np.abs(ferrule.load(tmp_path / "small.onnx").run(np.float32([[1, 1]]))["y"] - [4, -2]).max() < 0.1
