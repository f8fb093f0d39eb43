import json

import networks
import numpy as np
import pytest
from PIL import Image
from tiny_decoders import VOCABULARY, write_decoder

from command import Refusal, ferrule


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "my photos"
    folder.mkdir()
    for k, picture in enumerate(networks.pictures(20, side=40)):
        Image.fromarray(np.uint8((picture[0].transpose(1, 2, 0) * 60 + 128).clip(0, 255))).save(folder / f"{k}.png")
    return folder


def quantize(model, data, *flags):
    return ferrule(
        "quantize", model, "--data", data, "--output", model.parent / "new/model.onnx", "--allow-slower", *flags
    )


def test_photos_calibrate_a_model_and_a_stray_file_is_passed_over(tmp_path, photos):
    (photos / "notes.md").write_text("From the garden")
    printed = quantize(
        networks.fragile(tmp_path / "float.onnx"), photos, "--mean", 128, "--std", 60, "--max-error", 0.025
    )
    for part in [
        "16 to calibrate, 4 held out",
        "times as fast",
        "signal to noise",
        "2 in 8 bits, 1 in float",
        "fragile",
    ]:
        assert part in printed
    assert "features" in ferrule("run", tmp_path / "new/model.onnx", "-i", photos / "0.png", "--mean", 128, "--std", 60)


def test_archives_give_several_inputs(tmp_path):
    (tmp_path / "data").mkdir()
    for k, sample in enumerate(networks.sentences(60)):
        np.savez(tmp_path / f"data/{k}.npz", **sample)
    report = json.loads(quantize(networks.encoder(tmp_path / "float.onnx"), tmp_path / "data", "--json"))
    assert report["error"] < 0.03
    assert [output["name"] for output in report["outputs"]] == ["states"]


def test_one_long_list_of_tokens_calibrates_a_decoder(tmp_path):
    np.save(tmp_path / "tokens.npy", np.random.default_rng(0).integers(0, VOCABULARY, 2560))
    folder = tmp_path / "float"
    folder.mkdir()
    write_decoder(folder / "model.onnx", level=None)
    (folder / "tokenizer.json").write_text("{}")
    report = json.loads(quantize(folder, tmp_path / "tokens.npy", "--weights", "int4", "--json"))
    assert (report["is_drift"], report["calibration_samples"], report["held_out_samples"]) == (True, 8, 2)
    assert {path.name for path in (tmp_path / "new").iterdir()} == {"model.onnx", "tokenizer.json"}


def test_refusals(tmp_path, photos):
    source = networks.lopsided(tmp_path / "float.onnx")
    with pytest.raises(Refusal, match="--max-error sets the budget"):
        quantize(source, photos, "--max-error", 1e-8)
    with pytest.raises(Refusal, match="too few samples"):
        quantize(source, photos / "0.png")
    with pytest.raises(Refusal, match=r"float\.onnx"):
        ferrule("quantize", source, "--data", photos, "--output", source)
    (tmp_path / "data").mkdir()
    for k, picture in enumerate(networks.pictures(10)):
        np.save(tmp_path / f"data/{k}.npy", picture * (np.nan if k == 6 else 1))
    with pytest.raises(Refusal, match=r"6\.npy: input 'image' holds NaN"):
        quantize(source, tmp_path / "data")
    assert not list((tmp_path / "new").iterdir())
