"""Corners of the operators' text that ONNX's own node tests leave out."""

import numpy as np
import onnx
import pytest
from oracle import assert_agrees, assert_refused, normal, outputs_of, single_node

SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0, 0.5, -0.5, 2])


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("Clip", [SPECIAL], {"version": 10}),
        ("Einsum", [normal(2, 1), normal(3, 4)], {"equation": "ij,jk->ik"}),
        ("Einsum", [normal(2, 1), normal(1, 2)], {"equation": "ij,ij->"}),
        ("Hardmax", [normal(2, 0)], {}),
        ("Hardmax", [np.float32([[-np.inf, -np.inf]])], {}),
        ("Shrink", [SPECIAL], {"lambd": -1.0, "bias": 0.25}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_corner_agrees(op, operands, attributes):
    assert_agrees(*single_node(op, operands, **attributes))


def test_a_product_of_integers_takes_only_whole_factors():
    operands = [np.array([[4, 6]]), np.array([[1], [2]]), np.array([4])]
    assert outputs_of(*single_node("Gemm", operands, alpha=2.0, beta=-1.0))[0].tolist() == [[28]]
    assert_refused(*single_node("Gemm", operands, alpha=0.5), "alpha=0.5 is not supported on int64")


@pytest.mark.parametrize(
    ("op", "others", "attributes", "expected"),
    [
        ("MaxPool", [], {"kernel_shape": [2], "strides": [2], "auto_pad": "VALID", "ceil_mode": 1}, [2]),
        ("MaxPool", [], {"kernel_shape": [2], "dilations": [2], "auto_pad": "SAME_UPPER"}, [2, 3, 2]),
        ("ConvTranspose", [np.float32([[[1]]])], {"strides": [2], "auto_pad": "SAME_UPPER"}, [1, 0, 2, 0, 3, 0]),
        ("Resize", [None, np.float32([1, 1, 1.25])], {"mode": "linear"}, [1, 1.7, 2.5]),
    ],
)
def test_the_text_wins_where_onnx_runtime_departs_from_it(op, others, attributes, expected):
    result = outputs_of(*single_node(op, [np.float32([[[1, 2, 3]]]), *others], **attributes))[0]
    np.testing.assert_allclose(result, [[expected]], rtol=1e-6)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "expected"),
    [
        ("ArgMin", [np.float32([-1, np.nan])], {}, [1]),
        ("Cast", [np.float32([np.nan, -1, 300])], {"to": onnx.TensorProto.UINT8}, [0, 0, 255]),
        ("Div", [np.int32([7, -7]), np.int32([0, 2])], {}, [0, -3]),
        ("MaxPool", [np.float32([[[1, np.nan, 3, 2]]])], {"kernel_shape": [2]}, [[[np.nan, np.nan, 3]]]),
        ("QuantizeLinear", [np.float32([np.nan]), np.float32(1), np.int8(3)], {}, [3]),
        ("ReduceMax", [np.float32([1, np.nan, 3])], {}, [np.nan]),
    ],
)
def test_where_the_text_is_silent(op, operands, attributes, expected):
    np.testing.assert_array_equal(outputs_of(*single_node(op, operands, **attributes))[0], expected)


def test_the_overhang_of_ceil_mode_is_not_counted_as_padding():
    window = {"kernel_shape": [5] * 3, "strides": [3] * 3, "dilations": [2] * 3}
    assert_agrees(*single_node("AveragePool", [normal(1, 1, 32, 32, 32)], count_include_pad=1, ceil_mode=1, **window))
