import numpy as np
import pytest
from oracle import assert_agrees, assert_refused, integers, normal, single_node

IMAGE = [integers(np.uint8, 2, 4, 5, 4), np.float32(0.05), np.uint8(120)]
OTHER = [integers(np.uint8, 1, 4, 5, 4), np.float32(0.03), np.uint8(10)]
MATRIX = [integers(np.uint8, 3, 8), np.float32(0.05), np.uint8(120)]
RESULT = [np.float32(0.11), np.uint8(100)]
BIAS = np.int32([900, -4000, 0, 77])


def weights(*shape):
    """With 4 scales. The halved range keeps clear of the peer's saturating products."""
    return [integers(np.int8, *shape) // 2, np.float32([0.002, 0.004, 0.001, 0.003]), np.zeros(4, np.int8)]


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("QLinearConv", [*IMAGE, *weights(4, 2, 3, 3), *RESULT, BIAS], {"group": 2, "pads": [1, 0, 1, 2]}),
        ("QLinearMatMul", [*MATRIX, *weights(8, 4), *RESULT], {}),
        ("com.microsoft.QLinearConv", [*IMAGE, *weights(4, 4, 2, 2), *RESULT], {"channels_last": 1}),
        ("com.microsoft.QGemm", [*MATRIX, *weights(4, 8), BIAS, *RESULT], {"transB": 1, "alpha": 2.0}),
        ("com.microsoft.QLinearAdd", [*IMAGE, *OTHER, *RESULT], {}),
        ("com.microsoft.QLinearMul", [*IMAGE, *OTHER, *RESULT], {}),
        ("com.microsoft.QLinearSigmoid", [*IMAGE, np.float32(1 / 256), np.uint8(0)], {}),
        ("com.microsoft.QLinearLeakyRelu", [*IMAGE, *RESULT], {"alpha": 0.3}),
        ("com.microsoft.QLinearSoftmax", [*IMAGE, np.float32(1 / 256), np.uint8(0)], {"opset": 13, "axis": 2}),
        ("com.microsoft.QLinearAveragePool", [*IMAGE, *RESULT], {"kernel_shape": [3, 2], "pads": [1, 1, 1, 0]}),
        ("com.microsoft.QLinearGlobalAveragePool", [*IMAGE, *RESULT], {"channels_last": 1}),
        ("com.microsoft.QLinearConcat", [*RESULT, *IMAGE, *OTHER], {"axis": 0}),
        ("com.microsoft.QLinearWhere", [normal(2, 4, 5, 4) > 0, *IMAGE, *OTHER, *RESULT], {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_quantised_operator_is_within_a_step(op, operands, attributes):
    assert_agrees(*single_node(op, operands, (2,) if op.endswith("Concat") else (0,), **attributes), tolerance=1)


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        ("QGemm", [*MATRIX, *weights(8, 4), BIAS]),
        ("DynamicQuantizeMatMul", [normal(2, 3, 8), *weights(8, 4), normal(4)]),
        (
            "MatMulIntegerToFloat",
            [MATRIX[0], weights(8, 4)[0], MATRIX[1], weights(8, 4)[1], MATRIX[2], None, normal(4)],
        ),
    ],
)
def test_integer_products_with_real_results(op, operands):
    assert_agrees(*single_node(f"com.microsoft.{op}", operands))


def few_bits(bits, zero_points, bias=None, **changes):
    """40 rows in blocks of 16 leave the last block, and the last byte of zero points, part empty."""
    operands = [normal(2, 3, 40), integers(np.uint8, 5, 3, 2 * bits), normal(5, 3) / 2**bits, zero_points, None, bias]
    attributes = {"K": 40, "N": 5, "bits": bits, "block_size": 16, **changes}
    return single_node("com.microsoft.MatMulNBits", operands, **attributes)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("symmetric", [True, False])
def test_weights_of_few_bits(bits, symmetric):
    assert_agrees(*few_bits(bits, None if symmetric else integers(np.uint8, 5, (3 * bits + 7) // 8), normal(5)))


def test_zero_points_need_not_be_whole():
    assert_agrees(*few_bits(4, normal(5, 3) + 8))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"N": 6}, "weights of shape .* do not suit"), ({"block_size": 0}, "block_size=0 is not positive")],
)
def test_packed_weights_must_suit_their_attributes(changes, message):
    assert_refused(*few_bits(4, None, **changes), message)


@pytest.mark.parametrize("book", [0, 1])
def test_weights_from_a_code_book(book):
    operands = [normal(3, 24), integers(np.uint8, 120), normal(15)]
    assert_agrees(*single_node("com.microsoft.MatMulBnb4", operands, K=24, N=10, block_size=16, quant_type=book))


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("symmetric", [True, False])
def test_a_table_of_few_bits(bits, symmetric):
    zero_points = None if symmetric else integers(np.uint8, 6, bits // 4)
    operands = [integers(np.uint8, 6, 4 * bits), np.array([[5, 0], [-2, 5]]), normal(6, 2), zero_points]
    assert_agrees(*single_node("com.microsoft.GatherBlockQuantized", operands, (1,), bits=bits, block_size=16))
