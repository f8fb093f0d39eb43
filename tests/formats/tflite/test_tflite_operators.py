"""Operators against LiteRT."""

import numpy as np
import pytest

from tflite_writer import (
    Model,
    Subgraph,
    assert_close,
    assert_like_litert,
    assert_refused,
    command,
    ints,
    normal,
    one_operator,
    quantization,
    run_ferrule,
    schema,
)

ONE = np.float32(1)
VALID = schema.Padding.VALID
SEGMENTS = (normal(2, 2, 3), ints([[2, -1], [0, 2]]), ints(4))
CONV_3D = schema.Conv3DOptionsT(strideD=1, strideH=2, strideW=3)


def case(name, *inputs, **keywords):
    return pytest.param(name, inputs, keywords, id=name)


@pytest.mark.parametrize(
    ("name", "inputs", "keywords"),
    [
        case("BATCH_TO_SPACE_ND", normal(12, 2, 3, 2), ints([2, 3]), ints([[1, 0], [2, 1]])),
        case("BITCAST", ints([[1, -2, 70000]]), dtype=np.int16),
        case("BITCAST", np.uint8([[1, 2, 3, 250]]), dtype=np.int32),
        case("BITWISE_XOR", ints([5, -3]), ints([6])),
        case("BROADCAST_ARGS", ints([3, 1]), ints([2, 1, 4]), given=2),
        case("BUCKETIZE", np.float32([-1, 0, 0.5, 9]), options=schema.BucketizeOptionsT([0.0, 1.0]), dtype=np.int32),
        case("CAST", normal(2, 3), dtype=np.float16),
        case("CONV_3D", normal(1, 3, 5, 7, 2), normal(2, 3, 2, 2, 4), normal(4), options=CONV_3D),
        case("CONV_3D_TRANSPOSE", ints([1, 3, 4, 6, 4]), normal(2, 3, 2, 4, 2), normal(1, 3, 2, 2, 2), given=3,
             options=CONV_3D, dtype=np.float32),
        case("DEPTH_TO_SPACE", normal(2, 2, 3, 8), options=schema.DepthToSpaceOptionsT(2)),
        case("DILATE", normal(2, 3), ints([3, 2]), ONE),
        case("DYNAMIC_UPDATE_SLICE", normal(2, 5, 3), normal(2, 2, 3), ints([7, 4, -1]), given=3),
        case("DYNAMIC_UPDATE_SLICE", normal(4, 5), normal(2, 2), ints([1, 2]), given=3),
        case("FAKE_QUANT", normal(40), options=schema.FakeQuantOptionsT(min=-0.9, max=1.3, numBits=4)),
        case("GATHER", normal(2, 3, 4), ints([[3, 0], [1, 1]]), options=schema.GatherOptionsT(axis=-1, batchDims=-1)),
        case("MATRIX_DIAG", normal(2, 3)),
        case("MATRIX_SET_DIAG", normal(2, 4, 3), normal(2, 3), given=2),
        case("MATRIX_SET_DIAG", normal(2, 4), normal(2), given=2),
        case("ONE_HOT", ints([[0, -1], [2, 5]]), ints(3), ONE, -ONE, dtype=np.float32,
             options=schema.OneHotOptionsT(1)),
        case("RANGE", np.float32(0), np.float32(0.3), np.float32(0.1), given=3),
        case("RANGE", np.float32(0), np.float32(2.1), np.float32(0.7), given=3),
        case("RANGE", np.float32(5), np.float32(0), np.float32(-2), given=3),
        case("REVERSE_SEQUENCE", normal(4, 2, 3), ints([4, 0, 2]), options=schema.ReverseSequenceOptionsT(0, 2)),
        case("RIGHT_SHIFT", ints([[-17], [17]]), ints([2, -2, 40])),
        case("SCATTER_ND", ints([[1], [3], [1]]), normal(3, 2), ints([4, 2]), given=2, dtype=np.float32),
        case("SEGMENT_SUM", normal(4, 2), ints([0, 0, 1, 2]), given=2),
        case("SLICE", normal(4, 5), ints([1, 2]), ints([-1, 2]), given=3),
        case("SPACE_TO_BATCH_ND", normal(2, 3, 4, 2), ints([2, 3]), ints([[1, 0], [2, 0]]), given=3),
        case("SPACE_TO_DEPTH", normal(2, 4, 6, 2), options=schema.SpaceToDepthOptionsT(2)),
        case("SPARSE_TO_DENSE", ints([[0, 1], [2, 0]]), ints([3, 2]), normal(2), ONE, dtype=np.float32,
             options=schema.SparseToDenseOptionsT()),
        case("SPARSE_TO_DENSE", ints([0, 3]), ints([5]), ints(7), ints(-1), options=schema.SparseToDenseOptionsT()),
        case("STABLEHLO_GATHER", normal(3, 4, 2), np.int64([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [9, 9]]]),
             given=2, options=schema.StablehloGatherOptionsT([2, 3], [0], [1, 0], 2, [1, 2, 2]), shape=[2, 3, 2, 2]),
        case("STABLEHLO_PAD", normal(3, 4), ONE, options=schema.StablehloPadOptionsT([1, -1], [-2, 2], [2, 0])),
        case("STRIDED_SLICE", normal(4, 5), ints([-1, 1]), ints([0, 4]), ints([1, 2]), given=3,
             options=schema.StridedSliceOptionsT(shrinkAxisMask=1)),
        case("TRANSPOSE_CONV", ints([1, 7, 6, 3]), normal(3, 3, 2, 2), normal(1, 3, 3, 2), given=3, dtype=np.float32,
             options=schema.TransposeConvOptionsT(padding=VALID, strideW=2, strideH=2)),
        case("UNSORTED_SEGMENT_MAX", *SEGMENTS, given=2),
        case("UNSORTED_SEGMENT_MIN", *SEGMENTS, given=2),
        case("UNSORTED_SEGMENT_PROD", *SEGMENTS, given=2),
        case("UNSORTED_SEGMENT_SUM", *SEGMENTS, given=3),
        case("WHERE", normal(3, 4) > 0, dtype=np.int64),
    ],
)  # fmt: skip
def test_one_operator(name, inputs, keywords):
    assert_like_litert(*one_operator(name, *inputs, **keywords))


