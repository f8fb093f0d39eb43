"""The fused operators of optimised transformer exports."""

import json

import numpy as np
import onnx
import pytest
from oracle import assert_agrees, assert_refused, integers, normal, single_node

from command import ferrule

KEPT = np.int32([[1, 1, 1, 1, 1], [0, 1, 1, 0, 0]])
PADDING_MASKS = {
    "none": None,
    "flags": KEPT,
    "ends": np.int32([5, 3]),
    "ends_and_starts": np.int32([5, 4, 0, 2]),
    "flags_for_each_query": KEPT[:, None] * np.int32(integers(np.uint8, 5, 5, limit=4) > 0) | np.eye(5, dtype=np.int32),
}


@pytest.mark.parametrize("mask", PADDING_MASKS)
def test_attention_takes_each_kind_of_padding_mask(mask):
    operands = [normal(2, 5, 6), normal(6, 20), normal(20), PADDING_MASKS[mask], None, normal(1, 2, 5, 5)]
    attributes = {"num_heads": 2, "qkv_hidden_sizes": [8, 8, 4]}
    assert_agrees(*single_node("com.microsoft.Attention", operands, fed=(0, 3), **attributes))


def test_causal_attention_continues_from_its_past():
    operands = [normal(2, 2, 8), normal(8, 24) / 3, normal(24), KEPT, normal(2, 2, 2, 3, 4)]
    assert_agrees(*single_node("com.microsoft.Attention", operands, (0, 3), 2, num_heads=2, unidirectional=1))


def test_quantised_attention():
    scales = [np.float32(0.01), np.abs(normal(24)) / 100]
    weights = integers(np.int8, 8, 24) // 2
    operands = [integers(np.uint8, 2, 5, 8), weights, normal(24), *scales, np.int32([5, 2]), np.uint8(120)]
    assert_agrees(*single_node("com.microsoft.QAttention", operands, num_heads=2))


@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention_with_a_cache(causal):
    new = [normal(2, 2, 8, seed=seed) for seed in range(3)]
    past = [normal(2, 2, 3, 4, seed=seed) for seed in range(2)]
    operands = [*new, normal(24), KEPT, normal(2, 1, 2, 5), *past]
    attributes = {"num_heads": 2, "unidirectional": causal, "scale": 0.3}
    assert_agrees(*single_node("com.microsoft.MultiHeadAttention", operands, (0, 1, 2, 6, 7), 3, **attributes))


def test_multi_head_attention_reuses_projected_keys():
    operands = [normal(2, 1, 8), normal(2, 2, 5, 4), normal(2, 2, 5, 4, seed=1), normal(24)]
    assert_agrees(*single_node("com.microsoft.MultiHeadAttention", operands, (0, 1, 2), num_heads=2))


def grouped_operands(batch, tokens, past, packed=False):
    new = [normal(batch, tokens, 64), normal(batch, tokens, 32), normal(batch, tokens, 32, seed=1)]
    cache = [normal(batch, 2, past, 16, seed=seed) for seed in range(2)]
    lengths = [np.full(batch, past + tokens - 1, np.int32), np.array(past + tokens, np.int32)]
    angles = normal(16, 8)
    return [
        *([np.concatenate(new, -1), None, None] if packed else new),
        *cache,
        *lengths,
        np.cos(angles),
        np.sin(angles),
    ]


def grouped_attention(operands, outputs=3, **attributes):
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, **attributes}
    return single_node("com.microsoft.GroupQueryAttention", operands, range(7), outputs, **attributes)


@pytest.mark.parametrize(("batch", "tokens", "past"), [(2, 5, 0), (2, 1, 6), (1, 3, 4)])
@pytest.mark.parametrize(
    "attributes", [{}, {"local_window_size": 3, "rotary_interleaved": 1}, {"softcap": 1.5, "scale": 0.4}], ids=str
)
def test_group_query_attention(batch, tokens, past, attributes):
    assert_agrees(*grouped_attention(grouped_operands(batch, tokens, past, packed=not attributes), **attributes))


def test_each_batch_entry_has_its_own_place_in_a_cache_with_room_to_spare():
    operands = grouped_operands(2, 1, 8)
    operands[5:7] = np.int32([2, 5]), np.array(6, np.int32)
    model, inputs = grouped_attention(operands)
    del model.graph.output[1:]  # What lies beyond each entry's end is not defined.
    assert_agrees(model, inputs)


def test_an_option_of_group_query_attention_is_refused_by_name():
    assert_refused(*grouped_attention(grouped_operands(1, 1, 2), qk_output=1), "qk_output")


