import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import ferrule
from ferrule import Port, Quantization, convert_frame

RANDOM = np.random.default_rng(0)
PICTURE = RANDOM.integers(0, 256, (30, 50, 3), np.uint8)


def port(*shape, dtype="f4", quantization=None):
    return Port("image", np.dtype(dtype), shape, quantization)


def resized(image, height, width):
    """Bilinear, with pixels' centres at the halves."""
    for axis, size in enumerate((height, width)):
        known = np.arange(image.shape[axis])
        wanted = (np.arange(size) + 0.5) * len(known) / size - 0.5
        image = np.apply_along_axis(lambda line, at=wanted, xs=known: np.interp(at, xs, line), axis, image)
    return image


@pytest.mark.parametrize(("height", "width"), [(30, 50), (1, 1), (7, 13), (64, 35), (4, 1030)])
def test_resizes_and_normalises_into_either_layout(height, width):
    options = {"mean": (10, 20, 30), "deviation": (2, 4, 8)}
    expected = (resized(PICTURE, height, width) - options["mean"]) / options["deviation"]
    assert_allclose(convert_frame(PICTURE, port(height, width, 3), **options)[0], expected, atol=1e-3)
    planar, placement = convert_frame(PICTURE, port("batch", 3, height, width), **options)
    assert_allclose(planar[0].transpose(1, 2, 0), expected, atol=1e-3)
    assert placement == (0, 0, width, height)


@pytest.mark.parametrize("view", [PICTURE[5:25, 3:40], PICTURE[::-1], PICTURE[:, ::2], PICTURE[:1], PICTURE[:, :1]])
def test_any_strides(view):
    assert_array_equal(convert_frame(view, port(*view.shape, dtype="u1"))[0], view)


@pytest.mark.parametrize(("source", "bgr"), [("rgb", True), ("bgr", False), ("bgr", True)])
def test_the_order_of_the_channels(source, bgr):
    result, _ = convert_frame(PICTURE, port(30, 50, 3), format=source, bgr=bgr, mean=(1, 0, 0))
    assert_array_equal(result, (PICTURE if (source == "bgr") == bgr else PICTURE[..., ::-1]) - np.float32([1, 0, 0]))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2"])
def test_quantises_with_ties_to_even_and_saturates(dtype):
    target = port(30, 50, 3, dtype=dtype, quantization=Quantization((0.5,), (3,)))
    expected = np.clip(np.rint((PICTURE - 100.25) / 0.5) + 3, np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert_array_equal(convert_frame(PICTURE, target, mean=100.25)[0], expected)


@pytest.mark.parametrize(
    ("fit", "size", "placement"),
    [
        ("letterbox", (25, 25), (0, 5, 25, 15)),
        ("letterbox", (15, 40), (7, 0, 25, 15)),
        ("letterbox_top_left", (25, 25), (0, 0, 25, 15)),
    ],
)
def test_letterbox(fit, size, placement):
    left, top, width, height = placement
    expected = np.full((*size, 3), 114.0)
    expected[top : top + height, left : left + width] = resized(PICTURE, height, width)
    result, found = convert_frame(PICTURE, port(*size, 3), fit=fit, padding=114, deviation=2)
    assert found == placement
    assert_allclose(result, expected / 2, atol=1e-3)


def test_nv12_at_full_range_is_what_jpeg_means():
    frame = RANDOM.integers(0, 256, (30, 64), np.uint8)[:, :50]
    chroma = frame[20:].reshape(10, 25, 2).repeat(2, 0).repeat(2, 1)
    expected = Image.frombytes("YCbCr", (50, 20), np.dstack([frame[:20], chroma]).tobytes()).convert("RGB")
    assert_allclose(convert_frame(frame, port(20, 50, 3), format="nv12", matrix="bt601_full")[0], expected, atol=1.5)


@pytest.mark.parametrize(
    ("matrix", "yuv", "rgb"),
    [
        ("bt601", (81, 90, 240), (255, 0, 0)),
        ("bt601", (170, 166, 16), (0, 255, 255)),
        ("bt709", (173, 42, 26), (0, 255, 0)),
        ("bt709", (32, 240, 118), (0, 0, 255)),
    ],
)
def test_nv12_colour_bars(matrix, yuv, rgb):
    frame = np.uint8([[yuv[0]] * 2, [yuv[0]] * 2, yuv[1:]])
    assert_allclose(convert_frame(frame, port(1, 1, 3), format="nv12", matrix=matrix)[0][0, 0], rgb, atol=1.5)


@pytest.mark.parametrize(
    ("frame", "target", "options", "message"),
    [
        (PICTURE[..., 0], port(4, 4, 3), {}, r"uint8\[height, width, 3\], not uint8\[30, 50\]"),
        (PICTURE[:0], port(4, 4, 3), {}, "no pixels"),
        (PICTURE, port(4, 4, 2), {}, "3 channels"),
        (PICTURE, port(1, None, 4, 3), {}, "how large"),
        (PICTURE, port(4, 4, 3, dtype="f8"), {}, "not float64"),
        (PICTURE, port(4, 4, 3), {"deviation": 0}, "cannot normalise"),
        (PICTURE, port(4, 4, 3), {"fit": "crop"}, "'crop' is none of"),
    ],
)
def test_mistakes_are_named(frame, target, options, message):
    with pytest.raises(ferrule.Error, match=message):
        convert_frame(frame, target, **options)
