"""Recurrent, signal and detection operators against LiteRT's own kernels."""

from dataclasses import dataclass

import numpy as np
import pytest
from flatbuffers import flexbuffers

from tflite_writer import Model, assert_refused, quantization, run_ferrule, run_litert, schema

TANH, RELU6 = 4, 3
RANDOM = np.random.RandomState()


@pytest.fixture(autouse=True)
def seeded():
    RANDOM.seed(0)


@dataclass
class Operand:
    array: np.ndarray
    role: str = "constant"
    scale: float | None = None
    zero_point: int = 0


def noise(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def blank(role, *shape, dtype=np.float32, scale=None, zero_point=0):
    return Operand(np.zeros(shape, dtype), role, scale, zero_point)


def quantized(array, dtype=np.int8, scale=None, zero_point=0, role="constant"):
    scale = scale or np.abs(array).max() / np.iinfo(dtype).max
    return Operand((np.round(array / scale) + zero_point).astype(dtype), role, scale, zero_point)


def model_of(name, inputs, outputs, options=None, intermediates=()):
    """An operand is an Operand, an array for a constant, or None."""
    model = Model()
    graph = model.main

    def add(operand):
        if not isinstance(operand, Operand):
            return -1 if operand is None else graph.constant(np.asarray(operand))
        array = operand.array
        fields = {"quantization": operand.scale and quantization(operand.scale, operand.zero_point)}
        if operand.role in ("constant", "input"):
            return getattr(graph, operand.role)(array, **fields)
        return graph.tensor(array.dtype, array.shape, isVariable=operand.role == "state", **fields)

    options = flexbuffers.Dumps(options) if isinstance(options, dict) else options
    graph.returns(*graph.node(name, [*map(add, inputs)], [*map(add, outputs)], options))
    graph.table.operators[0].intermediates = [*map(add, intermediates)]
    return model


def agrees(name, inputs, outputs, options=None, tolerance=2e-5, intermediates=()):
    """Runs twice, so that the second run shows the states that the first left."""
    model = model_of(name, inputs, outputs, options, intermediates)
    arrays = [operand.array for operand in inputs if isinstance(operand, Operand) and operand.role == "input"]
    runs = [arrays] * (2 if any(tensor.isVariable for tensor in model.main.table.tensors) else 1)
    for results, expected in zip(run_ferrule(model, *runs), run_litert(model, *runs), strict=True):
        for got, want in zip(results, expected, strict=True):
            want = np.stack([want.real, want.imag], -1) if want.dtype.kind == "c" else want
            assert want.any() and got.dtype == want.dtype
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=2e-5, atol=tolerance, strict=True)


def gates(*shape, coupled=False, count=4):
    return [None if coupled and gate == 0 else noise(*shape) for gate in range(count)]


def lstm_weights(coupled=False, peepholes=False, hidden=6, depth=3):
    """For 6 units, which are projected if `hidden` is another number."""
    projection = [noise(hidden, 6), noise(hidden)] if hidden != 6 else [None, None]
    cell = gates(6, coupled=coupled, count=3) if peepholes else [None] * 3
    return [
        *gates(6, depth, coupled=coupled),
        *gates(6, hidden, coupled=coupled),
        *cell,
        *gates(6, coupled=coupled),
        *projection,
    ]


def lstm_states(hidden=6):
    return [blank("state", 2, hidden), blank("state", 2, 6)]


# None has both peepholes and a projection: LiteRT's integer kernel then strays far from its float one.
VARIANTS = pytest.mark.parametrize(
    ("coupled", "peepholes", "normalized", "hidden"),
    [(False, False, False, 4), (True, True, False, 6), (False, True, True, 6), (True, False, True, 4)],
)


