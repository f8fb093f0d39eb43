"""Recurrent, signal, sampling and detection operators against ONNX Runtime, with options that the node tests omit."""

import numpy as np
import pytest
from oracle import assert_agrees, assert_refused, single_node

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def noise(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def agrees(operator, operands, outputs=1, version=17, tolerance=2e-5, **attributes):
    assert_agrees(*single_node(operator, operands, outputs=outputs, version=version, **attributes), tolerance)


def cell_operands(operator, ways):
    """For 4 steps of 3 sequences, one of which ends early, with 2 features and 5 units."""
    rows = GATES[operator] * 5
    operands = [noise(4, 3, 2), noise(ways, rows, 2), noise(ways, rows, 5), noise(ways, 2 * rows)]
    operands += [np.int32([4, 2, 4]), noise(ways, 3, 5)]
    return [*operands, noise(3, ways, 5).swapaxes(0, 1), noise(ways, 15)] if operator == "LSTM" else operands


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("RNN", {}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"clip": 0.4}),
    ],
)
def test_cells(operator, options, direction):
    operands = cell_operands(operator, 2 if direction == "bidirectional" else 1)
    agrees(operator, operands, 3 if operator == "LSTM" else 2, hidden_size=5, direction=direction, **options)


def test_activations_take_their_parameters_in_turn():
    options = {"activations": ["HardSigmoid", "Tanh", "LeakyRelu"], "activation_alpha": [0.3, 0.2]}
    agrees("LSTM", cell_operands("LSTM", 1), 3, hidden_size=5, activation_beta=[0.4], **options)


def test_an_unknown_activation_is_refused():
    model, inputs = single_node("RNN", cell_operands("RNN", 1), hidden_size=5, activations=["Swirl"])
    assert_refused(model, inputs, "activation 'Swirl'")


@pytest.mark.parametrize("columns", [(), (20,)])
def test_lstm_with_quantised_weights(columns):
    x, w, r, *others = cell_operands("LSTM", 2)
    weights = [(matrix.swapaxes(1, 2) * 127).astype(np.int8) // 2 for matrix in (w, r)]
    parameters = [(noise(2, *columns) + 2) / 200, np.zeros((2, *columns), np.int8)] * 2
    # The tolerance is for ONNX Runtime, which rounds the input and the state to 8 bits.
    options = {"hidden_size": 5, "direction": "bidirectional", "tolerance": 0.02}
    agrees("com.microsoft.DynamicQuantizeLSTM", [x, *weights, *others, *parameters], 3, **options)


@pytest.mark.parametrize("length", [5, 12, 16])
@pytest.mark.parametrize(("parts", "options"), [(1, {"onesided": 1}), (2, {}), (2, {"inverse": 1})])
def test_dft_cuts_or_pads(length, parts, options):
    agrees("DFT", [noise(2, 3, 12, parts), np.int64(length)], axis=2, **options)


@pytest.mark.parametrize("window", [None, noise(10)])
@pytest.mark.parametrize("onesided", [0, 1])
def test_stft(window, onesided):
    agrees("STFT", [noise(2, 47, 1), np.int64(4), window, np.int64(10)], onesided=onesided)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample_in_a_volume(mode, padding):
    agrees("GridSample", [noise(2, 3, 4, 5, 6), noise(2, 2, 3, 4, 3) * 2], version=20, mode=mode, padding_mode=padding)


def test_deformable_convolution_with_groups_and_a_mask():
    operands = [noise(2, 8, 7, 6), noise(6, 4, 3, 2), noise(2, 48, 4, 5) * 3, noise(6), noise(2, 24, 4, 5)]
    options = {"group": 2, "offset_group": 4, "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    agrees("DeformConv", operands, version=19, **options)


def test_deformable_convolution_needs_an_offset_for_each_output():
    model, inputs = single_node("DeformConv", [noise(1, 2, 5, 5), noise(1, 2, 3, 3), noise(1, 18, 4, 3)], version=19)
    assert_refused(model, inputs, "do not suit an input")


REGIONS = np.float32([[1, 2, 14, 9], [-3, 5, 6, 30], [7, 7, 7.5, 8]])


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align(opset, mode):
    options = {"mode": mode, "output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    agrees("RoiAlign", [noise(2, 3, 8, 9), REGIONS, np.int64([1, 0, 1])], version=opset, **options)


def test_roi_pool():
    regions = np.hstack([np.float32([[1], [0], [1]]), REGIONS])
    agrees("MaxRoiPool", [noise(2, 3, 8, 9), regions], pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize("most", [3, 2**63 - 1])
@pytest.mark.parametrize("centered", [0, 1])
def test_suppression_over_images_and_classes(most, centered):
    operands = [noise(2, 40, 4) + 1, noise(2, 3, 40), np.int64([most]), np.float32([0.3]), np.float32([-0.5])]
    agrees("NonMaxSuppression", operands, center_point_box=centered)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(3, 4), (1, 2)])
def test_crop_and_resize(mode, size):
    boxes = np.float32([[0, 0, 1, 1], [0.2, -0.3, 0.9, 0.7], [0.8, 0.6, 0.1, 1.2]])
    operands = [noise(2, 3, 8, 9), boxes, np.int32([0, 1, 1]), np.int32(size)]
    agrees("com.microsoft.CropAndResize", operands, mode=mode, extrapolation_value=7.0)
