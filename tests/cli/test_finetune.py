import json
import shutil

import numpy as np
import pytest
from PIL import Image

from check_export import peer_outputs
from command import ROOT, Refusal, ferrule, run

DIGITS = ROOT / "examples/digits/digits.onnx"
CLASSES = ["across", "dots", "down"]


def pattern(name, random, size):
    """Of a random period, phase and pair of colours."""
    waves = np.sin(np.arange(size) * random.uniform(25, 45) / size + random.uniform(0, 6, (2, 1))) > 0
    mask = {"across": waves[0, :, None], "down": waves[1], "dots": waves[0, :, None] & waves[1]}[name]
    pixels = np.where(
        np.broadcast_to(mask, (size, size))[..., None], random.integers(150, 256, 3), random.integers(0, 100, 3)
    )
    return pixels.astype(np.uint8)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    random = np.random.default_rng(0)
    for name in CLASSES:
        (folder / name).mkdir()
        for k in range(10):
            Image.fromarray(pattern(name, random, 56)).save(folder / name / f"{k}.png")
    return folder


def finetune(model, photos, output, *flags):
    return json.loads(ferrule("finetune", model, "--data", photos, "--output", output, "--json", *flags))


@pytest.mark.parametrize("layers", [0, 2])
def test_a_quantised_backbone_learns_new_classes(shared, photos, tmp_path, layers):
    output = tmp_path / "new.onnx"
    report = finetune(shared / "models/mobilenet_v2_224_int8.tflite", photos, output, "--layers", layers, "--epochs", 8)
    assert (report["classes"], report["held_out"], report["correct"]) == (CLASSES, 6, 6)
    assert output.stat().st_size < (6e6 if layers else 3e6)  # The frozen weights are still bytes.

    random = np.random.default_rng(1)
    for label, name in enumerate(CLASSES):
        pixels = np.array(Image.fromarray(pattern(name, random, 56)).resize((224, 224)))[None]
        [ours], [theirs] = run(output, [pixels]), peer_outputs(output, [pixels], optimize=True)
        assert ours.argmax() == label
        np.testing.assert_allclose(ours, theirs, atol=0.02)


def test_a_quantised_input_is_told_its_new_normalisation(shared, photos, tmp_path):
    flags = ["--data", photos, "--output", tmp_path / "new.onnx", "--mean", 0, "--std", 255]
    printed = ferrule("finetune", shared / "models/mlperf_vww_int8.tflite", *flags)
    assert printed.endswith("plain int8, so run it with --mean=128 --std=1\n")


def test_the_result_keeps_a_free_batch_and_has_labels(photos, tmp_path):
    output = tmp_path / "models/new.onnx"
    printed = ferrule("finetune", DIGITS, "--data", photos, "--output", output, "--layers", 1)
    assert "of 6 held-out images" in printed
    assert peer_outputs(output, [np.zeros((5, 1, 28, 28), np.float32)])[0].shape == (5, 3)
    best = ferrule("run", output, "--input", photos / "down/0.png", "--labels", tmp_path / "models/new.labels.txt")
    assert "down" in best.splitlines()[0]


def test_refusals(photos, tmp_path):
    source = shutil.copy(DIGITS, tmp_path / "source.onnx")
    (tmp_path / "link.onnx").symlink_to(source)
    for output, message in [("link.onnx", "must not be the model"), ("new.tflite", "an .onnx file")]:
        with pytest.raises(Refusal, match=message):
            finetune(source, photos, tmp_path / output)
    shutil.copytree(photos / "dots", tmp_path / "data/dots")
    with pytest.raises(Refusal, match="two classes or more"):
        finetune(source, tmp_path / "data", tmp_path / "new.onnx")
    (tmp_path / "data/torn").mkdir()
    (tmp_path / "data/torn/0.png").write_bytes((photos / "dots/0.png").read_bytes()[:40])
    with pytest.raises(Refusal, match=r"torn/0\.png"):
        finetune(source, tmp_path / "data", tmp_path / "new.onnx")
    assert not list(tmp_path.glob("new*"))