@pytest.mark.parametrize(("name", "constants"), [("UNIQUE", []), ("TOPK_V2", [ints(3)])])
def test_values_and_their_indices(name, constants):
    x = np.float32([3, 1, 3, 7, 1])
    model = Model()
    graph = model.main
    options = schema.UniqueOptionsT(schema.TensorType.INT32) if name == "UNIQUE" else None
    graph.returns(*graph.node(name, [graph.input(x), *constants], [graph.tensor(), graph.tensor(np.int32)], options))
    assert_like_litert(model, [x])


def combining_body(model, name):
    body = Subgraph(model)
    old, new = body.input(ONE), body.input(ONE)
    return body.returns(body.op(name, old, new) if name else new)


@pytest.mark.parametrize("combine", [None, "STABLEHLO_ADD", "STABLEHLO_MAXIMUM"])
def test_scatter_leaves_out_what_falls_outside(combine):
    indices = np.int64([[[0, 2], [1, 0], [2, 1]], [[0, 1], [2, 2], [0, 9]]])
    options = schema.StablehloScatterOptionsT(False, [2, 3], [0], [1, 0], 2)
    model, inputs = one_operator(
        "STABLEHLO_SCATTER", normal(3, 4, 2), indices, normal(2, 3, 2, 2), given=3, options=options
    )
    options.updateComputationSubgraphIndex = combining_body(model, combine)
    assert_like_litert(model, inputs)


