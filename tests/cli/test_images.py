"""`ferrule run` on images, and with labels."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from command import ROOT, Refusal, ferrule, run, save_inputs

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 10, 3), np.uint8)


@pytest.fixture
def seen(identity, tmp_path):
    """The tensor that a model with this input receives."""

    def run_on(port, *flags, pixels=PIXELS, name="photo.png"):
        Image.fromarray(pixels).save(tmp_path / name)
        return run(identity(port), [], "--input", tmp_path / name, *flags)[0]

    return run_on


@pytest.mark.parametrize("name", ["photo.png", "photo.bmp", "photo.tif"])
def test_layout_follows_the_model(seen, name):
    assert_array_equal(seen("float[1, 12, 10, 3]", name=name), PIXELS[None])
    assert_array_equal(seen("float[n, 3, h, w]", name=name), PIXELS.transpose(2, 0, 1)[None])
    assert_array_equal(seen("uint8[h, w, 3]", name=name), PIXELS, strict=True)


def test_jpeg(seen):
    orange = np.full((16, 16, 3), (250, 120, 20), np.uint8)
    assert_allclose(seen("float[h, w, 3]", pixels=orange, name="photo.jpg"), orange, atol=2)


@pytest.mark.parametrize(
    ("name", "mode", "settings"),
    [
        *(("a.jpg", mode, {}) for mode in ("L", "RGB", "CMYK")),
        ("a.jpg", "RGB", {"progressive": True}),
        *(("a.png", mode, {}) for mode in ("1", "LA", "P")),
        ("a.webp", "RGB", {}),
        ("a.webp", "RGBA", {"lossless": True}),
        ("a.gif", "P", {"save_all": True, "append_images": [Image.new("P", (10, 12))]}),
        *(("a.tif", mode, {"compression": "tiff_lzw"}) for mode in ("1", "L", "P", "RGB", "RGBA", "CMYK")),
    ],
)
def test_formats_are_read_as_pillow_reads_them(identity, tmp_path, name, mode, settings):
    picture = Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0] | 1]))
    (picture if mode == "RGBA" else picture.convert("RGB").convert(mode)).save(tmp_path / name, **settings)
    want = np.asarray(Image.open(tmp_path / name).convert("RGB"))
    assert_allclose(run(identity("float[h, w, 3]"), [], "-i", tmp_path / name)[0], want, atol=1)


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.webp", "photo.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(identity, tmp_path, name, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(tmp_path / name, exif=exif, quality=100, subsampling=0)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / name))
    assert_allclose(run(identity("float[h, w, 3]"), [], "-i", tmp_path / name)[0], expected, atol=3)


def test_alpha_is_dropped_unless_the_model_takes_it(seen):
    rgba = np.dstack([PIXELS, PIXELS[..., 0]])
    assert_array_equal(seen("float[h, w, 3]", pixels=rgba), PIXELS)
    assert_array_equal(seen("float[h, w, 4]", pixels=rgba), rgba)
    assert_array_equal(seen("float[h, w, 3]", pixels=rgba[..., :2]), PIXELS[..., [0, 0, 0]])


def test_sixteen_bits_keep_their_precision(seen):
    deep = np.random.default_rng(1).integers(0, 65536, (12, 10), np.uint16)
    assert_allclose(seen("float[1, h, w]", pixels=deep)[0], deep / 257, rtol=1e-6)
    assert_array_equal(seen("uint16[1, h, w]", pixels=deep)[0], deep)
    assert_array_equal(seen("uint8[1, h, w]", pixels=deep)[0], np.round(deep / 257))
    assert_allclose(seen("float[3, 5, 5]", pixels=np.full((12, 10), 1000, np.uint16)), 1000 / 257, rtol=1e-5)


def test_letterbox_and_crop_keep_the_proportions(seen):
    padded = np.pad(PIXELS, [(0, 0), (3, 3), (0, 0)], constant_values=7)
    assert_array_equal(seen("float[12, 16, 3]", "--letterbox", "--padding", 7), padded)
    assert_array_equal(seen("float[10, 10, 3]", "--crop", 1), PIXELS[1:11])
    assert_array_equal(seen("float[6, 6, 3]", "--crop", 0.6), PIXELS[3:9, 2:8])


def test_channels_follow_the_model(seen):
    grey = PIXELS[..., 0]
    assert_array_equal(seen("float[3, h, w]", pixels=grey), [grey] * 3)
    assert_array_equal(seen("float[n, h, w]", pixels=grey), grey[None])
    assert_allclose(seen("float[1, 1, h, w]")[0, 0], Image.fromarray(PIXELS).convert("L"), atol=2)


@pytest.mark.parametrize(("height", "width"), [(6, 5), (24, 30), (9, 15)])
def test_resizing_is_bilinear_with_antialiasing(seen, height, width):
    expected = np.array(Image.fromarray(PIXELS).resize((width, height), Image.Resampling.BILINEAR))
    got = seen("float[h, w, 3]", "--shape", f"{height}x{width}x3")
    assert got.shape == expected.shape
    # Pillow treats the border differently.
    assert_allclose(got[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1)


def test_mean_and_std_are_in_the_models_channel_order(seen):
    got = seen("float[h, w, 3]", "--bgr", "--mean", "10,-20,30", "--std", "2")
    assert_array_equal(got, (PIXELS[..., ::-1] - np.float32([10, -20, 30])) / 2)


def test_pixels_span_the_range_of_int8(seen):
    assert_array_equal(seen("int8[h, w, 3]"), PIXELS.astype(int) - 128)


@pytest.mark.parametrize(
    ("port", "flags", "message"),
    [
        ("float[1, 120]", [], "not the shape of one image"),
        ("float[2, 3, 8, 8]", [], "not the shape of one image"),
        ("float[h, w, 3]", ["--mean", "1,2"], "--mean has 2 numbers"),
        ("float[h, w, 3]", ["--std", "0"], "--std must not be zero"),
        ("float[h, w, 3]", ["--shape", "8x8x4"], "does not fit input 'x'"),
        ("float[h, w, 3]", ["--shape", "8x8x"], "--shape takes sizes"),
        ("float[h, w, 3]", ["--shape", "0x8x3"], "cannot resize"),
    ],
)
def test_refusals(seen, port, flags, message):
    with pytest.raises(Refusal, match=message):
        seen(port, *flags)


@pytest.mark.parametrize("name", ["cut.png", "cut.jpg", "cut.bmp"])
def test_truncated_image_is_refused(identity, tmp_path, name):
    file = tmp_path / name
    Image.fromarray(np.tile(PIXELS, (8, 8, 1))).save(file)
    whole = file.read_bytes()
    for length in (8, len(whole) // 2, len(whole) - 40):
        file.write_bytes(whole[:length])
        with pytest.raises(Refusal, match=name):
            ferrule("run", identity("float[h, w, 3]"), "-i", file)


@pytest.mark.parametrize(
    "labels", ["ant\nbee\ncat\n", "background\r\nant\r\nbee\r\ncat", "ant\n \nbee\ncat", "\nbee\ncat"]
)
def test_labels_rank_each_row(identity, tmp_path, labels):
    (tmp_path / "labels").write_text(labels)
    scores = save_inputs(tmp_path, [np.float32([[1, 3, 2], [np.nan, 4, 5]])[..., None]])
    printed = ferrule("run", identity("float[2, 3, 1]"), *scores, "--labels", tmp_path / "labels", "--top", 2)
    assert printed.split() == ["3.0000", "bee", "2.0000", "cat", "5.0000", "cat", "4.0000", "bee"]


def test_labels_must_fit_an_output(identity, tmp_path):
    (tmp_path / "labels").write_text("ant\nbee\ncat\n")
    with pytest.raises(Refusal, match="there are 3 labels"):
        run(identity("float[2]"), [np.float32([1, 2])], "--labels", tmp_path / "labels")


def test_the_bundled_example():
    digits = ROOT / "examples/digits"
    printed = ferrule("run", digits / "digits.onnx", "-i", digits / "seven.png", "--labels", digits / "labels.txt")
    assert len(printed.splitlines()) == 5
    assert printed.split()[1] == "seven"


@pytest.fixture
def ranked(identity, tmp_path):
    """The classes of the scores 1, 3 and 2, best first."""

    def rank(labels, *flags, **metadata):
        described = onnx.load(path := identity("float[1, 3]"))
        onnx.helper.set_model_props(described, metadata)
        onnx.save(described, path)
        (tmp_path / "labels").write_bytes(labels)
        source = "model" if metadata else tmp_path / "labels"
        scores = save_inputs(tmp_path, [np.float32([[1, 3, 2]])])
        return json.loads(ferrule("run", path, *scores, "--labels", source, "--json", *flags))["classes"][0]

    return rank


NAMES = ["it's", "zéro, 0", "c"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(NAMES),
        json.dumps(NAMES, indent=2, ensure_ascii=False),
        json.dumps({str(k): [f"n{k}", name] for k, name in enumerate(NAMES)}),
        json.dumps({name: k for k, name in enumerate(NAMES)}, sort_keys=True),
        json.dumps({"hidden_size": 3, "id2label": dict(enumerate(NAMES))}),
        repr(dict(enumerate(NAMES))),
    ],
)
def test_labels_as_json_and_in_the_model(ranked, text):
    for found in (ranked(text.encode()), ranked(b"", names=text)):
        assert [one["label"] for one in found] == [NAMES[1], NAMES[2], NAMES[0]]


def test_labels_that_are_not_utf_8_are_refused(ranked):
    with pytest.raises(Refusal, match="UTF-8"):
        ranked("\n".join(NAMES).encode("cp1252"))


def test_scores_as_probabilities(ranked):
    scores = [one["score"] for one in ranked(b"a\nb\nc", "--probabilities")]
    assert_allclose(scores, np.exp([3, 2, 1]) / np.exp([3, 2, 1]).sum(), rtol=1e-5)


@pytest.mark.parametrize("extra", [0, 5])
def test_video_frames_come_from_standard_input(model, extra):
    path = model("(uint8[1, 12, 10, 3] x) => (uint8[1, 1, 1, 1] y) { y = ReduceMax(x) }")
    frames = np.stack([PIXELS // k for k in (1, 2, 3)])
    command = [ROOT / "build/ferrule", "run", path, "-i", "-", "--frames", "10x12", "--json"]
    result = subprocess.run(command, input=frames.tobytes() + bytes(extra), capture_output=True)
    maxima = [json.loads(line)["outputs"][0]["values"][0] for line in result.stdout.splitlines()]
    assert maxima == frames.max((1, 2, 3)).tolist()
    assert (result.returncode, b"frame" in result.stderr) == ((1, True) if extra else (0, False))
