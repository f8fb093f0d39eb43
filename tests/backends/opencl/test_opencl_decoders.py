"""Language models on the opencl back end, whose KV caches stay on the device."""

import copy
import json

import numpy as np
import pytest
from tiny_decoders import TOKENS, expected_logits, logits_after, scale_values, tied_session, write_decoder

import ferrule
from command import ferrule as command

# As a GPU with its own memory.
DEVICE = {
    "backends": ["opencl", "cpu", "reference"],
    "backend_options": {"opencl": {"min_work": 0, "family": "nvidia"}},
}


@pytest.mark.parametrize("spelling", ["grouped", "attention", "spelled_out", "recurrent", "tied"])
def test_logits_are_onnx_runtimes(tmp_path, spelling):
    path = write_decoder(tmp_path / "decoder.onnx", spelling)
    want = expected_logits(path, TOKENS, spelling)
    model = ferrule.LanguageModel(path, cache="float32", **DEVICE)
    # Across the cache's growth, and a cut.
    for start, end in [(0, 511), (511, 512), (512, 513), (513, 514), (514, 515), (300, 301)]:
        model.cut(start)
        np.testing.assert_allclose(model.feed(TOKENS[start:end]), want[end - 1], atol=2e-4, rtol=0)


def test_values_beyond_float16_give_the_right_logits(tmp_path):
    path = write_decoder(tmp_path / "decoder.onnx", "grouped")
    scale_values(path, 2**17)
    want = expected_logits(path, TOKENS[:3], "grouped")
    model = ferrule.LanguageModel(path, **DEVICE)
    for end in (1, 2, 3):
        np.testing.assert_allclose(model.feed([TOKENS[end - 1]]), want[end - 1], atol=2e-2, rtol=0)


def test_a_session_keeps_its_caches_as_state(tmp_path):
    path = write_decoder(tmp_path / "decoder.onnx", "grouped")
    want = expected_logits(path, TOKENS[:6], "grouped")
    session = tied_session(path, **DEVICE)

    def check(session, *ends):
        for end in ends:
            np.testing.assert_allclose(logits_after(session, [TOKENS], end - 1, end)[0], want[end - 1], atol=2e-4)

    check(session, 1, 2, 3)
    saved = session.state()
    check(copy.copy(session), 4, 5)
    check(session, 4, 5, 6)
    for name, value in saved.items():
        session.set_state(name, value)
    check(session, 4)


def test_the_device_has_all_the_layers_in_one_piece_and_their_weights_in_4_bits(tmp_path):
    path = write_decoder(tmp_path / "decoder.onnx", "grouped")
    flags = ["--backends", "opencl,cpu,reference", "--backend-option", "opencl.min_work=0", "--json"]
    report = json.loads(command("inspect", path, *flags))
    backends = [step["backend"] for step in report["steps"]]
    assert set(backends[backends.index("opencl") :]) == {"opencl"}
    assert report["weight_bytes"] < path.stat().st_size
