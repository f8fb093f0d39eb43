#!/usr/bin/env python3
"""Compares ferrule with ONNX Runtime on models from Hugging Face, at three input sizes each in one loaded session.

    export_hub_models.py FOLDER && check_hub_models.py FOLDER [--match PATTERN]

Downloads and exports, about 2 GB, are kept in the folder. Needs huggingface_hub, onnxruntime and ferrule's package.
"""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import snapshot_download

import ferrule
from cases import Array

Tensors = dict[str, Array]

MINILM = "Xenova/all-MiniLM-L6-v2"


@dataclass
class Subject:
    name: str
    path: Path
    # Makes the inputs for one of the sizes, given the expected outputs of the run before.
    inputs: Callable[[int, Tensors], Tensors]
    sizes: tuple[int, int, int]
    # The largest root mean square error allowed, as a share of the expected output's root mean square.
    tolerance: float = 1e-4
    # The float model that this one is a variant of. With less precision, a rounding that falls the other way in one
    # layer changes many in the next, so a variant may be as far from the peer as the peer is from the original.
    original: Path | None = None


def tokens(low: int, high: int, *shape: int) -> Array:
    return np.random.default_rng(0).integers(low, high, shape)


def normal(*shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def sentences(length: int, _: Tensors) -> Tensors:
    ids = tokens(1000, 30000, 2, length)
    attended = np.arange(length) < np.array([[length], [length // 2]])
    return {"input_ids": ids, "attention_mask": attended.astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def piper_phonemes(length: int, _: Tensors) -> Tensors:
    silent_noise = np.array([0, 1, 0], np.float32)
    return {"input": tokens(14, 40, 1, length), "input_lengths": np.array([length]), "scales": silent_noise}


def kokoro_phonemes(length: int, _: Tensors) -> Tensors:
    ids = np.pad(tokens(43, 69, 1, length), [(0, 0), (1, 1)])
    return {"input_ids": ids, "style": normal(1, 256) / 10, "speed": np.ones(1, np.float32)}


def continued_text(length: int, before: Tensors) -> Tensors:
    parts = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    past = {f"past.{part}": before.get(f"present.{part}", normal(1, 12, 0, 64)) for part in parts}
    positions = past["past.0.key"].shape[2] + np.arange(length)[None]
    return {"input_ids": tokens(0, 50257, 1, length), "position_ids": positions, **past}


def spectrograms(batch: int, _: Tensors) -> Tensors:
    return {"input_features": normal(batch, 80, 3000)}


def transcript(length: int, _: Tensors) -> Tensors:
    return {"input_ids": tokens(0, 50257, 1, length), "encoded": normal(1, 1500, 384)}


def image(height: int, _: Tensors) -> Tensors:
    return {"pixel_values": normal(1, 3, height, height * 4 // 3)}


def without_source_phase(kokoro: Path, folder: Path) -> Path:
    """A copy of Kokoro whose vocoder reads the magnitudes of its source's spectrum in place of the phases.

    Where speech is unvoiced the source is constant, and those phases are the angles of rounding errors.
    """
    path = folder / "kokoro_steady.onnx"
    if not path.exists():
        model = onnx.load(kokoro)
        (spectrum,) = (node for node in model.graph.node if node.name == "/decoder/decoder/generator/Concat_3")
        spectrum.input[1] = spectrum.input[0]
        onnx.save(model, path)
    return path


def download(repository: str, pattern: str, folder: Path) -> list[Path]:
    return sorted(Path(snapshot_download(repository, allow_patterns=pattern, cache_dir=folder / "cache")).glob(pattern))


def subjects(folder: Path) -> Iterator[Subject]:
    for path in download(MINILM, "onnx/*.onnx", folder):
        original = None if path.stem == "model" else path.with_stem("model")
        yield Subject(f"minilm_{path.stem}", path, sentences, (4, 37, 256), original=original)
    for path in download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/*.onnx", folder):
        yield Subject("piper", path, piper_phonemes, (5, 40, 21), 1e-3)
    for path in download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", folder):
        # As published, its output can only be checked to have the right length and to be finite.
        yield Subject("kokoro_is_finite", path, kokoro_phonemes, (4, 16, 9), sys.float_info.max)
        yield Subject("kokoro_steady", without_source_phase(path, folder), kokoro_phonemes, (4, 16, 9), 1e-2)
    yield Subject("distilgpt2", folder / "distilgpt2.onnx", continued_text, (12, 1, 5))
    yield Subject("whisper_encoder", folder / "whisper_encoder.onnx", spectrograms, (1, 3, 2))
    yield Subject("whisper_decoder", folder / "whisper_decoder.onnx", transcript, (1, 30, 4))
    yield Subject("detr", folder / "detr.onnx", image, (96, 480, 225))


def relative_error(got: Array, want: Array) -> float:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return np.inf
    return float(np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want.astype(np.float64)))


def worst_error(got: Tensors, wanted: Tensors) -> float:
    return float(np.max([relative_error(got[name], want) for name, want in wanted.items()]))


def load_peer(path: Path, options: onnxruntime.SessionOptions | None = None) -> Callable[[Tensors], Tensors]:
    session = onnxruntime.InferenceSession(path, options)
    names = [port.name for port in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def errors(subject: Subject) -> Iterator[tuple[float, float]]:
    """For each size, the error and the largest that is allowed."""
    peer = load_peer(subject.path)
    original = load_peer(subject.original) if subject.original else None
    session = ferrule.load(subject.path)
    wanted: Tensors = {}
    for size in subject.sizes:
        inputs = subject.inputs(size, wanted)
        wanted = peer(inputs)
        allowed = worst_error(wanted, original(inputs)) if original else subject.tolerance
        yield worst_error(session.run(inputs), wanted), allowed


def matches(subject: Subject) -> bool:
    try:
        found = list(errors(subject))
    except ferrule.Error as error:
        print(f"refused {subject.name}: {error}", flush=True)
        return False
    right = all(error <= allowed for error, allowed in found)
    figures = ", ".join(f"{error:.1e} (of {allowed:.1e} allowed)" for error, allowed in found)
    print(f"{'right' if right else 'wrong'} {subject.name}: {figures}", flush=True)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--match", default="", help="only the models whose name matches this pattern")
    options = parser.parse_args()
    chosen = [subject for subject in subjects(options.folder) if re.search(options.match, subject.name)]
    if missing := [str(subject.path) for subject in chosen if not subject.path.exists()]:
        parser.error(f"run export_hub_models.py first, to make {', '.join(missing)}")
    right = sum(map(matches, chosen))
    print(f"{right} of {len(chosen)} right")
    return int(not chosen or right < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
