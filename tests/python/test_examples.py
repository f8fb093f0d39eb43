import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ferrule
from command import ROOT


def example(name, *arguments):
    packages = {"PYTHONPATH": str(Path(ferrule.__file__).parent.parent)}
    command = [sys.executable, ROOT / f"examples/{name}.py", *arguments]
    return subprocess.check_output(command, env=os.environ | packages, text=True).splitlines()


def test_classify(shared):
    files = ("models/mobilenet_v1_025_224_f32.tflite", "inputs/cat.bmp", "inputs/imagenet_labels_1001.txt")
    assert "cat" in example("classify", *(shared / file for file in files))[0]


def test_detect(shared, tmp_path):
    files = ("models/ssd_mobilenet_v1_coco_uint8.tflite", "inputs/pets.jpg", "inputs/coco_labels_90.txt")
    found = example("detect", *(shared / file for file in files), tmp_path / "found.png")
    assert "dog" in {line.split()[0] for line in found}
    assert (255, 255, 0) in Image.open(tmp_path / "found.png").get_flattened_data()


def test_find_speech(shared):
    vad = shared / "models/silero_vad_f32.onnx"
    assert len(example("find_speech", vad, shared / "inputs/yes_1s_16k.wav")) == 1
    assert example("find_speech", vad, shared / "inputs/silence_1s_16k.wav") == []


def test_embed(model, tmp_path):
    tokenizers = pytest.importorskip("tokenizers")
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"cat": 0, "kitten": 1, "rain": 2}))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    encoder = model("""(int64[1, n] input_ids) => (float[1, n, 2] last_hidden_state)
        <float[3, 2] table = {1, 0, 4, 3, 0, 1}> { last_hidden_state = Gather(table, input_ids) }""")
    ranked = example("embed", encoder, tmp_path / "tokenizer.json", "cat", "rain rain", "kitten")
    assert ranked == ["0.80 kitten", "0.00 rain rain"]


def test_saliency(shared, tmp_path):
    example(
        "saliency", shared / "models/mobilenet_v2_224_int8.tflite", shared / "inputs/parrot.jpg", tmp_path / "map.png"
    )
    shade = np.asarray(Image.open(tmp_path / "map.png").resize((4, 4), Image.Resampling.BOX))
    assert shade[1:3, 1:3].mean() > 1.5 * shade[::3, ::3].mean()  # The bird is in the middle.
