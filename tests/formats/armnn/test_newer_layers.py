"""The layers and options that Arm NN 20.08 cannot write, against NumPy. layers_test.cpp has the rest."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from armnn_writer import NCDHW, NCHW, NDHWC, NHWC, Network, const_tensor, info, ints
from command import Refusal

enum = np.int8


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def check(kind, inputs, want, *fields, given=1):
    """The first inputs come with the run, and the rest are Constant layers."""
    want = np.asarray(want, np.float32 if np.asarray(want).dtype == np.float64 else None)
    net = Network()
    net.returns(*net.add(kind, [*map(net.input, inputs[:given]), *inputs[given:]], [want], *fields))
    np.testing.assert_allclose(net.run()[0], want, rtol=2e-5, atol=2e-5, strict=True)


X = normal(2, 3, 4)
A = np.abs(X) + 0.5
B = normal(3, 1)
FLAGS = X > 0
BINARY = [A + B, A / B, np.maximum(A, B), np.minimum(A, B), A * B, A - B, (A - B) ** 2, A**B, A // B]
GRID = normal(4, 3)
ROWS = ints([[2], [0]])


def adjugate(matrices):
    return np.linalg.inv(matrices) * np.linalg.det(matrices)[:, None, None]


def scattered(function, base=GRID):
    result = base.copy()
    result[[2, 0]] = function(base[[2, 0]], normal(2, 3))
    return result


CASES = {
    "soft relu": ("Activation", [X], np.log1p(np.exp(X)), (enum(5),)),
    "gelu": ("Activation", [X], X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2, (enum(12),)),
    "not": ("ElementwiseUnary", [FLAGS], ~FLAGS, (enum(5),)),
    **{f.__name__: ("ElementwiseUnary", [A], f(A), (enum(6 + k),)) for k, f in enumerate([np.log, np.sin, np.ceil])},
    **{
        f"binary {k}": ("ElementwiseBinary", [A, B], want, (enum(k),))
        for k, want in enumerate(BINARY)
    },
    "and": ("LogicalBinary", [FLAGS, B > 0], FLAGS & (B > 0), (enum(0),)),
    "or": ("LogicalBinary", [FLAGS, B > 0], FLAGS | (B > 0), (enum(1),)),
    **{
        f"reduce {f.__name__}": ("Reduce", [X], f(X, (0, 2)), (False, ints([0, 2]), enum(k)))
        for k, f in enumerate([np.sum, np.max, np.mean, np.min, np.prod])
    },
    "reduce all": ("Reduce", [X], X.sum(keepdims=True), (True,)),
    "int64 arg max": ("ArgMinMax", [X], X.argmax(2), (enum(1), 2)),
    "softmax axis": ("Softmax", [X], np.exp(2 * X) / np.exp(2 * X).sum(1, keepdims=True), (2.0, 1)),
    "cast truncates": ("Cast", [X * 9], (X * 9).astype(np.int32)),
    "cast rounds": ("Cast", [X * 90], np.clip(np.rint(X * 90), -128, 127).astype(np.int8)),
    "shape": ("Shape", [X], ints(X.shape)),
    "shuffle": ("ChannelShuffle", [normal(2, 6, 2)], normal(2, 6, 2)[:, [0, 3, 1, 4, 2, 5]], (1, 2)),
    "gather axis": ("Gather", [X, ints([3, 0])], X[..., [3, 0]], (-1,)),
    "gather nd": ("GatherNd", [X, ints([[1, 2], [0, 1]])], X[[1, 0], [2, 1]]),
    "reverse": ("ReverseV2", [X, ints([0, -1])], X[::-1, :, ::-1]),
    "tile": ("Tile", [X], np.tile(X, (1, 2, 3)), (ints([1, 2, 3]),)),
    "reflect": ("Pad", [GRID], np.pad(GRID, ((2, 1), (0, 2)), "reflect"), (ints([2, 1, 0, 2]), 0.0, enum(1))),
    "symmetric": ("Pad", [GRID], np.pad(GRID, ((2, 1), (0, 2)), "symmetric"), (ints([2, 1, 0, 2]), 0.0, enum(2))),
    "one spatial axis": ("SpaceToBatchNd", [GRID[None]], np.stack([GRID[::2], GRID[1::2]]), (ints([2]), ints([0, 0]))),
    **{
        f"scatter {k}": ("ScatterNd", [GRID, ROWS, normal(2, 3)], scattered(f), (enum(k),))
        for k, f in enumerate([lambda _, new: new, np.add, np.subtract, np.maximum, np.minimum])
    },
    "into zeros": ("ScatterNd", [ints([4, 3]), ROWS, normal(2, 3)], scattered(np.add, 0 * GRID), (enum(0), False)),
    "matmul": ("BatchMatMul", [X, normal(4, 5)], X @ normal(4, 5), ()),
    "transposed": ("BatchMatMul", [X, normal(2, 5, 3)], X.mT @ normal(2, 5, 3).mT, (True, True)),
    "channels last": (
        "BatchMatMul",
        [normal(1, 3, 4, 2), normal(1, 4, 5, 2)],
        np.einsum("nijc,njkc->nikc", normal(1, 3, 4, 2), normal(1, 4, 5, 2)),
        (None, None, None, None, NHWC, NHWC),
    ),
    **{
        f"adjoint {n}": ("BatchMatMul", [m, np.eye(n, dtype=np.float32)], adjugate(m), (None, None, True))
        for n, m in [(n, normal(2, n, n)) for n in (1, 2, 3, 4)]
    },
    "dense": ("FullyConnected", [X, normal(5, 4), normal(5)], X @ normal(5, 4).T + normal(5), (True, True)),
    # The earliest files have these.
    "abs": ("Abs", [X], np.abs(X)),
    "rsqrt": ("Rsqrt", [A], A**-0.5),
    "equal": ("Equal", [np.rint(X), np.rint(B)], np.rint(X) == np.rint(B)),
    "greater": ("Greater", [X, B], X > B),
    "bilinear": ("ResizeBilinear", [X[None]], X[None, :, ::2], (2, 2, NHWC, True)),
    "merger": ("Merger", [GRID, B.T], np.vstack([GRID, B.T]), (0, 2, 2, [(ints([0, 0]),), (ints([4, 0]),)])),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_layer(name):
    check(*CASES[name])


def test_concat_follows_origins_along_several_axes():
    parts = [GRID[1:, 2:], GRID[:1], GRID[1:, :2]]
    origins = [(ints(origin),) for origin in ([1, 2], [0, 0], [1, 0])]
    check("Concat", [np.ascontiguousarray(part) for part in parts], GRID, (1, 3, 2, origins), given=3)


@pytest.mark.parametrize("layout", [NDHWC, NCDHW])
def test_three_dimensions(layout):
    def laid_out(x):
        return np.ascontiguousarray(x if layout == NDHWC else np.moveaxis(x, -1, 1))

    x, weights, bias = normal(1, 5, 4, 6, 2), normal(2, 3, 2, 2, 3), normal(3)
    padded = np.pad(x, ((0, 0), (0, 1), (2, 0), (1, 1), (0, 0)))
    windows = sliding_window_view(padded, (2, 3, 2), (1, 2, 3))[:, ::2, :, ::3]
    pads, strides = (1, 1, 2, 0, 0, 1), (3, 1, 2)
    want = np.einsum("nzyxidhw,dhwio->nzyxo", windows, weights) + bias
    check("Convolution3d", [laid_out(x), weights, bias], laid_out(want), (*pads, *strides, 1, 1, 1, True, layout))
    pool = (enum(1), *pads, 2, 3, 2, *strides, enum(0), enum(0), layout)
    check("Pooling3d", [laid_out(x)], laid_out(windows.mean((5, 6, 7))), pool)


def test_weights_as_inputs():
    x, weights, depthwise = normal(1, 4, 5, 3), normal(2, 2, 3, 3), normal(1, 2, 3, 6)
    windows = sliding_window_view(x, (2, 3), (1, 2))
    plain = (0, 0, 0, 0, 1, 1, None, None, False)
    check("Convolution2d", [x, weights], np.einsum("nyxihw,ohwi->nyxo", windows, weights), (*plain, NHWC), given=2)
    want = np.einsum("nyxohw,hwo->noyx", windows.repeat(2, 3), depthwise[0])
    check("DepthwiseConvolution2d", [np.moveaxis(x, 3, 1).copy(), depthwise], want, (*plain, NCHW))


def test_scales_for_each_channel_on_a_constant_layer():
    x, weights = (normal(1, 2, 2, 3) * 30).astype(np.int8), (normal(1, 1, 1, 3) * 30).astype(np.int8)
    scales, bias = np.float32([0.01, 0.02, 0.03]), ints([100, -200, 300])
    want = np.rint(((x - 3.0) * weights + bias) * 0.1 * scales / 0.07 - 2).clip(-128, 127).astype(np.int8)
    net = Network()
    inputs = [net.input(x, scale=0.1, zero_point=3), net.constant(weights, scales=scales, axis=3), bias]
    net.returns(
        *net.add("DepthwiseConvolution2d", inputs, [info(want, 0.07, -2)], (0, 0, 0, 0, 1, 1, 1, 1, True, NHWC))
    )
    np.testing.assert_array_equal(net.run()[0], want)


def test_transposed_convolution_takes_its_shape_from_the_output():
    x, want = normal(1, 2, 2, 1), np.zeros((1, 4, 3, 1), np.float32)
    want[:, ::2, ::2] = 3 * x
    check("TransposeConvolution2d", [x], want, (0, 0, 0, 0, 2, 2, False, NHWC), const_tensor(np.float32([[[[3]]]])))


def test_normalization_within_channels_last():
    x = normal(1, 3, 4, 2)
    sums = sliding_window_view(np.pad(x * x, ((0, 0), (1, 1), (1, 1), (0, 0))), (3, 3), (1, 2)).sum((4, 5))
    check("Normalization", [x], x / (2 + 0.5 * sums) ** 0.75, (enum(1), enum(0), 3, 0.5, 0.75, 2.0, NHWC))


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("has_states", [False, True])
def test_sequence_lstm(time_major, has_states):
    x, hidden, cell = normal(5, 2, 3), normal(2, 4), normal(4, 2).T.copy()
    weights, recurrent, biases = normal(4, 4, 3), normal(4, 4, 4), normal(4, 4)
    net = Network()
    inputs = [net.input(x if time_major else x.swapaxes(0, 1).copy()), net.input(hidden), net.input(cell)]
    steps = []
    for step in x:
        i, f, c, o = step @ weights.mT + hidden @ recurrent.mT + biases[:, None]
        cell = cell / (1 + np.exp(-f)) + np.tanh(c) / (1 + np.exp(-i))
        hidden = np.tanh(cell) / (1 + np.exp(-o))
        steps.append(hidden)
    want = [hidden, cell, np.stack(steps, 0 if time_major else 1)][0 if has_states else 2 :]
    tensors = [*weights[1:], *recurrent[1:], *biases[1:], weights[0], recurrent[0], None, biases[0]]
    parameters = tuple(None if tensor is None else const_tensor(tensor) for tensor in tensors)
    descriptor = (4, 0.0, 0.0, False, False, False, False, time_major)
    net.returns(*net.add("UnidirectionalSequenceLstm", inputs, want, descriptor, parameters))
    for got, wanted in zip(net.run(), want, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)


def test_an_input_may_be_seen_with_another_shape():
    net = Network()
    column = (*net.input(B.ravel()), info(B))
    net.returns(*net.add("ElementwiseBinary", [X, column], [X], (enum(0),)))
    np.testing.assert_array_equal(net.run()[0], X + B)


def test_unspecified_sizes_are_free():
    net = Network()
    unknown = (ints([]), enum(1), 0.0, 0, None, 0, 0)
    net.returns(*net.add("Abs", [net.input(GRID, known=np.array([False, True]))], [unknown]))
    np.testing.assert_array_equal(net.run(normal(7, 3))[0], np.abs(normal(7, 3)))


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (("Future", [X], X), "layer type 99: this layer is not supported"),
        (("Activation", [X], X, (enum(13),)), "the activation 13 is unknown"),
        (("Convolution2d", [X[None]], X, ()), "the file lacks the weights"),
        (("ScatterNd", [GRID, ROWS, normal(2, 3)], GRID, (enum(0), True, 1, True)), "an axis is not supported"),
        (("Concat", [GRID, GRID], GRID, (0, 2, 2, [(ints([0, 0]),), (ints([2, 0]),)])), "overlaps another"),
    ],
)
def test_refusals(case, reason):
    with pytest.raises(Refusal, match=reason):
        check(*case)
