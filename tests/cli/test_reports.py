"""`ferrule bench`, `profile` and `inspect`."""

import json

import onnx
import pytest

from command import ferrule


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
