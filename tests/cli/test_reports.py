"""`ferrule bench`, `profile`, `inspect` and `report`."""

import itertools
import json
import re

import onnx
import pytest

from command import Refusal, ferrule


@pytest.fixture
def layer(model):
    return model("(float[n, 64] x, float[64, 32] w) => (float[n, 32] y) { h = MatMul(x, w) y = Tanh(h) }")


def report(*arguments):
    return json.loads(ferrule(*arguments, "--json"))


def test_bench_makes_up_missing_inputs(layer):
    figures = report("bench", layer, "--seconds", 0, "--shape", "x=5x64")
    assert figures["inputs"] == ["float32[5, 64]", "float32[64, 32]"]
    assert 0 < figures["min_ms"] <= figures["median_ms"] <= figures["p90_ms"]
    assert figures["load_ms"] > 0 and figures["first_ms"] > 0
    assert "median" in ferrule("bench", layer, "--seconds", 0)


def test_profile_counts_time_and_arithmetic(layer):
    figures = report("profile", layer, "--seconds", 0, "--shape", "5x64")
    assert max(step["flops"] for step in figures["steps"]) >= 2 * 5 * 64 * 32
    assert sum(step["ms"] for step in figures["steps"]) == pytest.approx(figures["total_ms"])
    assert sum(figures["backend_ms"].values()) == pytest.approx(figures["total_ms"])
    product = max(figures["steps"], key=lambda step: step["flops"])
    assert product["bytes"] >= (5 * 64 + 64 * 32 + 5 * 32) * 4
    assert product["ms_at_peak"] >= product["flops"] / figures["peak"]["flops"] * 999 > 0
    assert "GFLOP/s" in ferrule("profile", layer, "--seconds", 0)


def test_profile_says_why_a_step_is_slow(layer, tmp_path):
    assert "slow path" not in ferrule("profile", layer, "--seconds", 0)
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        graph (float[1, 8, 9, 9] x, float[8, 8, 1, 1] w, double[3] d) => (float[1, 8, 9, 9] y, double[3] p) {
            y = Conv(x, w)
            p = Softmax(d)
        }""")
    onnx.save(model, tmp_path / "slow.onnx")
    reasons = ferrule("profile", tmp_path / "slow.onnx", "--seconds", 0).split("takes a slow path because")[1]
    assert "its weights are not constant" in reasons
    assert "no kernel for float64" in reasons
    steps = report("profile", tmp_path / "slow.onnx", "--seconds", 0)["steps"]
    assert [step["operators"] for step in steps if step["slow_path"] and "Copy" not in step["operators"]] == ["Conv"]


def test_a_shape_can_be_fixed(layer):
    for shape in ("5x64", "x=5x64"):
        assert report("inspect", layer, "--fix-shape", shape)["outputs"][0]["shape"] == [5, 32]


def test_inspect_shows_ports_and_back_ends(layer):
    facts = report("inspect", layer, "--backends", "reference")
    assert facts["inputs"][0] == {"name": "x", "type": "float32", "shape": ["n", 64]}
    assert [port["name"] for port in facts["outputs"]] == ["y"]
    assert [step["backend"] for step in facts["steps"]] == ["reference", "reference"]
    assert "x: float32[n, 64]" in ferrule("inspect", layer)


def test_inspect_needs_shapes_for_the_arena(layer):
    assert report("inspect", layer)["arena_bytes"] is None
    assert report("inspect", layer, "--backends", "reference", "--shape", "100x64")["arena_bytes"] >= 100 * 32 * 4


def test_names_stay_text(identity):
    path = identity("float[1]")
    proto = onnx.load(path)
    proto.graph.output[0].name = proto.graph.node[0].output[0] = '"{}\x1b[2J\n@'
    path.write_bytes(proto.SerializeToString().replace(b"\n@", b"\n\xff"))
    assert report("inspect", path)["outputs"][0]["name"] == '"{}\x1b[2J\n\ufffd'
    assert r'"{}\x1b[2J\x0a' in ferrule("inspect", path)


def test_trace_has_the_steps_end_to_end(layer, tmp_path):
    steps = report("profile", layer, "--seconds", 0, "--backends", "reference", "--trace", tmp_path / "t.json")["steps"]
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [event["name"] for event in slices] == [step["operators"] for step in steps] == ["MatMul", "Tanh"]
    assert [event["dur"] for event in slices] == pytest.approx([step["ms"] * 1e3 for step in steps], abs=1e-3)
    assert all(a["ts"] + a["dur"] == pytest.approx(b["ts"]) for a, b in itertools.pairwise(slices))
    assert min(event["args"]["bytes"] for event in events if event["ph"] == "C") >= 32 * 4


def test_dot_links_inputs_steps_and_outputs(layer):
    text = ferrule("inspect", layer, "--dot", "--backends", "reference")
    titles = dict(re.findall(r'(n\d+) \[label="(\w+)', text))
    edges = [(titles[a], titles[b]) for a, b in re.findall(r"(n\d+) -> (n\d+)", text)]
    assert edges == [("input", "MatMul"), ("input", "MatMul"), ("MatMul", "Tanh"), ("Tanh", "output")]


def page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


def test_the_page_holds_its_data_and_needs_no_other_file(layer, tmp_path):
    printed = report("report", layer, "--seconds", 0, "--backends", "reference", "-o", tmp_path / "page.html")
    assert page_data(tmp_path / "page.html") == printed
    assert [printed["graph"][step["vertex"]]["operators"] for step in printed["steps"]] == ["MatMul", "Tanh"]
    assert not re.search(r"https?:|src=|href=|@\w+@", (tmp_path / "page.html").read_text())


def test_names_stay_text_in_pictures(model, tmp_path):
    path = model("(float[1] x) => (float[1] y) { y = Neg(x) }")
    proto = onnx.load(path)
    name = proto.graph.node[0].name = '</script><!-- "a" \\N &lt; {{data}}'
    onnx.save(proto, path)
    ferrule("report", path, "--seconds", 0, "-o", tmp_path / "page.html")
    assert page_data(tmp_path / "page.html")["steps"][0]["name"] == name
    assert "<!--" not in (tmp_path / "page.html").read_text()
    assert r"</script><!-- \"a\" \\N &amp;lt; {{data}}" in ferrule("inspect", path, "--dot")


@pytest.mark.parametrize("verb", ["bench", "profile"])
def test_a_time_needs_the_free_sizes(model, verb):
    path = model("(float[n, 3, h, w] x) => (float[n, 3, h, w] y) { y = Neg(x) }")
    with pytest.raises(Refusal, match="--shape x="):
        ferrule(verb, path, "--seconds", 0)
    assert ferrule(verb, path, "--seconds", 0, "--shape", "1x3x8x8")
