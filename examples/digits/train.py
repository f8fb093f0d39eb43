#!/usr/bin/env python3
"""Trains a small CNN on digits that it draws itself, and writes digits.onnx, labels.txt and seven.png beside itself.

It needs: pip install torch onnx onnxscript pillow
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import nn

FOLDER = Path(__file__).parent
SIZE = 28
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]

# Ways to write each digit. A point is two numerals, x and y, on a grid of 10 by 10; a comma lifts the pen.
STROKES = [
    ["50 21 15 28 59 88 85 71 40", "60 31 25 39 69 75 71 50"],
    ["50 59", "32 50 50 59", "32 50 50 59, 29 89"],
    ["22 40 70 83 46 19 19 99", "21 60 74 48 19 17 47 99"],
    ["21 50 81 73 44 44 85 88 59 18", "20 80 80 44 44 85 78 49 18"],
    ["20 15 15 95, 70 79", "60 16 16 96, 60 69", "30 14 35 74, 80 69"],
    ["80 30 30 24 24 64 86 78 49 18", "90 31 23 65 78 49 18"],
    ["70 31 16 39 79 86 54 26", "50 24 28 59 88 75 46 49"],
    ["10 80 80 49", "13 10 10 80 80 64 59", "10 80 80 49, 35 85"],
    ["50 21 33 76 78 49 28 36 73 71 50"],
    ["81 50 21 24 54 81 81 69", "81 40 12 35 74 81 81 86 69 29"],
]


def smoothed(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Cuts the corners of a line. A point that is given twice stays sharp."""
    for _ in range(2):
        cuts = np.stack([0.75 * points[:-1] + 0.25 * points[1:], 0.25 * points[:-1] + 0.75 * points[1:]], axis=1)
        points = np.concatenate([points[:1], cuts.reshape(-1, 2), points[-1:]])
    return points


def draw(digit: int, random: np.random.Generator, size: int = SIZE) -> Image.Image:
    """The digit with a random slant, size, pen and tremor: light on dark, or dark on light."""
    canvas = 4 * size
    paper, ink = random.permutation([random.integers(0, 40), random.integers(200, 256)]).tolist()
    image = Image.new("L", (canvas, canvas), paper)
    warp = np.diag(random.uniform([0.045, 0.065], [0.08, 0.09])) + random.normal(0, [[0.002, 0.008], [0.016, 0.002]])
    centre = random.normal(0.5, 0.04, 2)
    pen = round(canvas * random.uniform(0.04, 0.13))
    for stroke in random.choice(STROKES[digit]).split(","):
        points = np.array([[int(x), int(y)] for x, y in stroke.split()]) - 4.5
        line = smoothed(points + random.normal(0, 0.45, points.shape)) @ warp + centre
        ImageDraw.Draw(image).line((line * canvas).ravel().tolist(), ink, pen, joint="curve")
    return image.reduce(4)


def data_set(count: int, random: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    digits = random.integers(0, 10, count)
    pixels = np.array([draw(digit, random) for digit in digits], np.float32)
    return torch.from_numpy(pixels[:, None]), torch.from_numpy(digits)


def network() -> nn.Module:
    """Takes pixels of 0 to 255: its first layer normalises them."""
    layers = [nn.BatchNorm2d(1)]
    for inputs, outputs in [(1, 8), (8, 24), (24, 48)]:
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * 3 * 3, 10))


def train(model: nn.Module, pixels: torch.Tensor, digits: torch.Tensor) -> None:
    batches = [batch for _ in range(3) for batch in torch.randperm(len(digits)).split(64)]
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=len(batches))
    for batch in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(pixels[batch]), digits[batch]).backward()
        optimizer.step()
        schedule.step()


def export(model: nn.Module, path: Path) -> None:
    exported = torch.onnx.export(
        nn.Sequential(model, nn.Softmax(1)).eval(),
        (torch.zeros(2, 1, SIZE, SIZE),),
        input_names=["pixels"],
        output_names=["probabilities"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    ).model_proto
    # The exporter notes the Python stack, with its paths, on every node.
    for part in [exported.graph, *exported.graph.node]:
        del part.metadata_props[:]
    onnx.save(exported, path)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    model = network()
    train(model, *data_set(20_000, random))
    pixels, digits = data_set(1000, random)
    print(f"{(model.eval()(pixels).argmax(1) == digits).sum()} of {len(digits)} new drawings are classified right")

    export(model, FOLDER / "digits.onnx")
    (FOLDER / "labels.txt").write_text("".join(f"{name}\n" for name in NAMES))
    draw(7, random, size=112).save(FOLDER / "seven.png")


if __name__ == "__main__":
    main()