@pytest.mark.parametrize("combine", ["STABLEHLO_ADD", "STABLEHLO_MINIMUM"])
def test_reduce_window(combine):
    options = schema.StablehloReduceWindowOptionsT([2, 3], [2, 1], [2, 1], [1, 2], [1, 0, 2, -1])
    model, inputs = one_operator("STABLEHLO_REDUCE_WINDOW", normal(4, 7), np.float32(0.5), options=options)
    options.bodySubgraphIndex = combining_body(model, combine)
    assert_like_litert(model, inputs)


def test_complex_numbers_pass_between_operators():
    x = normal(2, 3)
    factors = (normal(3, 2) + 1j * normal(3, 2)[::-1]).astype(np.complex64)
    model = Model()
    graph = model.main
    z = graph.op("CAST", graph.input(x), dtype=np.complex64)
    z = graph.op("TRANSPOSE", z, ints([1, 0]), dtype=np.complex64)
    for _ in range(2):
        z = graph.op("MUL", z, factors, dtype=np.complex64, options=schema.MulOptionsT())
    graph.returns(graph.op("CAST", z))
    assert_like_litert(model, [x])


@pytest.mark.parametrize("crops", [[[0, 1], [0, 0]], [[3, 0], [1, 2]]])
def test_space_to_batch_round_a_convolution_becomes_a_dilation(crops):
    x = normal(2, 7, 8, 3)
    options = schema.Conv2DOptionsT(VALID, 1, 1, schema.ActivationFunctionType.RELU)
    model = Model()
    graph = model.main
    y = graph.op("SPACE_TO_BATCH_ND", graph.input(x), ints([2, 3]), ints([[2, 3], [3, 4]]))
    y = graph.op("CONV_2D", y, normal(4, 3, 3, 3), normal(4), options=options)
    graph.returns(graph.op("BATCH_TO_SPACE_ND", y, ints([2, 3]), ints(crops)))
    assert_like_litert(model, [x])
    assert "Transpose" not in command(model, "inspect")


@pytest.mark.parametrize("axis", [1, 2])
def test_a_dilation_along_one_axis(axis):
    x = normal(2, 10, 3)
    model = Model()
    graph = model.main
    y = graph.op("SPACE_TO_BATCH_ND", graph.input(x), ints([4]), ints([[8, 2]]))
    y = graph.op("EXPAND_DIMS", y, ints(axis))
    y = graph.op(
        "CONV_2D", y, np.expand_dims(normal(4, 3, 3), axis), normal(4), options=schema.Conv2DOptionsT(VALID, 1, 1)
    )
    y = graph.op("SQUEEZE", y, options=schema.SqueezeOptionsT([axis]))
    graph.returns(graph.op("BATCH_TO_SPACE_ND", y, ints([4]), ints([[0, 2]])))
    assert_like_litert(model, [x])
    assert "Transpose" not in command(model, "inspect")


@pytest.mark.parametrize("distance", [1, 2])
def test_two_slices_round_one_item_become_a_scatter(distance):
    model = Model()
    graph = model.main
    items, index = graph.input(normal(5, 2, 3)), graph.input(ints(0))
    joined = {"options": schema.ConcatenationOptionsT()}

    def vector(first, rest):
        entry = graph.op("RESHAPE", first, ints([1]), dtype=np.int32)
        return graph.op("CONCATENATION", entry, ints([rest, rest]), dtype=np.int32, **joined)

    head = graph.op("SLICE", items, ints([0, 0, 0]), vector(index, -1))
    tail = graph.op(
        "SLICE", items, vector(graph.op("ADD", index, ints(distance), dtype=np.int32), 0), ints([-1, -1, -1])
    )
    graph.returns(graph.op("CONCATENATION", head, normal(1, 2, 3), tail, **joined))
    assert_like_litert(model, *([normal(5, 2, 3), ints(k)] for k in (0, 2, 5 - distance)))
    assert ("ScatterNd" in command(model, "inspect")) == (distance == 1)


