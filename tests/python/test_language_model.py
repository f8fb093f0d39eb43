import copy
import itertools
import json
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from tiny_decoders import (
    SPELLINGS,
    TOKENS,
    VOCABULARY,
    expected_logits,
    first_inputs,
    logits_after,
    scale_values,
    tied_session,
    write_decoder,
)

import ferrule
from command import ROOT


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_decoder(tmp_path_factory.mktemp("decoder") / "model.onnx", level=4)


@pytest.fixture
def decoder(path):
    return ferrule.LanguageModel(path.parent, threads=2)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("cache", "tolerance"), [("float32", 2e-4), ("float16", 2e-2)])
def test_logits_are_onnx_runtimes_however_the_tokens_come(tmp_path, spelling, cache, tolerance):
    path = write_decoder(tmp_path / "decoder.onnx", spelling)
    want = expected_logits(path, TOKENS, spelling)
    model = ferrule.LanguageModel(tmp_path, threads=3, cache=cache)
    # Across the cache's growth, a prompt in pieces, and a cut.
    for start, end in [(0, 1), (1, 2), (2, 7), (7, 510), (510, 511), (511, 520), (300, 301), (301, 700), (0, 20)]:
        model.cut(start)
        np.testing.assert_allclose(model.feed(TOKENS[start:end]), want[end - 1], atol=tolerance, rtol=0)
        assert model.tokens == TOKENS[:end]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_session_that_passes_the_cache_by_hand_agrees(tmp_path, spelling):
    path = write_decoder(tmp_path / "decoder.onnx", spelling)
    want = expected_logits(path, TOKENS[:12], spelling)
    session = ferrule.load(path)
    inputs = first_inputs(session.inputs, TOKENS[:9], spelling)
    for end in range(9, 12):
        outputs = session.run(inputs)
        np.testing.assert_allclose(outputs["logits"][0, -1], want[end - 1], atol=2e-4, rtol=0)
        later = {"input_ids": [[TOKENS[end]]], "attention_mask": [[1] * (end + 1)], "position_ids": [[end]]}
        inputs = {name: later.get(name) or outputs[name.replace("past_key_values", "present")] for name in inputs}


@pytest.mark.parametrize("spelling", [each for each in SPELLINGS if each != "sliding"])
def test_a_session_that_keeps_the_cache_as_state_agrees(tmp_path, spelling):
    path = write_decoder(tmp_path / "decoder.onnx", spelling)
    rows = [TOKENS[:200], TOKENS[200:400]]
    want = np.stack([expected_logits(path, row, spelling) for row in rows])

    def check(session, *ends):
        for start, end in itertools.pairwise(ends):
            np.testing.assert_allclose(logits_after(session, rows, start, end), want[:, end - 1], atol=2e-4, rtol=0)

    session = tied_session(path)
    check(session, 0, 3, 4, *range(60, 75))
    saved = session.state()
    assert saved["past_key_values.1.key"].shape == (2, 2, 720 if spelling == "fixed" else 74, 16)
    with pytest.raises(ferrule.Error):
        logits_after(session, [[VOCABULARY] * 75] * 2, 74, 75)
    for other in (copy.copy(session), pickle.loads(pickle.dumps(session)), session):
        check(other, 74, 75, 199, 200)
    for name, value in saved.items():
        session.set_state(name, value)
    check(session, 74, 75, 76)
    session.reset_state()
    check(session, 0, 1, 2)


def test_tied_caches_may_differ_in_length(tmp_path):
    path = write_decoder(tmp_path / "decoder.onnx", "attention")
    tied, plain = tied_session(path), ferrule.load(path)
    logits_after(tied, [TOKENS], 0, 100)
    for name, value in tied.state().items():
        if ".0." in name:
            tied.set_state(name, value[:, :, :7])
    for end in (101, 102):
        want = plain.run({"input_ids": [[TOKENS[end - 1]]], "attention_mask": [[1] * end], **tied.state()})
        np.testing.assert_allclose(logits_after(tied, [TOKENS], end - 1, end), want["logits"][:, -1], atol=1e-5)
        for name, value in tied.state().items():
            np.testing.assert_allclose(value, want[name.replace("past_key_values", "present")], atol=1e-5)


@pytest.mark.parametrize("spelling", ["grouped", "spelled_out"])
def test_values_beyond_float16_give_the_right_logits(tmp_path, spelling):
    path = write_decoder(tmp_path / "decoder.onnx", spelling)
    scale_values(path, 2**15)
    want = expected_logits(path, TOKENS[:400], spelling)
    session = ferrule.load(path)
    assert session.run(first_inputs(session.inputs, TOKENS[:400], spelling))["present.0.value"].max() > 65504
    model = ferrule.LanguageModel(path)
    for end in (1, 2, 399, 400):
        np.testing.assert_allclose(model.feed(TOKENS[len(model.tokens) : end]), want[end - 1], atol=2e-2, rtol=0)


