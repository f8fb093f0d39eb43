"""The inputs that fuzzing starts from. The models are those that the tests write."""

import hashlib
import io
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx

from check import onnx_suite
from command import ROOT, SHARED


def models_written_by(*command: str | Path) -> Iterator[bytes]:
    """The tests' helpers leave a copy of each model in FERRULE_KEEP_MODELS."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command, cwd=ROOT, env={**os.environ, "FERRULE_KEEP_MODELS": folder}, capture_output=True)
        models = [path.read_bytes() for path in Path(folder).iterdir()]
    if not models:
        sys.exit(f"{' '.join(map(str, command))} wrote no models: run scripts/test.sh first")
    yield from models


def tested_models(format: str) -> Iterator[bytes]:
    """Those of a format's tests, and the shared cases if they are there."""
    yield from models_written_by(sys.executable, "-m", "pytest", f"tests/formats/{format}")
    yield from (path.read_bytes() for path in (SHARED / "cases").rglob(f"*.{format}"))


def onnx_seeds() -> Iterator[bytes]:
    yield from tested_models("onnx")
    with tempfile.TemporaryDirectory() as folder:
        for case in onnx_suite(Path(folder)):
            # A fuzzer seldom guesses sizes and axes that suit, so they become constants.
            model = onnx.load(case.model)
            for port, array in list(zip(model.graph.input, case.inputs, strict=True))[1:]:
                if array.size <= 16:
                    model.graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
                    model.graph.input.remove(port)
            yield model.SerializeToString()


def armnn_seeds() -> Iterator[bytes]:
    yield from tested_models("armnn")
    yield from models_written_by(ROOT / "build/armnn_tests")


def npy_seeds() -> Iterator[bytes]:
    types = ("?", "<f2", "<f4", ">f4", "<f8", "i1", "<i2", ">i2", "<i4", "<i8", "u1", "<u2", "<u4", ">u8")
    for code, shape, version in itertools.product(types, ((), (3,), (2, 0), (2, 1, 3)), (1, 2, 3)):
        file = io.BytesIO()
        array = np.ones(shape, code, order="F" if version == 1 else "C")
        np.lib.format.write_array(file, array, (version, 0))
        yield file.getvalue()


def text_seeds() -> Iterator[bytes]:
    """Each starts with its port's type, size and quantisation."""
    texts = ("1 0 1", "[1.5e0, -2, 3f]", "# a comment\r\n1;2\r\n3", "x, Float32 : 1 2 3")
    for code, quantization, text, encoding in itertools.product(range(15), range(3), texts, ("utf-8", "utf-16")):
        yield bytes([code, 3, quantization]) + text.encode(encoding)


def cache_seeds() -> Iterator[bytes]:
    """The target's mutator gives it its checksum."""
    yield b"0\nkey\0" + np.array([16, 4, 1], np.uint64).tobytes()


SEEDS: dict[str, Callable[[], Iterable[bytes]]] = {
    "onnx": onnx_seeds,
    "tflite": lambda: tested_models("tflite"),
    "armnn": armnn_seeds,
    "npy": npy_seeds,
    "text": text_seeds,
    "cache": cache_seeds,
}


def write_seeds(target: str, folder: Path, most_bytes: int) -> None:
    seeds = [seed for seed in SEEDS[target]() if len(seed) <= most_bytes]
    folder.mkdir(parents=True)
    for seed in seeds:
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
