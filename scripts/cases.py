"""What a test case is, and when outputs match it.

A case on disk is a model with NAME.npz beside it. The archive holds input_K and output_K in the model's order,
tolerance_K (the largest absolute error allowed) and sometimes rms_K (the largest root mean square error allowed).
One with a `confident_score` belongs to an SSD detector, whose near-tied boxes may come in any order.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Case:
    model: Path
    inputs: list[Array]
    outputs: list[Array]
    limits: dict[str, Array]


def find_models(paths: Iterable[Path]) -> list[Path]:
    files = (file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return [file for file in files if file.suffix in (".onnx", ".tflite")]


def read_case(model: Path) -> Case:
    with np.load(model.with_suffix(".npz")) as file:
        archive = dict(file)

    def numbered(stem: str) -> list[Array]:
        return [archive[f"{stem}_{k}"] for k in range(sum(key.startswith(stem) for key in archive))]

    return Case(model, numbered("input"), numbered("output"), archive)


def overlap(a: Array, b: Array) -> float:
    """The intersection over union of two boxes."""
    common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return float(common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common))


def missing_detection(wanted: list[Array], offered: list[Array], floor: float) -> str | None:
    def detections(outputs: list[Array]) -> list[tuple[Array, float, float]]:
        boxes, labels, scores, count = outputs
        return list(zip(boxes[0], labels[0], scores[0], strict=True))[: int(count.item())]

    if not all(np.isfinite(output).all() for output in offered):
        return "a detection is not finite"
    free = detections(offered)
    for box, label, score in detections(wanted):
        if score < floor:
            continue
        for k, (other_box, other_label, other_score) in enumerate(free):
            if label == other_label and abs(score - other_score) < 0.1 and overlap(box, other_box) > 0.75:
                del free[k]
                break
        else:
            return f"no partner for class {label:.0f} at score {score:.2f}"
    return None


def mismatch(case: Case, outputs: list[Array]) -> str | None:
    """How the outputs differ from the case's, or None if they match."""
    if len(outputs) != len(case.outputs):
        return f"{len(outputs)} outputs, expected {len(case.outputs)}"
    pairs = list(enumerate(zip(outputs, case.outputs, strict=True)))
    for k, (got, want) in pairs:
        if got.dtype.kind == want.dtype.kind == "U":
            if not np.array_equal(got, want):
                return f"output {k} is {got.tolist()}, expected {want.tolist()}"
        elif (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"output {k} is {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    if "confident_score" in case.limits:
        floor = float(case.limits["confident_score"])
        return missing_detection(case.outputs, outputs, floor) or missing_detection(outputs, case.outputs, floor + 0.1)
    for k, (got, want) in pairs:
        same = (got == want) | ((got != got) & (want != want))
        if same.all():
            continue
        with np.errstate(invalid="ignore"):
            error = np.where(same, 0.0, np.abs(got.astype(np.float64) - want.astype(np.float64)))
        allowed = case.limits[f"tolerance_{k}"]
        if not (same | ((error <= allowed) & (allowed > 0))).all():
            return f"output {k} is off by up to {error.max():.3g}, allowed {np.max(allowed):.3g}"
        rms = float(np.sqrt(np.mean(error**2)))
        if rms > case.limits.get(f"rms_{k}", np.inf):
            return f"output {k} has RMS error {rms:.3g}, allowed {case.limits[f'rms_{k}']:.3g}"
    return None
