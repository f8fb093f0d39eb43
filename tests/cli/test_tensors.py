"""`ferrule run` on .npy files."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from command import Refusal, ferrule, load_outputs, run, save_inputs

SUBTRACT = "(float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }"
TYPES = {"float": "f4", "double": "f8", "float16": "f2", "bool": "?"} | {
    name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")
}


@pytest.mark.parametrize("name", TYPES)
def test_each_type_comes_back_as_it_went(identity, name):
    array = np.arange(6).reshape(2, 3).astype(TYPES[name])
    assert_array_equal(run(identity(f"{name}[2, 3]"), [array])[0], array, strict=True)


@pytest.mark.parametrize(("name", "stand_in"), [("bfloat16", "f4"), ("int4", "i1"), ("uint4", "u1")])
def test_types_that_numpy_lacks_travel_as_wider_ones(identity, name, stand_in):
    array = np.array([1, 7, 0], stand_in)
    assert_array_equal(run(identity(f"{name}[3]"), [array])[0], array, strict=True)


@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (2, 1, 3, 1, 2, 1, 2, 1)])
@pytest.mark.parametrize("order", "CF")
def test_shapes_and_orders(identity, shape, order):
    array = np.array(np.random.default_rng(0).random(shape), np.float32, order=order)
    port = f"float{list(shape)}" if shape else "float"
    assert_array_equal(run(identity(port), [array])[0], array, strict=True)


@pytest.mark.parametrize("name", ["float16", "float", "int64"])
def test_big_endian_files(identity, name):
    array = np.arange(-2, 4).reshape(2, 3).astype(TYPES[name])
    swapped = array.astype(array.dtype.newbyteorder(">"), order="F")
    assert_array_equal(run(identity(f"{name}[2, 3]"), [swapped])[0], array, strict=True)


def test_any_byte_but_zero_is_true(model):
    path = model("(bool[n] x) => (float[n] y) { y = Cast<to = 1>(x) }")
    assert run(path, [np.uint8([255, 0, 2, 1]).view(bool)])[0].tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_versions_of_the_format(identity, tmp_path, version):
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, np.float32([1.5, -2]), version)
    assert ferrule("run", identity("float[2]"), "-i", tmp_path / "x.npy") == "y: float32[2] = 1.5, -2\n"


def test_inputs_bind_by_name_and_then_in_order(model, tmp_path):
    five, two = tmp_path / "five.npy", tmp_path / "n=2.npy"
    np.save(five, np.float32([5]))
    np.save(two, np.float32([2]))
    path = model(SUBTRACT)
    assert ferrule("run", path, "-i", five, "-i", two) == "y: float32[1] = 3\n"
    assert ferrule("run", "-i", five, "-i", f"a={two}", path) == "y: float32[1] = -3\n"
    for arguments, message in [
        ([five], r"input 'b', float32\[n\], is not given"),
        ([five, five, five], "3 inputs are given, but the model has 2: 'a', 'b'"),
        ([f"a={five}", f"a={five}"], "input 'a' is given twice"),
        ([f"c={five}"], "no input 'c'; it has 'a', 'b'"),
    ]:
        with pytest.raises(Refusal, match=message):
            ferrule("run", path, *(f"--input={argument}" for argument in arguments))


def test_then_runs_again_with_other_shapes(identity, tmp_path):
    _, first, _, second = save_inputs(tmp_path, [np.int32([1]), np.int32([2, 3])])
    ferrule("run", identity("int32[n]"), "-i", first, "--then", "-i", second, "-o", tmp_path / "out")
    assert [load_outputs(tmp_path / f"out/run_{k}")[0].tolist() for k in range(2)] == [[1], [2, 3]]


def test_state_carries_from_run_to_run(model, tmp_path):
    path = model("(float[1] x, float[1] old) => (float[1] y, float[1] new) { new = Add(x, old) y = Neg(new) }")
    two = save_inputs(tmp_path, [np.float32([2])])
    printed = ferrule("run", path, "--state", "new=old", *two, "--then", *two)
    assert printed == "run 0\ny: float32[1] = -2\nrun 1\ny: float32[1] = -4\n"


@pytest.mark.parametrize("array", [np.zeros(3, "f4"), np.zeros((2, 1), "f4"), np.zeros(2, "i4")])
def test_wrong_shape_or_type_names_the_input(identity, array):
    with pytest.raises(Refusal, match="'x'"):
        run(identity("float[2]"), [array])


@pytest.mark.parametrize(("dtype", "message"), [("f4,f4", "records"), ("c8", "'<c8' is not"), ("U2", "not string")])
def test_foreign_element_types(identity, dtype, message):
    with pytest.raises(Refusal, match=message):
        run(identity("float[2]"), [np.zeros(2, dtype)])


def test_damaged_files_are_refused(identity, tmp_path):
    path, file = identity("float[n]"), tmp_path / "x.npy"
    np.save(file, np.float32([1, 2]))
    whole = file.read_bytes()
    damaged = [whole[:length] for length in [*range(12), 60, len(whole) - 1]] + [whole + b"\0"]
    for shape in [
        b"(-2,)",
        b"(two,)",
        b"2",
        b"(1000000000000000,)",
        b"(99999999999999999999,)",
        b"(" + b"1," * 9 + b")",
    ]:
        damaged.append(whole.replace(b"(2,), }".ljust(40), (shape + b"}").ljust(40)))
    for contents in damaged:
        file.write_bytes(contents)
        with pytest.raises(Refusal, match=r"x\.npy"):
            ferrule("run", path, "-i", file, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_missing_and_foreign_files(identity, tmp_path):
    path = identity("float[2]")
    (tmp_path / "cut.onnx").write_bytes(path.read_bytes()[:30])
    (tmp_path / "notes.txt").write_text("not a model")
    for name in ["absent.onnx", "cut.onnx", "notes.txt"]:
        with pytest.raises(Refusal, match=name):
            ferrule("run", tmp_path / name)
    with pytest.raises(Refusal, match="No such file"):
        ferrule("run", path, "-i", tmp_path / "absent.npy")
    with pytest.raises(Refusal, match="Is a directory"):
        ferrule("bench", path, "-i", tmp_path)


def test_output_that_cannot_be_written_leaves_nothing_behind(identity, tmp_path):
    inputs = save_inputs(tmp_path, [np.float32([1])])
    (tmp_path / "out/output_0.npy").mkdir(parents=True)
    with pytest.raises(Refusal, match="cannot write"):
        ferrule("run", identity("float[1]"), *inputs, "-o", tmp_path / "out")
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["output_0.npy"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--backends", "abacus"], "abacus"),
        (["--threads", "-1"], "--threads"),
        (["--signature", "other"], "other"),
        (["--state", "y"], "OUT=IN"),
        (["--state", "z=x"], "'z'"),
        (["--colour"], "--colour"),
        (["--thread", "2"], "did you mean '--threads'"),
        (["--bakends=cpu"], "did you mean '--backends'"),
    ],
)
def test_bad_options(identity, flags, message):
    with pytest.raises(Refusal, match=message):
        run(identity("float[1]"), [np.float32([1])], *flags)


def test_a_mistyped_command():
    with pytest.raises(Refusal, match="did you mean 'profile'"):
        ferrule("profle", "model.onnx")


def test_a_missing_state_suggests_its_tie(model):
    path = model("(float[1] h) => (float[1] h_next) { h_next = Neg(h) }")
    with pytest.raises(Refusal, match="--state h_next=h"):
        ferrule("run", path)


def test_a_number_fills_an_input(identity):
    assert run(identity("int64[n, 2]"), [], "-i", "x=16000")[0].tolist() == [[16000, 16000]]
    for number in ["0.5", "300"]:
        with pytest.raises(Refusal, match=f"cannot hold {number}"):
            run(identity("int8[1]"), [], "-i", number)


def test_json_has_every_element(identity, tmp_path):
    values = np.float32([[0.1, np.nan, *range(10)]])
    printed = json.loads(ferrule("run", identity("float[1, n]"), *save_inputs(tmp_path, [values]), "--json"))
    assert printed["outputs"] == [{"name": "y", "type": "float32", "shape": [1, 12], "values": [0.1, None, *range(10)]}]


def test_every_command_has_json_and_examples():
    commands = re.findall(r"^  (\S+)  ", ferrule("--help").split("Subcommands:")[1], re.MULTILINE)
    assert {"run", "eval", "compare", "report"} <= set(commands)
    for command in commands:
        text = ferrule(command, "--help")
        assert "--json" in text
        assert f"Examples:\n  ferrule {command}" in text


def test_float64_suits_a_float_input(identity):
    assert run(identity("float[2]"), [np.array([0.1, -2.0])])[0].tolist() == np.float32([0.1, -2]).tolist()


def test_strings_go_in_and_out(identity):
    assert run(identity("string[n]"), [np.array(["é", "", 'a "b"'])])[0].tolist() == ["é", "", 'a "b"']


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_feeds_all_the_inputs(model, tmp_path, save):
    path = model("(float[1] a, float[1] b) => (float[1] y) { y = Sub(a, b) }")
    save(tmp_path / "named.npz", b=np.float32([1]), a=np.float32([5]))
    save(tmp_path / "in_order.npz", np.float32([5]), np.float32([1]))
    save(tmp_path / "others.npz", p=np.float32([5]), q=np.float32([1]))
    assert [run(path, [], "-i", tmp_path / name)[0].item() for name in ("named.npz", "in_order.npz")] == [4, 4]
    with pytest.raises(Refusal, match=r"'a'.*p.*q"):
        run(path, [], "-i", f"a={tmp_path}/others.npz", "-i", "b=1")
