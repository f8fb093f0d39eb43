"""What the layers of both formats are drawn from."""

import abc
from typing import Any, TypeVar

import numpy as np

from cases import Array

Choice = TypeVar("Choice")

CHANNELS = [1, 2, 3, 4, 8, 17, 24, 32, 48, 64, 96, 160, 256]
SHAPES = [(1, 197, 384), (8, 64, 17, 17), (1, 3, 240, 320), (4000, 85), (30000, 4), (2, 50000), (1, 12, 128, 64)]


class Draft(abc.ABC):
    """A model of one layer that is being drawn, and its inputs. A third of them have free sizes."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.is_free = rng.random() < 1 / 3
        self.inputs: list[Array] = []
        self.operators: list[str] = []
        # Of the largest expected magnitude.
        self.tolerance = 1e-3

    def pick(self, *choices: Choice) -> Choice:
        return choices[self.rng.integers(len(choices))]

    def normal(self, *shape: int, dtype: str = "f4") -> Array:
        return self.rng.standard_normal(shape).astype(dtype)

    def image_sides(self, channels: int, axes: int, elements: int) -> list[int]:
        return [max(round((elements * self.pick(0.2, 1, 2) / channels) ** (1 / axes)), 12)] * axes

    def describe(self) -> str:
        inputs = " ".join(f"{array.dtype}{list(array.shape)}" for array in self.inputs)
        return f"{'+'.join(dict.fromkeys(self.operators))} on {inputs}{', free' * self.is_free}"

    @abc.abstractmethod
    def model(self, output: Any) -> bytes: ...
