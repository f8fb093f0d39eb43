from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict, Unpack, get_args

import numpy as np
import numpy.typing as npt

from ferrule import _core
from ferrule._core import Error
from ferrule._model import Port
from ferrule._session import Session
from ferrule._types import Array

# In the order of the enums in ferrule/frame.h.
PixelFormat = Literal["rgb", "bgr", "nv12"]
YuvMatrix = Literal["bt601", "bt709", "bt601_full"]
Fit = Literal["stretch", "letterbox", "letterbox_top_left"]


class Placement(NamedTuple):
    """The part of the input that the frame fills, in the input's pixels."""

    left: int
    top: int
    width: int
    height: int


class Detection(NamedTuple):
    """`box` is left, top, right and bottom, in the picture's pixels."""

    box: tuple[float, float, float, float]
    class_index: int
    score: float


class FrameOptions(TypedDict, total=False):
    """As `convert_frame` explains them."""

    format: PixelFormat
    matrix: YuvMatrix
    fit: Fit
    bgr: bool
    mean: float | Sequence[float]
    deviation: float | Sequence[float]
    padding: int


def _position(choice: str, choices: object) -> int:
    if choice not in get_args(choices):
        raise Error(f"{choice!r} is none of {get_args(choices)}")
    return get_args(choices).index(choice)


def _planes(frame: Array, planar: bool) -> tuple[Array, Array]:
    """The pixels with dense rows, and the chroma; the pixels again if there is none."""
    if planar:
        fits = frame.ndim == 2 and frame.shape[0] % 3 == 0 and frame.shape[1] % 2 == 0
    else:
        fits = frame.ndim == 3 and frame.shape[2] == 3
    if frame.dtype != np.uint8 or not fits:
        wanted = "[height * 3 / 2, width], with an even height and width" if planar else "[height, width, 3]"
        raise Error(f"the frame must be uint8{wanted}, not {frame.dtype}{list(frame.shape)}")
    if not frame[:1].flags.c_contiguous or abs(frame.strides[0]) < frame[:1].size:
        frame = np.ascontiguousarray(frame)
    height = len(frame) * 2 // 3
    return (frame[:height], frame[height:]) if planar else (frame, frame)


def _convert(
    frame: npt.ArrayLike,
    port: Port,
    format: PixelFormat = "rgb",
    matrix: YuvMatrix = "bt601",
    fit: Fit = "stretch",
    bgr: bool = False,
    mean: float | Sequence[float] = 0,
    deviation: float | Sequence[float] = 1,
    padding: int = 0,
) -> tuple[Array, Placement, _core.Framing]:
    sizes = [1 if axis == 0 and not isinstance(size, int) else size for axis, size in enumerate(port.shape or ())]
    shape = [size for size in sizes if isinstance(size, int)]
    if not shape or shape != sizes:
        raise Error(f"input '{port.name}' has the shape {port.shape}, which does not say how large a picture it takes")
    result = np.empty(shape, port.dtype)
    *place, framing = _core.convert_frame(
        _position(format, PixelFormat),
        _position(matrix, YuvMatrix),
        *_planes(np.asarray(frame), format == "nv12"),
        result,
        (port.dtype.name, port.quantization),
        _position(fit, Fit),
        bgr,
        np.broadcast_to(mean, 3).tolist(),
        np.broadcast_to(deviation, 3).tolist(),
        padding,
    )
    return result, Placement(*place), framing


def convert_frame(frame: npt.ArrayLike, port: Port, **options: Unpack[FrameOptions]) -> tuple[Array, Placement]:
    """Resizes a picture for an input, and gives it as `(pixel - mean) / deviation`, quantised if the input is.

    The picture's `format` is "rgb" by default, and the `matrix` of NV12 is "bt601". `fit` is "stretch" by default.
    `bgr` is the order of the model's channels, and `padding` is the grey around a letterbox. A free batch size is 1;
    `port._replace(shape=...)` fixes any other free size.
    """
    return _convert(frame, port, **options)[:2]


def _real(output: Array, port: Port) -> Array:
    if (steps := port.quantization) is None:
        return output
    along_axis = [-1 if axis == steps.axis else 1 for axis in range(output.ndim)]
    scales, zero_points = (np.array(numbers, np.float32).reshape(along_axis) for numbers in steps[:2])
    return np.asarray((output - zero_points) * scales)


def _look(session: Session, frame: npt.ArrayLike, options: FrameOptions) -> tuple[list[Array], _core.Framing]:
    port, pixels = session.inputs[0], np.asarray(frame)
    if port.shape and len(port.shape) >= 3:
        shape = list(port.shape)
        first = len(shape) - (3 if shape[-1] == 3 else 2)
        for axis, size in enumerate(_planes(pixels, options.get("format") == "nv12")[0].shape[:2], first):
            shape[axis] = shape[axis] if isinstance(shape[axis], int) else size
        port = port._replace(shape=tuple(shape))
    image, _, framing = _convert(pixels, port, **options)
    outputs = session.run(image)
    return [_real(outputs[output.name], output) for output in session.outputs], framing


def detect(
    session: Session,
    frame: npt.ArrayLike,
    *,
    threshold: float = 0.5,
    overlap: float = 0.45,
    **options: Unpack[FrameOptions],
) -> list[Detection]:
    """Runs a detector on a picture, and gives the objects whose scores exceed `threshold`, best first.

    Of two boxes of a class whose intersection over union exceeds `overlap`, only the better is kept. The other options
    are those of `convert_frame`, and a free height or width is the picture's own.
    """
    return [Detection(*found) for found in _core.find_objects(*_look(session, frame, options), threshold, overlap)]


def segment(
    session: Session, frame: npt.ArrayLike, *, threshold: float = 0.5, **options: Unpack[FrameOptions]
) -> Array:
    """Runs a segmentation model on a picture, and gives each pixel's class, as uint8 [height, width]."""
    return _core.find_mask(*_look(session, frame, options), threshold)