@VARIANTS
@pytest.mark.parametrize("activation", [TANH, RELU6])
def test_float_lstm(coupled, peepholes, normalized, hidden, activation):
    norms = gates(6, coupled=coupled) if normalized else [None] * 4
    inputs = [Operand(noise(2, 5, 3), "input"), *lstm_weights(coupled, peepholes, hidden), *lstm_states(hidden), *norms]
    options = schema.UnidirectionalSequenceLSTMOptionsT(activation, cellClip=0.7, projClip=0.9)
    agrees("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [blank("output", 2, 5, hidden)], options)


@VARIANTS
def test_integer_lstm(coupled, peepholes, normalized, hidden):
    def each(arrays, dtype):
        return [None if array is None else quantized(array, dtype) for array in arrays]

    x = quantized(noise(5, 2, 3), scale=1 / 100, zero_point=9, role="input")
    weights = lstm_weights(coupled, peepholes, hidden)
    matrices, (projection,) = each(weights[:8], np.int8), each(weights[15:16], np.int8)
    norms = each(gates(6, coupled=coupled) if normalized else [None] * 4, np.int16)
    units = [
        gate and gate.scale * (2**-10 if normalized else x.scale) for gate in (norms if normalized else matrices[:4])
    ]
    biases = [unit and quantized(bias, np.int32, unit) for bias, unit in zip(weights[11:15], units, strict=True)]
    inner = {"dtype": np.int8, "scale": 1 / 120, "zero_point": -3}
    outer = inner | {"scale": 1 / 50} if projection else inner
    states = [blank("state", 2, hidden, **outer), blank("state", 2, 6, dtype=np.int16, scale=2**-11)]
    inputs = [x, *matrices, *each(weights[8:11], np.int16), *biases, projection]
    inputs += [projection and quantized(weights[16], np.int32, projection.scale * inner["scale"]), *states, *norms]
    intermediates = [*[blank("inner", 0, dtype=np.int16, scale=2**-11)] * 4, blank("inner", 0, **inner)]
    options = schema.UnidirectionalSequenceLSTMOptionsT(TANH, timeMajor=True)
    agrees("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [blank("output", 5, 2, hidden, **outer)], options, 2, intermediates)


def test_lstm_with_diagonal_recurrent_weights():
    inputs = [Operand(noise(2, 5, 3), "input"), *lstm_weights(), *lstm_states(), *[None] * 4]
    inputs[5:9] = gates(6)
    options = schema.UnidirectionalSequenceLSTMOptionsT(TANH, diagonalRecurrentTensors=True)
    agrees("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [blank("output", 2, 5, 6)], options)


def test_basic_lstm():
    x, hidden, cell = (Operand(noise(2, depth), "input") for depth in (3, 5, 5))
    outputs = [blank("output", 2, depth) for depth in (5, 5, 8, 20)]
    agrees("LSTM", [x, hidden, noise(20, 8), noise(20), cell], outputs, schema.LSTMOptionsT(TANH, kernelType=1))


def test_an_lstm_without_a_gate_is_refused():
    inputs = [Operand(noise(2, 3), "input"), *lstm_weights(), *lstm_states()]
    inputs[7] = None
    assert_refused(model_of("LSTM", inputs, [blank("output", 2, 6)]), "input 7 is missing")


# LiteRT is no oracle for batch-major layers that merge their outputs, or give the backward cell its own input.
BOTH_WAYS = pytest.mark.parametrize(
    ("time_major", "merged", "second_input"),
    [(True, True, None), (False, False, "weighted"), (True, False, "backward")],
)


def both_ways_ports(time_major, merged, second_input):
    axes = (5, 2) if time_major else (2, 5)
    x, second = (Operand(noise(*axes, 3), "input") for _ in range(2))
    return x, second_input and second, [blank("output", *axes, 12)] if merged else [blank("output", *axes, 6)] * 2


@BOTH_WAYS
def test_bidirectional_lstm(time_major, merged, second_input):
    x, second, outputs = both_ways_ports(time_major, merged, second_input)
    more = gates(6, 3, count=8) if second_input == "weighted" else [None] * 8
    inputs = [x, *lstm_weights(peepholes=True), *lstm_weights(), *lstm_states(), *lstm_states(), second, *more]
    options = schema.BidirectionalSequenceLSTMOptionsT(TANH, mergeOutputs=merged, timeMajor=time_major)
    agrees("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, options)


@BOTH_WAYS
def test_bidirectional_rnn(time_major, merged, second_input):
    x, second, outputs = both_ways_ports(time_major, merged, second_input)
    more = gates(6, 3, count=2) if second_input == "weighted" else [None] * 2
    cells = [operand for _ in range(2) for operand in (noise(6, 3), noise(6, 6), noise(6), blank("state", 2, 6))]
    options = schema.BidirectionalSequenceRNNOptionsT(time_major, TANH, merged)
    agrees("BIDIRECTIONAL_SEQUENCE_RNN", [x, *cells, second, *more], outputs, options)


@pytest.mark.parametrize("asymmetric", [False, True])
def test_hybrid_svdf(asymmetric):
    inputs = [Operand(noise(2, 7), "input"), quantized(noise(6, 7)), quantized(noise(6, 4)), noise(3)]
    agrees("SVDF", [*inputs, blank("state", 2, 24)], [blank("output", 2, 3)], schema.SVDFOptionsT(2, 0, asymmetric))


def test_integer_svdf():
    time_weights = quantized(noise(6, 4), np.int16, 1e-3)
    inputs = [quantized(noise(2, 7), scale=0.01, zero_point=5, role="input"), quantized(noise(6, 7)), time_weights]
    inputs += [quantized(noise(3), np.int32, 1e-6), blank("state", 2, 24, dtype=np.int16, scale=1e-3)]
    agrees("SVDF", inputs, [blank("output", 2, 3, dtype=np.int8, scale=0.02)], schema.SVDFOptionsT(2, 1), 1)


@pytest.mark.parametrize(("rows", "columns"), [(1, 8), (4, 4), (8, 16)])
def test_rfft_cuts_or_pads(rows, columns):
    output = blank("output", 2, rows, columns // 2 + 1, dtype=np.complex64)
    agrees("RFFT2D", [Operand(noise(2, 5, 7), "input"), np.int32([rows, columns])], [output])


@pytest.mark.parametrize("squared", [False, True])
def test_audio_spectrogram(squared):
    options = {"window_size": 24, "stride": 10, "magnitude_squared": squared}
    agrees("AudioSpectrogram", [Operand(noise(100, 1), "input")], [blank("output", 1, 8, 17)], options)


def test_mfcc():
    options = {"lower_frequency_limit": 20.0, "upper_frequency_limit": 4000.0}
    options |= {"filterbank_channel_count": 40, "dct_coefficient_count": 13}
    agrees("Mfcc", [Operand(noise(2, 3, 257) ** 2, "input"), np.int32(16000)], [blank("output", 2, 3, 13)], options)


def test_suppression_drops_a_box_at_exactly_the_overlap():
    boxes = Operand(np.float32([[0, 0, 3, 1], [1, 0, 4, 1], [8, 8, 9, 9]]), "input")
    inputs = [boxes, np.float32([1, 3, 2]), np.int32(4), np.float32(0.5), np.float32(0)]
    outputs = [blank("output", 4, dtype=np.int32), blank("output", dtype=np.int32)]
    agrees("NON_MAX_SUPPRESSION_V4", inputs, outputs)


@pytest.mark.parametrize(("regular", "labels"), [(True, 1), (False, 1), (False, 2)])
def test_detection_post_process_with_key_points(regular, labels):
    options = {"max_detections": 5, "max_classes_per_detection": labels, "num_classes": 3, "use_regular_nms": regular}
    options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.4, "detections_per_class": 2}
    options |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    inputs = [Operand(noise(1, 30, 6), "input"), Operand(noise(1, 30, 4), "input"), noise(30, 4) / 4 + 0.5]
    agrees("TFLite_Detection_PostProcess", inputs, [blank("output")] * 4, options)
