"""ferrule execute-network, and the text files that it and the other commands read."""

import json
import re
import subprocess

import numpy as np
import pytest

from cases import read_case
from command import ROOT, Refusal, ferrule, save_inputs
from tflite_writer import one_operator, quantization

PAIR = "(float[2] b, float[2] a) => (float[2] sum, float[2] gap) { sum = Add(b, a) gap = Sub(b, a) }"


@pytest.fixture
def file(tmp_path):
    def write(content, name="x.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def execute(model, *flags):
    return ferrule("execute-network", "-m", model, *flags)


def output_lines(model, *flags):
    return re.findall(r"^(?!Info)\w+: .*", execute(model, *flags), re.MULTILINE)


def without_times(printed):
    return re.sub(r"\d+\.\d\d ms", "T ms", printed)


SAVED = {
    "spaces": "1 -20 3 40",
    "column": "1\n-20\n3\n40\n",
    "crlf": "1 -20\r\n3 40\r\n",
    "cr": "1\r-20\r3\r40\r",
    "byte-order mark": "\ufeff1,-20,3,40",
    "utf-16": "1\t-20\r\n3\t40\r\n".encode("utf-16"),
    "blank lines": "\n\n 1 : -20 \n \n3:40\n\n",
    "semicolons": '"1";"-20";\n"3";"+40";\n',
    "printed array": "[[  1. -20.]\n [  3.  40.]]",
    "savetxt": "# made by NumPy\n1.000000e+00 -2.000000e+01\n3.000000e+00 4.000000e+01\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_the_same(identity, file, way):
    path = file(SAVED[way])
    assert output_lines(identity("int8[2, 2]"), "-d", path) == ["y: 1 -20 3 40 "]
    result = json.loads(ferrule("run", identity("float[4]"), "-i", path, "--json"))
    assert result["outputs"][0]["values"] == [1, -20, 3, 40]


@pytest.mark.parametrize(
    ("port", "content", "reason"),
    [
        ("float[3]", "1\r2\r3x", "line 3: '3x' is not a number"),
        ("float[3]", "1\r\n\r\n2\r\n", r"line 3: the file ends early: there are 2 numbers, but 'x' is float32\[3\]"),
        ("float[3]", "1 2\n3\n4\n5", "line 3: the surplus starts here: there are 5 numbers"),
        ("float[2]", "1,#N/A", "line 1: '#N/A' is not a number"),
        ("float[4]", "0,5;1,5", "line 1: it has both commas and semicolons"),
        ("int32[1]", "1.5", "line 1: 1.5 is not an integer"),
        ("int8[2]", "-128\n128", "line 2: 128 is not from -128 to 127"),
        ("uint8[1]", "-1", "line 1: -1 is not from 0 to 255"),
        ("float[n]", "1 2", "line 1: the surplus .* which has 1 unless you give its shape"),
    ],
)
def test_bad_text(identity, file, port, content, reason):
    with pytest.raises(Refusal, match=rf"x\.txt: {reason}"):
        execute(identity(port), "-d", file(content))


def test_a_published_model_prints_as_in_arm_nn(shared, file):
    case = read_case(shared / "models/mlperf_kws_int8.tflite")
    path = file("\r\n".join(map(str, case.inputs[0].ravel())))
    printed = without_times(execute(case.model, "-c", "CpuAcc,CpuRef", "-d", path, "-I", 3))
    scores = re.search(r"^Identity: (.*)$", printed, re.MULTILINE)[1]
    assert np.abs(np.array(scores.split(), int) - case.outputs[0]).max() <= case.limits["tolerance_0"]
    assert (
        printed
        == (
            "Info: Optimization time: T ms\n\n"
            "Info: Network will be executed 3 times successively.\n"
            "===== Network Info =====\n"
            "Inputs in order:\n"
            "input_1, [1,49,10,1], QAsymmS8 Quantization Offset: 83 Quantization scale: 0.584703\n"
            "Outputs in order:\n"
            "Identity, [1,12], QAsymmS8 Quantization Offset: -128 Quantization scale: 0.00390625\n\n"
        )
        + 3 * f"Identity: {scores}\nInfo: Inference time: T ms\n\n"
    )


def test_names_order_the_files_and_sets_take_turns(model, file):
    files = ",".join(str(file(f"{k} {2 * k}", f"{k}.txt")) for k in (1, 2, 5, 3))
    assert output_lines(model(PAIR), "-d", files, "-I", 1) == ["gap: -1.000000 -2.000000 ", "sum: 3.000000 6.000000 "]
    lines = output_lines(model(PAIR), "-d", files, "-i", "a,b", "-o", "gap", "-I", 3)
    assert [line.split()[1] for line in lines] == ["1.000000", "-2.000000", "1.000000"]
    assert output_lines(model(PAIR), "-T", "delegate")[0] == "sum: 0.000000 0.000000 "


def test_outputs_are_written_and_compared(model, file, tmp_path):
    inputs = ["-d", file("0.5 1e-7", "b.txt"), "-d", file("1 0", "a.txt")]
    outputs = f"{tmp_path}/gap.txt,{tmp_path}/sum.npy"
    assert output_lines(model(PAIR), *inputs, "-w", outputs, "-N") == []
    assert (tmp_path / "gap.txt").read_text() == "gap, Float32 : -0.5 1e-07 "
    np.testing.assert_array_equal(np.load(tmp_path / "sum.npy"), np.float32([1.5, 1e-7]))
    printed = execute(model(PAIR), *inputs, "-C", outputs, "-B", "CpuRef")
    assert printed.endswith(4 * "Byte level root mean square error: 0\n")
    # 1.0 is the bytes 0, 0, 128 and 63.
    assert execute(model(PAIR), "-o", "sum", "-C", file("1 0")).endswith(f": {np.hypot(128, 63) / 8**0.5:g}\n")


def test_quantised_numbers(file):
    scales = quantization(0.5, 3)
    relu, _ = one_operator("RELU", np.zeros(3, np.int8), quantization=scales)
    relu.main.table.tensors[0].quantization = scales
    model = file(relu.bytes(), "relu.tflite")
    assert output_lines(model, "-d", file("-4 5 8")) == ["t1: 3 5 8 "]
    assert output_lines(model, "-d", file("-4 5 8"), "-l") == ["t1: 0.000000 1.000000 2.500000 "]
    assert output_lines(model, "-d", file("-4 0.5 8"), "-q") == ["t1: 3 4 19 "]
    with pytest.raises(Refusal, match="use execute-network -q"):
        execute(model, "-d", file("-4 0.5 8"))


def test_shapes_json_layers_and_graph(model, file):
    path = model("(float[n, 2] x) => (float[n, 2] y) { inner = Neg(x) y = Relu(inner) }")
    printed = execute(path, "-s", "2,2", "-d", file("1 -2 3 -4"), "--json", "-p", "-v", "-e")
    inner, _, result, profile = map(json.loads, printed.splitlines())
    assert inner == {"layerName": "inner", "shape": [2, 2], "data": [-1, 2, -3, 4]}
    assert result["outputs"] == {"y": [0, 2, 0, 4]}
    assert profile["steps"]
    assert path.with_suffix(".dot").read_text().startswith("digraph")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["-r", "1e-9"], "-r allows"),
        (["-d", "one.txt"], "-d has 1 files, but needs one for each of b, a"),
        (["-i", "a,c"], "no input 'c'; it has b, a"),
        (["-c", "EthosNAcc"], "no back end 'EthosNAcc'"),
        (["-x", "1"], "only subgraph 0"),
    ],
)
def test_refusals(model, flags, reason):
    with pytest.raises(Refusal, match=reason):
        execute(model(PAIR), *flags)


