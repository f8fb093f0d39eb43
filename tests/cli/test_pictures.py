"""`ferrule run` with detectors and segmenters. The models return tensors that they are given beside the photo."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from command import Refusal, ferrule, save_inputs

# The photo is 256 wide and 128 high, and the input 64 by 64: its grids of 8, 16 and 32 have this many cells.
CELLS = 64 + 16 + 4


@pytest.fixture
def interpret(model, tmp_path):
    def run_on(outputs, *flags):
        Image.new("RGB", (256, 128), "black").save(tmp_path / "photo.png")
        arrays = [np.float32(output) if np.asarray(output).dtype != np.int32 else output for output in outputs]
        ports = [f"{'int32' if a.dtype == np.int32 else 'float'}{list(a.shape)}" for a in arrays]
        ins, outs = (", ".join(f"{port} {side}{k}" for k, port in enumerate(ports)) for side in "xy")
        body = " ".join(f"y{k} = Identity(x{k})" for k in range(len(ports)))
        path = model(f"(float[1, 3, 64, 64] photo, {ins}) => ({outs}) {{ {body} }}")
        return json.loads(
            ferrule("run", path, "-i", tmp_path / "photo.png", *save_inputs(tmp_path, arrays), *flags, "--json")
        )

    return run_on


def yolo(count, rows, rest):
    table = np.tile(np.float32(rest), (count, 1))
    for position, row in rows.items():
        table[position] = row
    return table[None]


# Each finds class 1 from (16, 24) to (32, 40) in the input with a score of 0.75. The dense ones find it twice.
CORNERS = np.array([16, 24, 32, 40])
LOG = np.log(2)
HEADS = {
    "post-process": [[[CORNERS[[1, 0, 3, 2]] / 64, [0, 0, 1, 1]]], [[1, 0]], [[0.75, 0.9]], [1]],
    "post-process, reordered": [[[0.75, 0.25]], [[CORNERS[[1, 0, 3, 2]] / 64, [0, 0, 1, 1]]], [2], [[1, 0]]],
    "yolox": [yolo(CELLS, {35: [0, 0, LOG, LOG, 0.75, 0, 1], 73: [0.5, 0, 0, 0, 0.625, 0, 1]}, [0] * 7)],
    "yolov5": [
        yolo(3 * CELLS, {9: [24, 32, 16, 16, 1, 0, 0.75], 4: [25, 32, 16, 16, 1, 0, 0.625]}, [30, 30, 1, 1, 0, 0, 0])
    ],
    "yolov8": [yolo(CELLS, {9: [24, 32, 16, 16, 0, 0.75], 4: [25, 32, 16, 16, 0, 0.625]}, [30, 30, 1, 1, 0, 0]).mT],
    "rows": [[[[*CORNERS, 0.75, 1], [0, 0, 9, 9, 0.25, 0]]]],
    "boxes and scores": [[[[0.25, 0.75], [0.375, 0.625], [1, 0]]], [[CORNERS / 64, CORNERS / 63, [0, 0, 1, 1]]]],
}


@pytest.mark.parametrize("head", HEADS)
def test_each_kind_of_detector(interpret, head):
    found = interpret(HEADS[head], "--detect")["detections"]
    assert found == [{"class": 1, "label": "1", "score": 0.75, "box": [64, 48, 128, 80]}]


def test_boxes_come_back_through_a_letterbox_or_a_crop(interpret):
    assert interpret(HEADS["rows"], "--detect", "--letterbox")["detections"][0]["box"] == [64, 32, 128, 96]
    assert interpret(HEADS["rows"], "--detect", "--crop", 1)["detections"][0]["box"] == [96, 48, 128, 80]


def test_thresholds(interpret):
    assert len(interpret(HEADS["yolov8"], "--detect", "--overlap", 0.95)["detections"]) == 2
    assert interpret(HEADS["yolov8"], "--detect", "--threshold", 0.8)["detections"] == []


def test_offsets_from_anchors_are_not_taken_for_boxes(interpret):
    random = np.random.default_rng(0)
    with pytest.raises(Refusal, match="offsets from anchors"):
        interpret([random.normal(size=(1, 50, 4)), random.random((1, 50, 3))], "--detect")


def test_detections_are_drawn(interpret, tmp_path):
    (tmp_path / "labels").write_text("ant\nb\u00e9e\n")
    interpret(HEADS["rows"], "--draw", tmp_path / "drawn.png", "--labels", tmp_path / "labels")
    lit = np.array(Image.open(tmp_path / "drawn.png")).any(2)
    assert lit[48:80, [64, 127]].all() and lit[[48, 79], 64:128].all()
    assert not lit[52:76, 68:124].any() and not lit[80:].any()
    assert 0.5 < lit[36:48, 64:100].mean() < 0.95, "a caption in black on the colour"


RIGHT = np.broadcast_to(np.arange(8) >= 6, (8, 8))


@pytest.mark.parametrize(
    ("output", "label"),
    [
        (np.stack([~RIGHT, RIGHT * 0, RIGHT])[None], 2),
        (np.stack([~RIGHT, RIGHT * 0, RIGHT], 2)[None], 2),
        (RIGHT[None, None], 1),
        (RIGHT[None, :, :, None] * 6 - 3, 1),
        (np.int32(RIGHT[None] * 7), 7),
    ],
    ids=["channels first", "channels last", "probability", "logit", "classes"],
)
def test_masks_have_the_photos_size(interpret, tmp_path, output, label):
    shares = interpret([output], "--mask", tmp_path / "mask.png", "--draw", tmp_path / "drawn.png")["mask"]
    assert [(entry["class"], entry["share"]) for entry in shares] == [(0, 0.75), (label, 0.25)]
    expected = np.broadcast_to(np.arange(256) >= 192, (128, 256))
    assert_array_equal(Image.open(tmp_path / "mask.png"), expected * label)
    assert_array_equal(np.array(Image.open(tmp_path / "drawn.png")).any(2), expected)


@pytest.mark.parametrize("kind", ["yolox", "yolov8", "mask"])
def test_labels_must_fit_the_classes(interpret, tmp_path, kind):
    outputs = HEADS.get(kind, [np.stack([~RIGHT, RIGHT])[None]])
    flags = [
        "--labels",
        tmp_path / "names.txt",
        *(["--mask", tmp_path / "mask.png"] if kind == "mask" else ["--detect"]),
    ]
    (tmp_path / "names.txt").write_text("cat\ndog\n")
    assert '"dog"' in json.dumps(interpret(outputs, *flags))
    (tmp_path / "names.txt").write_text("name\ncat\ndog\n")
    with pytest.raises(Refusal, match=r"names\.txt has 3 labels, but the model has 2 classes; .*'name'"):
        interpret(outputs, *flags)


def test_a_classifier_has_no_mask(interpret, tmp_path):
    with pytest.raises(Refusal, match="no output is a map"):
        interpret([np.zeros((1, 10))], "--mask", tmp_path / "mask.png")


def test_two_published_detectors_find_the_same_dogs(shared, tmp_path):
    def dogs(name, labels, *flags):
        arguments = [shared / "models" / name, shared / "inputs/pets.jpg", "--labels", shared / "inputs" / labels]
        found = json.loads(ferrule("run", *arguments, *flags, "--draw", tmp_path, "--json"))["detections"]
        return sorted(detection["box"] for detection in found if detection["label"] == "dog")

    yolox = dogs("yolox_nano_f32.onnx", "coco_labels_80.txt", "--bgr", "--letterbox")
    assert len(yolox) == 2
    width = Image.open(tmp_path / "pets.jpg.png").width
    assert_allclose(dogs("ssd_mobilenet_v1_coco_uint8.tflite", "coco_labels_90.txt"), yolox, atol=width / 10)