def test_a_cache_of_bytes(tmp_path):
    path = write_decoder(tmp_path / "decoder.onnx", "bytes")
    want = expected_logits(path, TOKENS[:40], "bytes")
    model = ferrule.LanguageModel(path)
    for end in (1, 2, 30, 31, 34, 40):
        # A key that lies between two bytes may be rounded either way.
        np.testing.assert_allclose(model.feed(TOKENS[len(model.tokens) : end]), want[end - 1], atol=1e-2, rtol=0)


@pytest.mark.parametrize("spelling", ["grouped", "linear"])
def test_a_saved_decoder_gives_the_same_logits(tmp_path, spelling):
    path = write_decoder(tmp_path / "decoder.onnx", spelling)
    ferrule.Model(path).save_onnx(tmp_path / "saved.onnx")
    got, want = (expected_logits(each, TOKENS[:9], spelling) for each in (tmp_path / "saved.onnx", path))
    np.testing.assert_allclose(got, want, atol=2e-4, rtol=0)


def test_drafts_and_threads_change_no_token(path, decoder):
    prompt = TOKENS[:6] * 8
    for options in ({"temperature": 0}, {"temperature": 0.2, "seed": 3}):
        plain = list(decoder.generate(prompt, max_tokens=300, drafts=False, **options))
        assert len(plain) == 300
        assert list(ferrule.LanguageModel(path, threads=1).generate(prompt, max_tokens=300, **options)) == plain


def test_greedy_decoding_takes_the_largest_logit_and_stops(decoder):
    want = [int(decoder.feed(TOKENS[:5]).argmax())]
    want += [int(decoder.feed(want[-1:]).argmax())]
    assert list(decoder.generate(TOKENS[:5], temperature=0, max_tokens=2)) == want
    assert list(decoder.generate(TOKENS[:5], temperature=0, stop=want[:1])) == []
    assert list(decoder.generate(TOKENS[:5], max_tokens=0)) == []


@pytest.mark.parametrize(
    "filters", [{}, {"top_k": 3}, {"top_p": 0.3}, {"min_p": 0.5}, {"top_k": 9, "top_p": 0.7, "temperature": 0.4}]
)
def test_samples_have_the_filtered_distribution(decoder, filters):
    options = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0} | filters
    logits = decoder.feed(TOKENS[:1]).astype(np.float64)
    order = np.argsort(-logits)[: options["top_k"] or None]
    shares = np.exp(logits[order]) / np.exp(logits[order]).sum()
    kept = order[(np.cumsum(shares) - shares < options["top_p"]) & (shares >= options["min_p"] * shares[0])]
    want = np.zeros(VOCABULARY)
    want[kept] = np.exp(logits[kept] / options["temperature"])
    want /= want.sum()
    draws = 3000
    samples = [next(decoder.generate(TOKENS[:1], seed=seed, **options)) for seed in range(draws)]
    assert set(samples) <= set(kept)
    assert np.all(abs(np.bincount(samples, minlength=VOCABULARY) - draws * want) <= 5 * np.sqrt(draws * want) + 1)


def test_generations_may_take_turns(decoder):
    prompts = (TOKENS[:9], TOKENS[:4] + TOKENS[20:30])
    alone = [list(decoder.generate(prompt, temperature=0, max_tokens=6)) for prompt in prompts]
    together = zip(*(decoder.generate(prompt, temperature=0, max_tokens=6) for prompt in prompts), strict=True)
    assert list(together) == list(zip(*alone, strict=True))


def test_a_refused_call_leaves_the_conversation_usable(path):
    model = ferrule.LanguageModel(path, context=12)
    assert (model.context, model.vocabulary, ferrule.LanguageModel(path).context) == (12, VOCABULARY, 800)
    model.feed(TOKENS[:8])
    want = model.feed(TOKENS[8:10])
    model.cut(8)
    for call, message in [
        (lambda: model.feed([1, VOCABULARY]), f"token {VOCABULARY} is outside the vocabulary"),
        (lambda: model.feed([-1]), "token -1 is outside"),
        (lambda: model.feed([1.5]), "whole numbers"),
        (lambda: model.feed([]), "no tokens"),
        (lambda: model.feed(TOKENS[:5]), "the context is full"),
        (lambda: model.cut(9), "cannot cut 8 tokens"),
        (lambda: model.generate(TOKENS[:13]), "the context is full"),
        (lambda: model.generate([1], top_p=2), "top_p"),
        (lambda: model.generate([1], temperature=float("nan")), "temperature"),
    ]:
        with pytest.raises(ferrule.Error, match=message):
            call()
        assert model.tokens == TOKENS[:8]
    np.testing.assert_array_equal(model.feed(TOKENS[8:10]), want)
    with pytest.raises(ferrule.Error, match="the context is full"):
        list(model.generate(TOKENS[:10]))
    assert len(model.tokens) == 12