@pytest.mark.parametrize(("padding", "sizes"), [(schema.Padding.SAME, [(6, 5), (3, 8)]), (VALID, [(7, 8), (6, 9)])])
def test_a_run_gives_the_sizes_of_a_transposed_convolution(padding, sizes):
    model = Model()
    graph = model.main
    shape, x = graph.input(ints([1] * 4)), graph.input(normal(1, 1, 1, 2), shapeSignature=[1, -1, -1, 2])
    options = schema.TransposeConvOptionsT(padding, 2, 2)
    graph.returns(graph.op("TRANSPOSE_CONV", shape, normal(3, 3, 4, 2), x, options=options))
    runs = [
        [ints([1, *size, 3]), normal(1, *image, 2)]
        for size, image in zip(sizes, [(3, 3), (2, 4 - padding)], strict=True)
    ]
    assert_like_litert(model, *runs)


@pytest.mark.parametrize(
    ("block_shape", "grid"), [(None, (2, 2)), ([1, 4], (2, 2)), ([2, 4], (1, 2)), ([1, 4], (2, 1))]
)
@pytest.mark.parametrize("zero_point", [None, 1, -0.5, 0.3])
def test_four_bit_weights_in_blocks(block_shape, grid, zero_point):
    x, scales = normal(2, 8), np.float16([[0.5, 2], [1, 0.25]])[: grid[0], : grid[1]]
    weights = (normal(2, 8) * 3).clip(-8, 7).astype(np.int8)
    nibbles = weights.view(np.uint8).reshape(-1, 2) & 15
    model = Model()
    graph = model.main
    blocks = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(
            scales=graph.constant(scales),
            zeroPoints=-1 if zero_point is None else graph.constant(np.float32([zero_point])),
            blockSize=0 if block_shape else 4,
            blockShape=block_shape,
        ),
    )
    stored = graph.constant(nibbles[:, 0] | nibbles[:, 1] << 4, dtype="int4", shape=[2, 8], quantization=blocks)
    graph.returns(graph.op("FULLY_CONNECTED", graph.input(x), stored))
    real = (weights - np.float32(zero_point or 0)) * np.broadcast_to(scales, (2, 2)).repeat(4, 1).astype(np.float32)
    assert_close(run_ferrule(model, [x])[0][0], x @ real.T)


def test_a_version_that_is_too_new_is_refused():
    assert_refused(one_operator("TANH", normal(2, 4), version=99)[0], "version 99 of this operator is newer")


def test_a_quant_spec_is_refused():
    options = schema.FullyConnectedOptionsT(quantSpec=[1, 2, 3])
    assert_refused(one_operator("FULLY_CONNECTED", normal(2, 4), normal(3, 4), options=options)[0], "quant_spec")


def test_a_norm_applies_its_fused_activation():
    options = schema.L2NormOptionsT(schema.ActivationFunctionType.RELU)
    result = run_ferrule(*one_operator("L2_NORMALIZATION", np.float32([3, -4]), options=options))[0][0]
    assert_close(result, np.float32([0.6, 0]))


@pytest.mark.parametrize("scales", [[0.02], [0.02, 0.02], [0.01, 0.02]])
def test_a_hybrid_convolution_is_symmetric_unless_its_scales_differ(scales):
    x = normal(2, 3, 3, 4) + 1
    model = Model()
    graph = model.main
    weights = (normal(2, 2, 2, 4) * 40).astype(np.int8)
    stored = graph.constant(weights, quantization=quantization(scales, [0] * len(scales)))
    options = schema.Conv2DOptionsT(strideW=1, strideH=1)
    graph.returns(graph.op("CONV_2D", graph.input(x), stored, normal(2), options=options))
    assert_like_litert(model, [x])


