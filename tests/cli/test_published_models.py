"""Published models, which are kept outside the repository: in ../shared, or in $FERRULE_SHARED."""

import numpy as np
import pytest

from cases import find_models, mismatch, read_case
from command import SHARED, ferrule, run

pytestmark = pytest.mark.skipif(not (SHARED / "models").is_dir(), reason=f"{SHARED} has no models")


@pytest.mark.parametrize("path", find_models([SHARED / "models", SHARED / "cases"]), ids=lambda path: path.name)
def test_outputs_match(path):
    case = read_case(path)
    assert mismatch(case, run(path, case.inputs)) is None


@pytest.mark.parametrize(
    "path", find_models([SHARED / "field/wrong", SHARED / "field/refused"]), ids=lambda path: path.name
)
@pytest.mark.parametrize(
    ("backends", "isa"), [("cpu,reference", None), ("cpu,reference", "portable"), ("reference", None)]
)
def test_edges_of_the_formats(path, backends, isa, monkeypatch):
    if isa:
        monkeypatch.setenv("FERRULE_ISA", isa)
    case = read_case(path)
    assert mismatch(case, run(path, case.inputs, "--backends", backends)) is None


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("mobilenet_v1_025_224_f32", ["--mean", 127.5, "--std", 127.5]),
        ("mobilenet_v2_224_uint8", []),
        ("mobilenet_v2_224_int8", ["--mean", 127.5, "--std", 127.5]),
    ],
)
def test_classifiers_name_a_cat(name, flags):
    photo = ["--input", SHARED / "inputs/cat.bmp", "--labels", SHARED / "inputs/imagenet_labels_1001.txt"]
    assert "cat" in ferrule("run", SHARED / f"models/{name}.tflite", *photo, *flags).splitlines()[0]


def test_real_numbers_go_in_and_out_of_a_quantised_model():
    sine = SHARED / "models/tflm_hello_world_int8.tflite"
    assert run(sine, [np.float32([[1]])])[0].dtype == np.int8
    assert run(sine, [np.float32([[1]])], "--dequantize")[0].item() == pytest.approx(np.sin(1), abs=0.05)