def test_an_interrupted_prompt_is_forgotten(tmp_path):
    model = ferrule.LanguageModel(write_decoder(tmp_path / "model.onnx", "attention"), threads=1)
    want = model.feed(TOKENS[:3])
    model.cut(2)

    def interrupt(*_):
        raise TimeoutError

    earlier = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        with pytest.raises(TimeoutError):
            model.feed(TOKENS * 300)
    finally:
        signal.signal(signal.SIGALRM, earlier)
    assert model.tokens == TOKENS[:2]
    np.testing.assert_array_equal(model.feed(TOKENS[2:3]), want)


def test_what_is_no_decoder_is_named(tmp_path, model):
    with pytest.raises(ferrule.Error, match=r"no \.onnx file"):
        ferrule.LanguageModel(tmp_path)
    for name, start, kind in [
        ("b.safetensors", b'\x10\0\0\0\0\0\0\0{"a":1}', "safetensors"),
        ("a.gguf", b"GGUF\3", "GGUF"),
    ]:
        (tmp_path / name).write_bytes(start)
        with pytest.raises(ferrule.Error, match=f"a {kind} file.*onnxruntime_genai.models.builder"):
            ferrule.LanguageModel(tmp_path)
    with pytest.raises(ferrule.Error, match="no decoder: it has no input 'input_ids'"):
        ferrule.LanguageModel(model("(float[1] x) => (float[1] y) { y = Neg(x) }"))
    with pytest.raises(ferrule.Error, match="no KV cache"):
        ferrule.LanguageModel(
            model("(int64[1, n] input_ids) => (float[1, n] logits) { logits = Cast<to = 1>(input_ids) }")
        )
    with pytest.raises(ferrule.Error, match="several models"):
        ferrule.LanguageModel(tmp_path)


def test_bench_gives_both_speeds(path):
    for target in (path, path.parent):
        command = [ROOT / "build/ferrule", "bench", target, "--seconds", "0", "--json"]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        assert (report["prompt_tokens"], report["new_tokens"]) == (400, 128)
        assert min(report["prompt_tokens_per_second"], report["decoding_tokens_per_second"]) > 0


@pytest.fixture
def folder(tmp_path):
    """A model whose words are w0, w1 and so on."""
    write_decoder(tmp_path / "model.onnx")
    words = {"type": "WordLevel", "vocab": {f"w{k}": k for k in range(VOCABULARY)}, "unk_token": "w0"}
    tokenizer = {"version": "1.0", "model": words, "pre_tokenizer": {"type": "WhitespaceSplit"}, "added_tokens": []}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    # As an editor on Windows saves it.
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"bos_token": {"content": "w1"}}), "utf-8-sig")
    template = "{{ bos_token }}{% for m in messages %} {{ m.content }} w2{% endfor %}"
    (tmp_path / "chat_template.jinja").write_text(template, "utf-8-sig")
    return tmp_path


def chat(folder, *flags, typed=""):
    command = [sys.executable, "-m", "ferrule.chat", folder, "--temperature", "0", "--max-tokens", "4", *flags]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    return subprocess.run(command, input=typed, capture_output=True, text=True, env=environment, check=False)


def test_chat_follows_the_template_and_reuses_the_cache(folder):
    model = ferrule.LanguageModel(folder)
    first = list(model.generate([1, 7, 8, 2], temperature=0, max_tokens=4))
    second = list(model.generate([1, 7, 8, 2, *first, 2, 9, 2], temperature=0, max_tokens=4))
    replies = [" ".join(f"w{token}" for token in reply) for reply in (first, second, first)]
    assert chat(folder, "--prompt", "w7 w8").stdout.strip() == replies[0]
    result = chat(folder, typed="w7 w8\nw9\n/reset\nw7 w8\n")
    assert result.stdout.splitlines() == replies
    assert result.stderr.count("[read 4 tokens") == 2  # The reply's last token, and three new ones.


def test_chat_goes_on_after_a_question_that_does_not_fit(folder):
    result = chat(folder, "--context", "10", typed="w5 " * 20 + "\nw7 w8\n")
    assert "the context is full" in result.stderr
    assert result.stdout.split() == chat(folder, "--prompt", "w7 w8").stdout.split()


def test_a_chat_template_cannot_reach_pythons_internals(folder):
    (folder / "chat_template.jinja").write_text("{{ messages.__class__.__mro__ }}")
    result = chat(folder, "--prompt", "w7")
    assert (result.returncode, result.stdout.strip()) == (1, "")
    assert "unsafe" in result.stderr