def test_the_link_and_a_flag_with_no_meaning(identity):
    command = [ROOT / "build/ExecuteNetwork", "-m", identity("int32[2]"), "--tuning-level", "2"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "\ny: 0 0 \n" in result.stdout
    assert "Warning: --tuning-level has no effect: use ferrule tune" in result.stderr


@pytest.mark.parametrize(
    ("names", "used"), [("CpuRef,CpuAcc", "reference"), ("CpuAcc,cpu", "cpu"), ("GpuAcc,GpuFsa", "opencl")]
)
def test_arm_nn_s_names_for_back_ends(model, names, used):
    report = json.loads(ferrule("inspect", model(PAIR), "--backends", names, "--json"))
    assert {step["backend"] for step in report["steps"]} - {"runtime"} == {used}


LABELS = {
    "cr": "ant\rbee, honey bee\rcat\r",
    "byte-order mark": "\ufeffant\r\nbee, honey bee\r\ncat",
    "utf-16": "ant\r\nbee, honey bee\r\ncat\r\n".encode("utf-16"),
    "double spaced": " ant\n\nbee, honey bee \n\ncat\n\n",
    "quoted": 'ant\n"bee, honey bee"\ncat\n',
    "one line": "ant; bee, honey bee; cat\n",
    "json": '["ant", "bee, honey bee", "cat"]',
    "numbered and quoted": '"0","ant"\n,\n"1","bee, honey bee"\n"2","cat"\n',
    "numbered with floats": '0.0,ant\n1.0,"bee, honey bee"\n2.0,cat\n',
    "numbered": "0  ant\n1: bee, honey bee\n\n2,cat\n",
}


@pytest.mark.parametrize("way", LABELS)
def test_every_way_of_saving_labels_reads_the_same(identity, file, tmp_path, way):
    scores = save_inputs(tmp_path, [np.float32([3, 2, 1])])
    result = json.loads(ferrule("run", identity("float[3]"), *scores, "--labels", file(LABELS[way]), "--json"))
    assert [entry["label"] for entry in result["classes"][0]] == ["ant", "bee, honey bee", "cat"]
