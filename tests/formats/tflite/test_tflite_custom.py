"""Custom operators, which LiteRT lacks, against results worked out another way."""

import struct

import numpy as np
from flatbuffers import flexbuffers

from tflite_writer import (
    Model,
    assert_close,
    assert_refused,
    ints,
    normal,
    one_operator,
    run_ferrule,
    run_litert,
    schema,
)

SAME = 1


def result(name, *inputs, **keywords):
    return run_ferrule(*one_operator(name, *inputs, **keywords))[0][0]


def pool_options(stride, kernel):
    return struct.pack("6i", SAME, stride, stride, kernel, kernel, 0)


def matrix(rows):
    return np.float32([[*rows, [0, 0, 1, 0], [0, 0, 0, 1]]])


def test_transposed_convolution_with_a_bias():
    x, weights, bias = normal(1, 4, 6, 2), normal(3, 2, 2, 2), normal(3)
    options = schema.TransposeConvOptionsT(strideW=2, strideH=2)
    builtin = one_operator(
        "TRANSPOSE_CONV", ints([1, 8, 12, 3]), weights, x, given=0, options=options, dtype=np.float32
    )
    got = result("Convolution2DTransposeBias", x, weights, bias, options=struct.pack("3i", SAME, 2, 2))
    assert_close(got, run_litert(*builtin)[0][0] + bias)


def test_pooling_names_the_largest_tap_and_never_the_padding():
    x = -np.float32([[5, 6, 2], [7, 1, 9], [4, 3, 8]]).reshape(1, 3, 3, 1)
    model = Model()
    graph = model.main
    graph.returns(
        *graph.node("MaxPoolingWithArgmax2D", [graph.input(x)], [graph.tensor(), graph.tensor()], pool_options(2, 2))
    )
    values, taps = run_ferrule(model, [x])[0]
    assert_close(values.ravel(), -np.float32([1, 2, 3, 8]))
    assert_close(taps.ravel(), np.float32([3.1, 0.1, 1.1, 0.1]))


def test_unpooling_puts_values_at_their_taps():
    values, taps = np.float32([5, 6]).reshape(1, 1, 2, 1), np.float32([2.1, 1.1]).reshape(1, 1, 2, 1)
    got = result("MaxUnpooling2D", values, taps, given=2, options=pool_options(2, 2))
    assert_close(got[0, :, :, 0], np.float32([[0, 0, 0, 6], [5, 0, 0, 0]]))


def test_pooling_in_three_dimensions():
    x = normal(1, 2, 4, 6, 2)
    options = flexbuffers.Dumps({"ksize": [1, 2, 2, 3, 1], "strides": [1, 2, 2, 3, 1], "padding": "VALID"})
    blocks = x.reshape(1, 1, 2, 2, 2, 2, 3, 2)
    assert_close(result("MaxPool3D", x, options=options), blocks.max((2, 4, 6)))
    assert_close(result("AveragePool3D", x, options=options), blocks.mean((2, 4, 6)))


def test_the_resampler_fades_to_zero_outside():
    image = np.float32([[1, 2], [3, 4]]).reshape(1, 2, 2, 1)
    places = np.float32([[[[1, 0], [0.5, 0.5]], [[-0.5, 1], [2, 0]]]])
    assert_close(result("Resampler", image, places, given=2).ravel(), np.float32([2, 2.5, 1.5, 0]))


def test_a_crop_follows_its_landmarks():
    # The line from landmark 0 to landmark 1 points down, so the crop's rows run down the image.
    landmarks = np.float32([[[10, 20, 5], [10, 28, 5], [6, 24, 5], [99, 99, 5]]])
    options = {"left_rotation_idx": 0, "right_rotation_idx": 1, "subset_idxs": [0, 1, 2]}
    options |= {"output_width": 4, "output_height": 2, "scale_x": 1.0, "scale_y": 1.5}
    got = result("Landmarks2TransformMatrix", landmarks, options=flexbuffers.Dumps(options), version=2)
    assert_close(got, matrix([[0, -3, 0, 11], [2, 0, 0, 20]]))


def test_landmarks_are_mapped_in_the_plane():
    inputs = np.float32([[[1, 2, 7], [0, 0, 8]]]), matrix([[0, -3, 9, 11], [2, 0, 9, 20]])
    assert_close(result("TransformLandmarks", *inputs, given=2, version=2), np.float32([[[5, 22, 7], [11, 20, 8]]]))
    assert_refused(one_operator("TransformLandmarks", *inputs)[0], "version 1 is not supported")


def test_a_crop_is_sampled_at_its_pixels_centres():
    image = normal(1, 4, 5, 2)
    options = flexbuffers.Dumps({"output_width": 3, "output_height": 2})
    got = result(
        "TransformTensorBilinear", image, matrix([[2, 0, 0, 0], [0, 2, 0, 0]]), given=2, options=options, version=2
    )
    means = image[:, :, :4].reshape(1, 2, 2, 2, 2, 2).mean((2, 4))
    assert_close(got, np.pad(means, [(0, 0), (0, 0), (0, 1), (0, 0)]))