@pytest.mark.parametrize("positions", [np.array([3]), np.array([[0, 1, 2], [7, 4, 5]])], ids=["offset", "each"])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [((2, 3, 16), {}), ((2, 2, 3, 8), {"interleaved": 1}), ((2, 3, 24), {"num_heads": 2, "rotary_embedding_dim": 8})],
)
def test_rotary_embedding(shape, attributes, positions):
    operands = [normal(*shape), positions, normal(8, 4), normal(8, 4, seed=1)]
    assert_agrees(*single_node("com.microsoft.RotaryEmbedding", operands, (0, 1), **attributes))


def test_embedding_with_a_norm():
    ids = [integers(np.int32, 2, 5, limit=limit) for limit in (9, 2)]
    operands = [*ids, normal(9, 8), normal(6, 8), normal(2, 8), normal(8), normal(8, seed=1), np.sort(KEPT)[:, ::-1]]
    assert_agrees(*single_node("com.microsoft.EmbedLayerNormalization", operands, (0, 1, 7), 3))


def test_quantised_embedding_with_a_norm():
    ids = [integers(np.int32, 2, 5, limit=limit) for limit in (9, 2)]
    parameters = [integers(np.uint8, *shape) for shape in [(9, 8), (6, 8), (2, 8), (8,), (8,)]]
    scales, zero_points = np.float32([0.01, 0.02, 0.03, 0.004, 0.005]), np.uint8([100, 110, 120, 130, 140])
    operands = [*ids, *parameters, None, *scales, *zero_points]
    assert_agrees(*single_node("com.microsoft.QEmbedLayerNormalization", operands, (0, 1), 2))


def test_linear_attention():
    gates = [-np.abs(normal(2, 3, 2)), np.abs(normal(2, 3, 1)) / 4]
    operands = [normal(2, 3, 16), normal(2, 3, 8) / 2, normal(2, 3, 6), normal(2, 2, 4, 3), *gates]
    assert_agrees(*single_node("com.microsoft.LinearAttention", operands, range(6), 2, q_num_heads=4, kv_num_heads=2))


@pytest.mark.parametrize(
    ("op", "vectors"),
    [
        ("com.microsoft.SkipLayerNormalization", 3),
        ("com.microsoft.SkipSimplifiedLayerNormalization", 2),
    ],
)
def test_a_norm_after_a_sum(op, vectors):
    operands = [normal(2, 3, 8), normal(2, 3, 8, seed=1), *(normal(8, seed=seed) for seed in range(vectors))]
    assert_agrees(*single_node(op, operands, (0, 1), epsilon=1e-3))


@pytest.mark.parametrize(
    ("op", "others", "attributes"),
    [
        ("SimplifiedLayerNormalization", [normal(8)], {"epsilon": 1e-3}),
        ("com.microsoft.BiasGelu", [normal(8)], {}),
        ("com.microsoft.FastGelu", [normal(8)], {}),
        ("com.microsoft.Gelu", [], {}),
        ("com.microsoft.QuickGelu", [], {}),
        ("com.microsoft.FusedConv", [normal(2, 3, 2)], {"activation": "Clip", "activation_params": [-1.0, 2.0]}),
        ("com.microsoft.CausalConvWithState", [normal(3, 1, 4)], {"ndim": 1, "activation": "silu", "outputs": 2}),
        ("com.microsoft.TransposeMatMul", [normal(5, 8)], {"transB": 1}),
        ("com.microsoft.FusedMatMul", [normal(3, 5, 8)], {"transB": 1, "alpha": 0.5}),
        ("com.microsoft.FusedMatMul", [normal(3, 3, 2)], {"transA": 1, "transBatchA": 1}),
    ],
)
def test_fused_layers(op, others, attributes):
    assert_agrees(*single_node(op, [normal(3, 3, 8), *others], **attributes))


def test_a_dense_layer_with_its_activation():
    activation = {"activation": "LeakyRelu", "activation_alpha": 0.2}
    assert_agrees(*single_node("com.microsoft.FusedGemm", [normal(3, 8), normal(8, 4), normal(4)], **activation))


def test_causal_attention_takes_memory_in_line_with_its_length(model):
    path = model("(float[1, 1, n, 16] x) => (float[1, 1, n, 16] y) { y = Attention<is_causal=1>(x, x, x) }")
    graph = onnx.load(path)
    graph.opset_import[0].version = 23
    onnx.save(graph, path)
    report = json.loads(ferrule("bench", path, "--shape", "1x1x4096x16", "--seconds", 0, "--threads", 1, "--json"))
    assert report["arena_bytes"] < 4 << 20
