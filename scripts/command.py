"""Calls the ferrule command: build/ferrule, or $FERRULE, which may start with an emulator."""

import os
import shlex
import subprocess
import tempfile
import uuid
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cases import Array

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("FERRULE_SHARED", ROOT.parent / "shared"))


class Refusal(Exception):
    """The command declined in good order: with status 1 or 2, and a message."""


class Crash(Exception):
    """The command ended in any other way."""


def keep_model(content: bytes) -> None:
    """Writes it to FERRULE_KEEP_MODELS, if that is set. Those are the seeds of fuzz.py."""
    if folder := os.environ.get("FERRULE_KEEP_MODELS"):
        (Path(folder) / uuid.uuid4().hex).write_bytes(content)


def keep_models(arguments: Iterable[object]) -> None:
    if "FERRULE_KEEP_MODELS" in os.environ:
        for path in map(Path, map(str, arguments)):
            if path.suffix in (".onnx", ".tflite", ".armnn") and path.is_file():
                keep_model(path.read_bytes())


def ferrule(*arguments: object) -> str:
    """What the command prints."""
    keep_models(arguments)
    command = [*(shlex.split(os.environ.get("FERRULE", "")) or [str(ROOT / "build/ferrule")]), *map(str, arguments)]
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600)
    except subprocess.TimeoutExpired as error:
        raise Crash(str(error)) from None
    message = result.stderr.strip()
    if result.returncode in (1, 2) and message and "Sanitizer" not in message and "runtime error:" not in message:
        raise Refusal(message)
    if result.returncode != 0:
        raise Crash(f"status {result.returncode}: {message}")
    return result.stdout


def save_inputs(folder: Path, inputs: list[Array]) -> list[str]:
    """Writes the inputs, and returns the arguments that name them."""
    arguments = []
    for k, array in enumerate(inputs):
        np.save(folder / f"input_{k}.npy", array)
        arguments += ["--input", str(folder / f"input_{k}.npy")]
    return arguments


def load_outputs(folder: Path) -> list[Array]:
    return [np.load(folder / f"output_{k}.npy") for k in range(len(list(folder.glob("output_*.npy"))))]


def run(model: Path, inputs: list[Array], *flags: object) -> list[Array]:
    with tempfile.TemporaryDirectory() as folder:
        ferrule("run", model, *save_inputs(Path(folder), inputs), "--output-dir", folder, *flags)
        return load_outputs(Path(folder))
