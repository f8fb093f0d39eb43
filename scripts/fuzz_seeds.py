"""The inputs that fuzzing starts from. The models are those that the tests write."""

import contextlib
import hashlib
import io
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import soundfile
from PIL import ExifTags, Image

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


def npz_seeds() -> Iterator[bytes]:
    arrays: list[np.ndarray] = [np.ones((2, 3), np.float32), np.arange(4), np.array(["a", "é"]), np.array([b"ab"])]
    for save, array in itertools.product((np.savez, np.savez_compressed), arrays):
        save(named := io.BytesIO(), x=array, y=arrays[0])
        save(unnamed := io.BytesIO(), array)
        yield from (named.getvalue(), unnamed.getvalue())


def sound_seeds() -> Iterator[bytes]:
    tone = np.sin(np.arange(240) / 5) / 2
    for kind, channels in itertools.product(("WAV", "WAVEX", "W64", "RF64", "AIFF", "FLAC", "OGG", "MP3"), (1, 2)):
        for encoding in soundfile.available_subtypes(kind):
            file = io.BytesIO()
            # libsndfile lists more encodings than it writes.
            with contextlib.suppress(soundfile.LibsndfileError):
                soundfile.write(file, np.stack([tone] * channels, 1), 8000, encoding, format=kind)
                yield file.getvalue()


def picture_seeds() -> Iterator[bytes]:
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    tiffs = [{"compression": name, "exif": exif} for name in ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits")]
    forms: dict[str, tuple[list[str], list[dict[str, Any]]]] = {
        "PNG": (["1", "L", "LA", "P", "RGB", "RGBA", "I;16"], [{}, {"exif": exif}]),
        "JPEG": (["L", "RGB", "CMYK"], [{"exif": exif}, {"progressive": True}]),
        "WEBP": (["RGB", "RGBA"], [{"exif": exif}, {"lossless": True}, {"save_all": True, "append_images": [picture]}]),
        "TIFF": (["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16", "F"], tiffs),
        "GIF": (["P", "L"], [{}, {"transparency": 0}]),
        "BMP": (["1", "P", "RGB", "RGBA"], [{}]),
        "PPM": (["L", "RGB"], [{}]),
    }
    for kind, (modes, settings) in forms.items():
        for mode, setting in itertools.product(modes, settings):
            file = io.BytesIO()
            picture.convert("L" if mode == "I;16" else mode).convert(mode).save(file, kind, **setting)
            yield file.getvalue()


def labels_seeds() -> Iterator[bytes]:
    lines = ["cat\r\ndog\r\n", "0 cat\n2: dog", '"0.0","cat"\n"1","dog"', "cat;dog", "['cat', 'dog']", "{0: 'c\\'at'}"]
    jsons = ['["cat"]', '{"0": ["n01", "cat"]}', '{"cat": 0}', '{"id2label": {"1": "dog"}}']
    yield from (text.encode(encoding) for text in lines + jsons for encoding in ("utf-8", "utf-8-sig"))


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
    "npz": npz_seeds,
    "sound": sound_seeds,
    "picture": picture_seeds,
    "labels": labels_seeds,
    "text": text_seeds,
    "cache": cache_seeds,
}


def write_seeds(target: str, folder: Path, most_bytes: int) -> None:
    seeds = [seed for seed in SEEDS[target]() if len(seed) <= most_bytes]
    folder.mkdir(parents=True)
    for seed in seeds:
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
