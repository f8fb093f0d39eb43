"""Boxes and masks in one call, from Python. tests/cli/test_pictures.py has each layout of their outputs."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import command
import ferrule


def test_a_published_detector_finds_what_the_command_does(shared):
    path, photo = shared / "models/yolox_nano_f32.onnx", shared / "inputs/pets.jpg"
    found = ferrule.detect(ferrule.load(path), np.asarray(Image.open(photo)), fit="letterbox", bgr=True, padding=114)
    printed = json.loads(command.ferrule("run", path, "-i", photo, "--bgr", "--letterbox", "--detect", "--json"))
    wanted = printed["detections"]
    assert wanted
    assert [one.class_index for one in found] == [one["class"] for one in wanted]
    assert_allclose([one.box for one in found], [one["box"] for one in wanted], atol=8)


def test_a_mask_has_the_pictures_size(identity):
    classes = np.kron([[0, 1], [2, 0]], np.ones((8, 12), int))
    picture = np.eye(3, dtype=np.uint8)[classes] * 255
    assert_array_equal(ferrule.segment(ferrule.load(identity("float[1, 3, 8, 8]")), picture), classes)


def test_a_classifier_has_no_boxes(model):
    path = model("(float[1, 3, 8, 8] x) => (float[1, 192] y) { y = Flatten(x) }")
    with pytest.raises(ferrule.Error, match="not boxes and scores"):
        ferrule.detect(ferrule.load(path), np.zeros((8, 8, 3), np.uint8))
