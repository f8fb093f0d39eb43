"""Runs ONNX and TFLite models.

session = ferrule.load("model.onnx")
outputs = session.run({"image": array})
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ferrule._core import Error
from ferrule._core import version as __version__
from ferrule._custom_op import CustomOp, TensorSpec
from ferrule._language import LanguageModel
from ferrule._model import Model, ModelInfo, Node, Port, Precision, Signature, Source
from ferrule._quantize import OutputAgreement, QuantizedLayer, QuantizeError, QuantizeReport, quantize
from ferrule._session import Session, Step
from ferrule._training import FineTuned, Trainer, finetune, gradient
from ferrule._types import Quantization
from ferrule._vision import Detection, Placement, convert_frame, detect, segment

__all__ = [
    "CustomOp",
    "Detection",
    "Error",
    "FineTuned",
    "LanguageModel",
    "Model",
    "ModelInfo",
    "Node",
    "OutputAgreement",
    "Placement",
    "Port",
    "Quantization",
    "QuantizeError",
    "QuantizeReport",
    "QuantizedLayer",
    "Session",
    "Signature",
    "Step",
    "TensorSpec",
    "Trainer",
    "__version__",
    "convert_frame",
    "delegate_path",
    "detect",
    "finetune",
    "gradient",
    "load",
    "quantize",
    "segment",
]


def delegate_path() -> str:
    """The library to give LiteRT's `load_delegate`, which then runs its models on ferrule."""
    (library,) = Path(__file__).parent.glob("libferrule_delegate.*")
    return str(library)


def load(
    source: Source,
    *,
    threads: int = 0,
    backends: Sequence[str] | None = None,
    states: Mapping[str, str] | None = None,
    custom_ops: Iterable[CustomOp] = (),
    precision: Precision = "exact",
    outputs: Sequence[str] = (),
    plugins: str | os.PathLike[str] | None = None,
    backend_options: Mapping[str, Mapping[str, object]] | None = None,
    map_files: bool | None = None,
    limits: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    free_inputs: bool = False,
) -> Session:
    """Loads a model, and gives a session on it. Model and Session explain the arguments."""
    model = Model(
        source,
        backends=backends,
        states=states,
        custom_ops=custom_ops,
        precision=precision,
        threads=threads,
        outputs=outputs,
        plugins=plugins,
        backend_options=backend_options,
        map_files=map_files,
        limits=limits,
        shapes=shapes,
        free_inputs=free_inputs,
    )
    return Session(model, threads=threads)
