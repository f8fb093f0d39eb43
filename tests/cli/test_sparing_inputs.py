"""No output lands on an input."""

import shutil

import numpy as np
import onnx
import pytest

from command import ROOT, Refusal, ferrule


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Has a model with external data. The test must leave it as it is."""
    model = onnx.load(ROOT / "examples/digits/digits.onnx")
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    np.save(tmp_path / "output_0.npy", np.zeros((1, 1, 28, 28), np.float32))
    (tmp_path / "link").symlink_to("model.onnx")
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    yield
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "line",
    [
        "report model.onnx --seconds 0 -o model.onnx",
        "report model.onnx --seconds 0 -o link",
        "profile model.onnx --seconds 0 --trace ./weights",
        "run model.onnx -i output_0.npy -o .",
    ],
)
def test_an_output_that_is_an_input(line):
    with pytest.raises(Refusal, match="is an input"):
        ferrule(*line.split())


def test_a_photo_is_not_drawn_over(shared, tmp_path):
    photo = shutil.copy(shared / "inputs/pets.jpg", tmp_path / "pets.jpg")
    with pytest.raises(Refusal, match="is an input"):
        ferrule("run", shared / "models/yolox_nano_f32.onnx", "-i", photo, "--draw", photo)
    assert photo.read_bytes() == (shared / "inputs/pets.jpg").read_bytes()
