"""What goes into a run, and what comes out."""

import gc
from types import MappingProxyType

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ferrule

SUBTRACT = "(float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }"
TYPES = {"float": "f4", "double": "f8", "float16": "f2", "bool": "?", "bfloat16": "f4", "int4": "i1", "uint4": "u1"} | {
    name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")
}
GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.mark.parametrize("name", TYPES)
def test_each_type_comes_back_as_it_went(identity, name):
    array = np.arange(6).reshape(2, 3).astype(TYPES[name])
    session = ferrule.load(identity(f"{name}[2, 3]"))
    assert session.inputs[0].dtype == array.dtype
    assert_array_equal(session.run([array])["y"], array, strict=True)


@pytest.mark.parametrize(
    "view",
    [
        GRID.T,
        GRID[::-1, ::2],
        GRID[:0],
        np.broadcast_to(GRID[0], (300, 6)),
        GRID.astype(">f4"),
        np.frombuffer(b"." + GRID.tobytes(), np.float32, offset=1).reshape(4, 6),
        np.rec.fromarrays([GRID.astype("i1"), GRID]).f1,
    ],
)
def test_any_strides_alignment_and_byte_order(identity, view):
    assert_array_equal(ferrule.load(identity("float[m, n]")).run(view)["y"], view)


def test_any_byte_but_zero_is_true(model):
    session = ferrule.load(model("(bool[n] x) => (float[n] y) { y = Cast<to = 1>(x) }"))
    assert session.run(np.uint8([255, 0, 2, 1]).view(bool))["y"].tolist() == [1, 0, 1, 1]


def test_inputs_by_position_or_name(model):
    session = ferrule.load(model(SUBTRACT))
    a, b = np.float32([5]), np.float32([3])
    for inputs in ([a, b], (a, b), {"b": b, "a": a}, MappingProxyType({"a": a, "b": b}), [[5], [3.0]]):
        assert session.run(inputs) == {"y": [2]}


def test_a_plain_number_takes_the_type_of_its_input_unless_it_would_change(identity):
    session = ferrule.load(identity("uint8"))
    assert_array_equal(session.run([200])["y"], np.uint8(200), strict=True)
    with pytest.raises(OverflowError):
        session.run([300])
    with pytest.raises(ferrule.Error, match="must be uint8, not float64"):
        session.run([1.5])


def test_dlpack_goes_both_ways(identity):
    output = ferrule.load(identity("float[m, n]")).run([OnlyDLPack(GRID.T)])["y"]
    assert_array_equal(np.from_dlpack(OnlyDLPack(output)), GRID.T)


def test_dlpack_takes_a_reversed_and_read_only_tensor(identity):
    view = GRID[::-1, 1::2]
    view.flags.writeable = False
    assert_array_equal(ferrule.load(identity("float[m, n]")).run([OnlyDLPack(view)])["y"], view)


@pytest.mark.parametrize("size", [3, 3000])
def test_an_output_outlives_later_runs_and_its_session(identity, size):
    session = ferrule.load(identity("float[n]"))
    ones = np.ones(size, np.float32)
    first = session.run(ones)["y"]
    session.run(ones * 2)
    del session
    gc.collect()
    first += 1
    assert (first == 2).all()
    assert (ones == 1).all()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([GRID[0]], r"2 inputs \[a, b\], but got 1"),
        ([GRID[0]] * 3, "but got 3"),
        ({"a": GRID[0], "c": GRID[0]}, r"must be \['a', 'b'\], not \['a', 'c'\]"),
        ([GRID[0], np.zeros(6)], "'b' must be float32, not float64"),
        ([GRID[0], np.zeros(6, complex)], "'b' must be float32, not complex128"),
        ([GRID[0], None], "'b' must be float32, not object"),
        ([GRID, GRID[0]], r"'a' must have shape \[n\], not \[4, 6\]"),
        ([GRID[0], GRID[0, :2]], r"\[6\] and \[2\]"),
        ([GRID[0], np.zeros([1] * 9, np.float32)], "more than 8 axes"),
    ],
)
def test_a_mistake_shows_what_was_expected_and_what_came(model, inputs, message):
    with pytest.raises(ferrule.Error, match=message):
        ferrule.load(model(SUBTRACT)).run(inputs)
