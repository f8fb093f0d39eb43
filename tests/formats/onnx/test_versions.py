"""Operators as older operator sets define them. ONNX's own node tests cover only the latest forms."""

import numpy as np
import pytest
from oracle import assert_agrees, normal, outputs_of, single_node

X = normal(2, 4, 5, 6)
SCALES = np.float32([1, 1, 0.6, 1.5])
PER_CHANNEL = [normal(4), normal(4, seed=1), normal(4, seed=2), np.abs(normal(4, seed=3))]
NO_FLOATS = np.float32([])


@pytest.mark.parametrize(
    ("version", "op", "others", "attributes"),
    [
        (7, "BatchNormalization", PER_CHANNEL, {"spatial": 1}),
        (7, "BatchNormalization", [np.abs(normal(4, 5, 6, seed=seed)) for seed in range(4)], {"spatial": 0}),
        (7, "Upsample", [], {"scales": [1.0, 1.0, 2.0, 1.5], "mode": "linear"}),
        (7, "Dropout", [], {"ratio": 0.3}),
        (9, "Upsample", [np.float32([1, 1, 2.5, 3])], {}),
        (9, "Slice", [], {"starts": [1, -4], "ends": [100, -1], "axes": [1, 3]}),
        (9, "TopK", [], {"k": 2, "axis": 2, "outputs": 2}),
        (10, "Resize", [SCALES], {}),
        (10, "Resize", [SCALES], {"mode": "linear"}),
        (10, "Clip", [], {"min": -0.5}),
        (10, "Pad", [], {"pads": [0, 0, 1, -1, 0, 1, 2, 0], "value": 3.0}),
        (10, "AveragePool", [], {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1}),
        (11, "Resize", [NO_FLOATS, NO_FLOATS, np.array([2, 4, 7, 4])], {"nearest_mode": "floor"}),
        (11, "Resize", [NO_FLOATS, SCALES], {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}),
        (11, "Softmax", [], {}),
        (11, "LogSoftmax", [], {"axis": -2}),
        (11, "Hardmax", [], {"axis": 2}),
        (11, "Split", [], {"split": [1, 4], "axis": 2, "outputs": 2}),
        (11, "Unsqueeze", [], {"axes": [-1, 1]}),
        (11, "ReduceSum", [], {"axes": [1, -1], "keepdims": 0}),
        (13, "ReduceL2", [], {"axes": [2]}),
        (13, "Split", [], {"axis": 3, "outputs": 3}),
        (14, "LayerNormalization", [normal(6)], {}),
        (18, "GroupNormalization", [normal(2), normal(2, seed=1)], {"num_groups": 2}),
    ],
    ids=lambda value: str(value) if isinstance(value, int | str) else "",
)
def test_an_older_form_agrees(version, op, others, attributes):
    assert_agrees(*single_node(op, [X, *others], version=version, **attributes))


def test_the_slopes_of_an_early_prelu_run_along_the_channels():
    x = -np.ones((1, 2, 2), np.float32)
    assert outputs_of(*single_node("PRelu", [x, np.float32([2, 3])], version=6))[0].tolist() == [[[-2, -2], [-3, -3]]]
