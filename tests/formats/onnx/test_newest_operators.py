"""Opsets 28 and 29, where ONNX's node tests leave gaps. ONNX Runtime lacks these, so the oracle is ONNX's evaluator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from oracle import assert_agrees, assert_refused, integers, normal, outputs_of, parse, single_node

# Elements and bytes in a block.
GGUF_FORMATS = {
    "q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24),
    "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176),
    "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq1_0": (256, 54),
    "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36),
}  # fmt: skip


def both_results(op, operands, **keywords):
    model, inputs = single_node(op, operands, version=29, **keywords)
    feeds = {port.name: array for port, array in zip(model.graph.input, inputs, strict=True)}
    with np.errstate(all="ignore"):
        return outputs_of(model, inputs), ReferenceEvaluator(model).run(None, feeds)


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_gguf_blocks(name):
    elements, size = GGUF_FORMATS[name]
    blocks = integers(np.uint8, 6 * size)
    assert_array_equal(*both_results("DequantizePacked", [blocks], format=f"gguf:{name}", shape=[3, 2 * elements]))


def test_a_format_with_a_codebook_is_refused_by_name():
    node = single_node("DequantizePacked", [integers(np.uint8, 66)], version=29, format="gguf:iq2_xxs", shape=[256])
    assert_refused(*node, "gguf:iq2_xxs")


@pytest.mark.parametrize("layout", [{"bits": 1}, {"bits": 7}, {"radix": 5, "group_size": 27}])
@pytest.mark.parametrize("word", [2, 12])
def test_codes_are_packed_and_unpacked(layout, word):
    codes = integers(np.uint8, 3, 41, 2, limit=layout.get("radix") or 2 ** layout["bits"])
    (words,), (expected,) = both_results("Pack", [codes], axis=1, output_type=word, **layout)
    assert_array_equal(words, expected)
    assert_array_equal(outputs_of(*single_node("Unpack", [words, np.int64(41)], version=29, axis=1, **layout)), [codes])


@pytest.mark.parametrize("op", ["Log1p", "Expm1"])
def test_small_arguments_keep_their_digits(op):
    x = np.float32([0, 1e-40, 1e-20, -3e-8, 1e-4, -0.3, 0.99, 1, -1, -2, 50, 3e38, np.inf, -np.inf, np.nan])
    assert_allclose(*both_results(op, [x]), rtol=1e-6)


@pytest.mark.parametrize("lengths", [(0, 2), (3, 0)])
def test_a_computed_zero_copies_a_size(lengths):
    """The first length is that of an input, and the second a count that depends on data."""
    model = parse("""(float[2, n, 3] x, bool[4] flags) => (float[?] a, float[?] b) <int64[1] rest = {-1}> {
        n = Shape<start=1, end=2>(x) first = Concat<axis=0>(n, rest) y = Reshape(x, first)
        sizes = Shape(y) a = Cast<to=1>(sizes)
        found = NonZero(flags) count = Shape<start=1>(found) second = Concat<axis=0>(count, rest)
        z = Reshape(flags, second) more = Shape(z) b = Cast<to=1>(more) }""")
    assert_agrees(model, [normal(2, lengths[0], 3), np.arange(4) < lengths[1]])
