"""Mixtures of experts, and the rarer forms of weights in blocks and of caches, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import ferrule

EXPERTS, WIDTH, INNER, TOKENS = 5, 64, 96, 7


def both(kind, inputs, constants, **attributes):
    """The results of one node in ferrule and in ONNX Runtime. A constant may be None."""
    names = [*inputs, *("" if value is None else f"c{k}" for k, value in enumerate(constants))]
    node = helper.make_node(kind, names, ["y"], domain="com.microsoft", **attributes)
    ports = [helper.make_tensor_value_info(name, 1, value.shape) for name, value in inputs.items()]
    stored = [numpy_helper.from_array(value, f"c{k}") for k, value in enumerate(constants) if value is not None]
    graph = helper.make_graph([node], "g", ports, [helper.make_tensor_value_info("y", 1, None)], stored)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    content = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    return ferrule.load(content).run(inputs)["y"], onnxruntime.InferenceSession(content).run(None, inputs)[0]


def normal(random, *shape):
    return random.normal(size=shape).astype(np.float32)


def nibbles(rows):
    return np.stack([rows & 15, rows >> 4], -1).reshape(len(rows), -1).astype(float)


def routed(random):
    return {"x": normal(random, TOKENS, WIDTH), "router": normal(random, TOKENS, EXPERTS)}


GATED = {"activation_type": "swiglu", "swiglu_fusion": 1}
CLAMPED = GATED | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.7}


@pytest.mark.parametrize("normalize", [0, 1])
@pytest.mark.parametrize("options", [GATED, CLAMPED, *({"activation_type": x} for x in ("relu", "gelu", "silu"))])
def test_experts_of_floats(options, normalize):
    random = np.random.default_rng(0)
    first = INNER * (2 if "swiglu_fusion" in options else 1)
    layers = [normal(random, EXPERTS, first, WIDTH) / 8, normal(random, EXPERTS, first)]
    layers += [normal(random, EXPERTS, WIDTH, INNER) / 8, normal(random, EXPERTS, WIDTH)]
    got, want = both("MoE", routed(random), layers, k=2, normalize_routing_weights=normalize, **options)
    np.testing.assert_allclose(got, want, atol=1e-4)


@pytest.mark.parametrize("normalize", [0, 1])
@pytest.mark.parametrize(("bits", "block"), [(4, 0), (8, 0), (4, 16), (4, 32)])
def test_quantised_experts(bits, block, normalize):
    random = np.random.default_rng(0)
    layers = []
    for rows, depth in ((2 * INNER, WIDTH), (WIDTH, INNER)):
        grid = (EXPERTS, rows, depth // block) if block else (EXPERTS, rows)
        layers.append(random.integers(0, 256, (EXPERTS, rows, depth * bits // 8), np.uint8))
        layers += [random.uniform(0.2, 0.4, grid).astype(np.float32) / 2**bits, normal(random, EXPERTS, rows)]
    options = CLAMPED | {"k": 3, "expert_weight_bits": bits} | ({"block_size": block} if block else {})
    got, want = both("QMoE", routed(random), layers, normalize_routing_weights=normalize, **options)
    np.testing.assert_allclose(got, want, atol=1e-4)


@pytest.mark.parametrize("fills_blocks", [True, False])
def test_terms_that_are_dealt_out_to_blocks(fills_blocks):
    random = np.random.default_rng(0)
    blocks = random.permutation(np.arange(96) // 32) if fills_blocks else random.integers(0, 3, 96)
    codes, zero_points = (random.integers(0, 256, shape, np.uint8) for shape in ((6, 3, 16), (6, 2)))
    x, scales, sizes = normal(random, 2, 96), normal(random, 6, 3), {"K": 96, "N": 6, "bits": 4, "block_size": 32}
    got, want = both("MatMulNBits", {"x": x}, [codes, scales, None, blocks.astype(np.int32)], **sizes)
    np.testing.assert_allclose(got, want, atol=1e-3)
    # With packed zero points too, ONNX Runtime departs from the operator's formula.
    got, _ = both("MatMulNBits", {"x": x}, [codes, scales, zero_points, blocks.astype(np.int32)], **sizes)
    weights = (nibbles(codes) - nibbles(zero_points)[:, blocks]) * scales[:, blocks]
    np.testing.assert_allclose(got, x @ weights.T, atol=1e-3)


def test_rounding_the_input_errs_by_at_most_half_a_step_for_each_term():
    random = np.random.default_rng(0)
    x, scales = normal(random, 5, 128) ** 3, normal(random, 40, 4)
    codes = random.integers(0, 256, (40, 4, 16), np.uint8)
    got, _ = both("MatMulNBits", {"x": x}, [codes, scales], K=128, N=40, bits=4, block_size=32, accuracy_level=4)
    weights = (nibbles(codes) - 8) * np.repeat(scales, 32, axis=1)
    steps = np.repeat(abs(x).reshape(5, 4, 32).max(-1) / 127, 32, axis=1)
    errors = abs(got - x @ weights.T)
    assert np.all(errors <= steps / 2 @ abs(weights).T)
    assert errors.max() > 1e-2