@pytest.mark.parametrize("scales", [[0.02], [0.01, 0.02, 0.03]])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_hybrid_products_quantise_their_input(scales, asymmetric):
    x = normal(2, 16)
    weights = (normal(3, 16) * 40).astype(np.int8)
    model = Model()
    graph = model.main
    stored = graph.constant(weights, quantization=quantization(scales, [0] * len(scales)))
    options = schema.FullyConnectedOptionsT(asymmetricQuantizeInputs=asymmetric)
    graph.returns(graph.op("FULLY_CONNECTED", graph.input(x), stored, normal(3), options=options))
    assert_like_litert(model, [x])


def test_sparse_weights_in_blocks():
    dense = normal(4, 4) * np.float32([[1, 1, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1], [0, 0, 1, 1]])
    blocks = dense.reshape(-1, 2)
    bytes_of = {
        "arraySegmentsType": schema.SparseIndexVector.Uint8Vector,
        "arrayIndicesType": schema.SparseIndexVector.Uint8Vector,
    }
    compressed = schema.DimensionMetadataT(
        format=schema.DimensionType.SPARSE_CSR,
        arraySegments=schema.Uint8VectorT([0, 1, 1, 3, 4]),
        arrayIndices=schema.Uint8VectorT([0, 0, 1, 1]),
        **bytes_of,
    )
    levels = [schema.DimensionMetadataT(denseSize=4), compressed, schema.DimensionMetadataT(denseSize=2)]
    model = Model()
    graph = model.main
    stored = graph.constant(
        blocks[blocks.any(1)], shape=[4, 4], sparsity=schema.SparsityParametersT([0, 1, 2], [1], levels)
    )
    graph.returns(graph.op("ADD", graph.input(dense), graph.op("DENSIFY", stored)))
    assert_close(run_ferrule(model, [dense])[0][0], 2 * dense)


def test_four_bit_rows_of_an_embedding():
    model = Model()
    graph = model.main
    packed = np.uint8([0x21, 0xF8, 0x07, 0x9C, 0x55, 0x3E])
    table = graph.constant(packed, dtype="int4", shape=[3, 4], quantization=quantization([0.5, 1, 2], [0, 0, 0]))
    graph.returns(graph.op("EMBEDDING_LOOKUP", graph.input(ints([0, 0])), table))
    assert_like_litert(model, [ints([2, 0])])


def test_free_sizes_change_from_run_to_run():
    model = Model()
    graph = model.main
    x = graph.input(normal(1, 1, 1, 2), shapeSignature=[-1, -1, -1, 2])
    y = graph.op("CONV_2D", x, normal(3, 3, 3, 2), normal(3), options=schema.Conv2DOptionsT(strideW=2, strideH=2))
    size = graph.op(
        "SLICE",
        graph.op("SHAPE", x, dtype=np.int32, options=schema.ShapeOptionsT(schema.TensorType.INT32)),
        ints([1]),
        ints([2]),
        dtype=np.int32,
    )
    graph.returns(graph.op("RESIZE_BILINEAR", y, size, options=schema.ResizeBilinearOptionsT(halfPixelCenters=True)))
    assert_like_litert(model, [normal(1, 5, 6, 2)], [normal(2, 8, 3, 2)], [normal(1, 5, 6, 2)])


@pytest.mark.parametrize(
    ("name", "inputs", "dtype", "mean", "variance"),
    [
        ("RANDOM_UNIFORM", [ints([4000])], np.float32, 0.5, 1 / 12),
        ("RANDOM_STANDARD_NORMAL", [ints([4000])], np.float32, 0, 1),
        ("MULTINOMIAL", [np.log(np.float32([[1, 3]])), ints(4000)], np.int64, 0.75, 0.75 * 0.25),
    ],
)
def test_seeded_numbers_differ_by_run_and_repeat_by_load(name, inputs, dtype, mean, variance):
    model, given = one_operator(name, *inputs, options=schema.RandomOptionsT(1, 2), dtype=dtype)
    (first,), (second,) = run_ferrule(model, given, given)
    assert (first.mean(), first.var()) == pytest.approx((mean, variance), abs=0.1 * variance**0.5)
    assert (first != second).any()
    assert_close(run_ferrule(model, given)[0][0], first)
