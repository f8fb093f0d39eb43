import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ferrule import _core
from ferrule._model import Model, Source

if TYPE_CHECKING:
    from ferrule._core import Inputs

_WEIGHT_BITS = {None: 0, "int4": 4, "int8": 8}


class OutputAgreement(NamedTuple):
    """How near one output is to the float model's, over the held-out samples.

    `error` is the norm of the difference over the norm of the float output, and for integers the share that differ.
    For an output of scores, `same_best` is how often the best class is the same.
    """

    name: str
    error: float
    same_best: float | None

    @property
    def snr_db(self) -> float:
        """The signal-to-noise ratio, in decibels."""
        return -20 * math.log10(self.error) if self.error > 0 else math.inf


class QuantizedLayer(NamedTuple):
    """`bits` is 4 or 8, or 0 for float. `reason` says why that is more than was asked for, if it is."""

    name: str
    bits: int
    reason: str


class QuantizeReport(NamedTuple):
    """`error` is the worst output's. If `is_drift`, it is a decoder's KL divergence, and the times are a token's."""

    outputs: list[OutputAgreement]
    layers: list[QuantizedLayer]
    calibration_samples: int
    held_out_samples: int
    float_bytes: int
    bytes: int
    float_seconds: float
    seconds: float
    error: float
    is_drift: bool


class QuantizeError(_core.Error):
    """The result is over the budget or slower, so no file was written. `report` describes it."""

    report: QuantizeReport


def _arrays(sample: Any, number: int, names: list[str]) -> list[Any]:
    if isinstance(sample, Mapping):
        if missing := [name for name in names if name not in sample]:
            raise _core.Error(f"sample {number}: input {missing[0]!r} is missing; it has {list(sample)}")
        return [sample[name] for name in names]
    is_listed = isinstance(sample, list | tuple) and not all(isinstance(item, int | float) for item in sample)
    arrays = list(sample) if is_listed else [sample]
    if len(arrays) != len(names):
        raise _core.Error(f"sample {number}: it needs an array for each of {names}, but has {len(arrays)}")
    return arrays


def quantize(
    model: Model | Source,
    samples: "Iterable[Inputs]",
    output: str | os.PathLike[str],
    *,
    weights: Literal["int4", "int8"] | None = None,
    max_error: float = 0.1,
    held_out: float = 0.2,
    allow_slower: bool = False,
    progress: Callable[[str, int, int], object] | None = None,
    threads: int = 0,
) -> QuantizeReport:
    """Writes a float model, quantised, as an ONNX file with the same inputs and outputs.

    Each sample is what Session.run takes, and for a language model the tokens of a text. They are read once. `weights`
    quantises only the weights of matrix products. Layers stay wider until the error on the `held_out` share of the
    samples is at most `max_error`. `progress` gets a stage's name, how much of it is done, and its length.
    """
    if weights not in _WEIGHT_BITS:
        raise _core.Error(f"weights cannot be {weights!r}; the choices are 'int4' and 'int8'")
    loaded = model if isinstance(model, Model) else Model(model, threads=threads)
    names = _core.sample_names(loaded._core)
    listed = (_arrays(sample, number, names) for number, sample in enumerate(samples, 1))
    options = {
        "weight_bits": _WEIGHT_BITS[weights],
        "max_error": max_error,
        "held_out": held_out,
        "allow_slower": allow_slower,
    }
    failure, outputs, layers, *figures = _core.quantize(
        loaded._core, lambda: next(listed, None), os.fsencode(output), options, progress, threads
    )
    report = QuantizeReport([OutputAgreement(*o) for o in outputs], [QuantizedLayer(*x) for x in layers], *figures)
    if failure:
        error = QuantizeError(failure)
        error.report = report
        raise error
    return report
