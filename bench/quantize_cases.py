"""The trained models of quantize.py, and their samples."""

import functools
import random
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from cases import Array
from command import SHARED

Sample = list[Array]
TEXT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


class Case(NamedTuple):
    # Gives the float model, which it may make in the folder.
    model: Callable[[Path], Path]
    # Takes a picture, or for a model of text a paragraph.
    sample: Callable[[Any], Sample]
    is_transformer: bool = False
    reads_text: bool = False
    # NNCF advises its mixed preset for activations other than ReLU.
    has_only_relu: bool = True


def exported(name: str, load: Callable[[], Any], output: str | None = None) -> Callable[[Path], Path]:
    def model(folder: Path) -> Path:
        path = folder / f"{name}.onnx"
        if not path.exists():
            export(load().eval(), output, path)
        return path

    return model


def export(network: Any, output: str | None, path: Path) -> None:
    import torch

    wrapper = torch.nn.Module()
    wrapper.network = network
    wrapper.forward = lambda *inputs: getattr(network(*inputs), output) if output else network(*inputs)
    if getattr(network, "main_input_name", "") == "input_ids":
        examples = (torch.ones(1, 16, dtype=torch.int64), torch.ones(1, 16, dtype=torch.int64))
        shapes = (({1: torch.export.Dim.DYNAMIC},) * 2,)
        options = {"input_names": ["input_ids", "attention_mask"], "dynamic_shapes": shapes}
        program = torch.onnx.export(wrapper.eval(), examples, verbose=False, **options)
    else:
        program = torch.onnx.export(
            wrapper.eval(), (torch.zeros(1, 3, 224, 224),), input_names=["image"], verbose=False
        )
    program.save(path)


def from_timm(name: str) -> Callable[[Path], Path]:
    def load() -> Any:
        import timm

        return timm.create_model(f"{name}.a1_in1k", pretrained=True)

    return exported(name, load)


def from_transformers(name: str, kind: str, repository: str, output: str) -> Callable[[Path], Path]:
    def load() -> Any:
        import transformers

        return getattr(transformers, kind).from_pretrained(repository)

    return exported(name, load, output)


def published(file: str) -> Callable[[Path], Path]:
    return lambda folder: SHARED / "models" / file


def pixels(width: int, height: int, mean: Any, deviation: Any, planar: bool = True) -> Callable[[Any], Sample]:
    def sample(picture: Any) -> Sample:
        array = ((np.asarray(picture.resize((width, height))) - np.array(mean)) / deviation).astype(np.float32)
        return [np.ascontiguousarray(array.transpose(2, 0, 1) if planar else array)[None]]

    return sample


def letterboxed(picture: Any) -> Sample:
    side = 416
    canvas = Image.new("RGB", (side, side), (114, 114, 114))
    canvas.paste(picture.resize([max(size * side // max(picture.size), 1) for size in picture.size]))
    return [np.ascontiguousarray(np.asarray(canvas, np.float32)[None, :, :, ::-1].transpose(0, 3, 1, 2))]


@functools.cache
def tokenizer() -> Any:
    import tokenizers

    return tokenizers.Tokenizer.from_pretrained("distilbert/distilbert-base-uncased")


def tokens(paragraph: str) -> Sample:
    ids = np.array([tokenizer().encode(paragraph).ids[:128]], np.int64)
    return [ids, np.ones_like(ids)]


imagenet = pixels(224, 224, [123.675, 116.28, 103.53], [58.395, 57.12, 57.375])
CASES = {
    "resnet18": Case(from_timm("resnet18"), imagenet),
    "resnet50": Case(from_timm("resnet50"), imagenet),
    "mobilenet_v1": Case(published("mobilenet_v1_025_224_f32.tflite"), pixels(224, 224, 127.5, 127.5, planar=False)),
    "yolox_nano": Case(published("yolox_nano_f32.onnx"), letterboxed, has_only_relu=False),
    "ultraface": Case(published("ultraface_rfb320_f32.onnx"), pixels(320, 240, 127, 128)),
    "dinov2_small": Case(
        from_transformers("dinov2_small", "AutoModel", "facebook/dinov2-small", "last_hidden_state"),
        imagenet,
        is_transformer=True,
    ),
    "distilbert": Case(
        from_transformers("distilbert", "AutoModelForSequenceClassification", TEXT_MODEL, "logits"),
        tokens,
        is_transformer=True,
        reads_text=True,
    ),
}


def crops(files: list[Path], count: int, chance: random.Random) -> list[Any]:
    """Random parts of the photos, at least half of each side."""
    photos = [Image.open(file).convert("RGB") for file in files]
    for photo in photos:
        photo.thumbnail((1024, 1024))
    parts = []
    for k in range(count):
        photo = photos[k % len(photos)]
        width, height = (int(size * chance.uniform(0.5, 1)) for size in photo.size)
        left, top = chance.randint(0, photo.width - width), chance.randint(0, photo.height - height)
        parts.append(photo.crop((left, top, left + width, top + height)))
    return parts


def split_photos(folder: Path, calibration: int, test: int) -> tuple[list[Any], list[Any]]:
    """A third of the files are for the test alone."""
    chance = random.Random(0)
    files = sorted(folder.iterdir())
    chance.shuffle(files)
    third = len(files) // 3
    return crops(files[third:], calibration, chance), crops(files[:third], test, chance)


def split_text(file: Path, calibration: int, test: int) -> tuple[list[str], list[str]]:
    """Paragraphs end at an empty line, or at the line of a fortune file that has only a percent sign."""
    paragraphs = [" ".join(text.split()) for text in re.split(r"\n%?\n", file.read_text()) if len(text.split()) >= 12]
    random.Random(0).shuffle(paragraphs)
    return paragraphs[test : test + calibration], paragraphs[:test]
