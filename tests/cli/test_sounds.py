"""`ferrule run` on sounds, and on streams in chunks."""

import io
import json
import resource
import struct
import subprocess

import numpy as np
import onnx
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from command import ROOT, Refusal, ferrule, run, save_inputs

SAMPLES = np.random.default_rng(0).integers(-128, 128, 10) / 128
GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")


def wav(data, bits=32, encoding=3, channels=1, rate=100, extensible=False):
    frame = channels * bits // 8
    form = struct.pack("<HHIIHH", 0xFFFE if extensible else encoding, channels, rate, rate * frame, frame, bits)
    form += struct.pack("<HHIH", 22, bits, 0, encoding) + GUID_TAIL if extensible else b""
    chunks = [(b"fmt ", form), (b"LIST", b"odd"), (b"data", data)]
    body = b"WAVE" + b"".join(name + struct.pack("<I", len(c)) + c + bytes(len(c) % 2) for name, c in chunks)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def floats(samples, **form):
    return wav(np.float32(samples).tobytes(), **form)


@pytest.fixture
def heard(identity, tmp_path):
    """The chunks that a model with this input receives."""

    def run_on(port, content, *flags):
        (tmp_path / "sound.wav").write_bytes(content)
        return run(identity(port), [], "-i", tmp_path / "sound.wav", "--rate", 100, *flags)[0]

    return run_on


@pytest.mark.parametrize(
    "content",
    [
        floats(SAMPLES),
        floats(np.stack([SAMPLES + 0.25, SAMPLES - 0.25], 1), channels=2, extensible=True),
        wav(SAMPLES.tobytes(), 64),
        wav(np.uint8(SAMPLES * 128 + 128).tobytes(), 8, 1),
        wav(np.int16(SAMPLES * 2**15).tobytes(), 16, 1),
        wav(b"".join(int(sample * 2**23).to_bytes(3, "little", signed=True) for sample in SAMPLES), 24, 1),
        wav(np.int32(SAMPLES * 2**31).tobytes(), 32, 1),
    ],
    ids=["float", "stereo", "double", "8", "16", "24", "32"],
)
def test_encodings(heard, content):
    assert_array_equal(heard("float[n, t]", content), [[SAMPLES]])


def encoded(kind, encoding=None):
    file = io.BytesIO()
    time = np.arange(9000) / 8000
    channels = 1 if encoding == "GSM610" else 2
    soundfile.write(file, np.sin(time[:, None] * [900, 2000][:channels]) / 2, 8000, encoding, format=kind)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "encoding"),
    [
        *(("WAV", encoding) for encoding in ("ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM", "GSM610")),
        *((kind, None) for kind in ("RF64", "W64", "AIFF", "FLAC", "MP3")),
        ("OGG", "VORBIS"),
        ("OGG", "OPUS"),
    ],
)
def test_formats_are_told_by_their_content(identity, tmp_path, kind, encoding):
    (tmp_path / "sound").write_bytes(encoded(kind, encoding))
    want = soundfile.read(tmp_path / "sound", always_2d=True)[0].mean(1)
    assert_allclose(run(identity("float[t]"), [], "-i", tmp_path / "sound", "--rate", 8000)[0], [want], atol=1e-4)


@pytest.mark.parametrize("length", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_file_that_was_written_to_a_pipe(heard, length):
    head, _, samples = floats(SAMPLES).partition(b"data")
    stated = struct.pack("<I", length)
    assert_array_equal(heard("float[t]", b"RIFF" + stated + head[8:] + b"data" + stated + samples[4:]), [SAMPLES])


def test_a_long_sound_is_streamed_in_flat_memory(model, tmp_path):
    loudest = model("(float[t] x) => (float[1] y) { y = ReduceMax(x) }")
    # An hour is 230 MB at the model's rate, and the command may have half of that.
    soundfile.write(tmp_path / "a.flac", np.zeros(8000 * 3600, np.int16), 8000)
    flags = ["-i", tmp_path / "a.flac", "--rate", "16000", "--chunk", "16000", "--threads", "1"]
    printed = subprocess.check_output(
        [ROOT / "build/ferrule", "run", loudest, *flags, "--json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (115_000_000, 115_000_000)),
    )
    assert len(printed.splitlines()) == 3600


def test_int16_inputs_take_the_whole_range(heard):
    assert_array_equal(heard("int16[t]", floats([-1, 0.5, 1])), [[-32768, 16384, 32767]])


def test_chunks_have_context_and_are_padded(heard):
    padded = np.pad(SAMPLES, 2)
    expected = [padded[start : start + 6] for start in (0, 4, 8)]
    assert_array_equal(heard("float[t]", floats(SAMPLES), "--chunk", 4, "--context", 2), expected)
    assert_array_equal(heard("float[n, 6, 1]", floats(SAMPLES), "--context", 2)[:, 0, :, 0], expected)


@pytest.mark.parametrize(("rate", "wanted"), [(44100, 16000), (8000, 16000)])
def test_resampling_keeps_a_tone_and_drops_what_would_alias(heard, rate, wanted):
    def tone(hertz, at):
        return np.sin(2 * np.pi * hertz * np.arange(at // 10) / at) / 2

    sound = tone(1000, rate) + (tone(11000, rate) if rate > wanted else 0)
    got = heard("float[t]", floats(sound, rate=rate), "--rate", wanted)[0]
    assert_allclose(got[50:-50], tone(1000, wanted)[50:-50], atol=1e-3)


def test_the_rate_comes_from_the_model_or_the_flag(identity, tmp_path):
    path, sound = identity("float[t]"), tmp_path / "sound.wav"
    sound.write_bytes(floats(SAMPLES))
    with pytest.raises(Refusal, match=r"100 samples a second.*--rate"):
        run(path, [], "-i", sound)
    described = onnx.load(path)
    described.metadata_props.add(key="sample_rate", value="300")
    onnx.save(described, path)
    assert run(path, [], "-i", sound)[0].size == 30
    assert run(path, [], "-i", sound, "--rate", 200)[0].size == 20


def test_state_carries_through_the_chunks_of_a_tensor(model, tmp_path):
    path = model(
        "(float[1, 2] x, float[1, 2] old) => (float[1, 2] y, float[1, 2] new) { new = Add(x, old) y = Neg(new) }"
    )
    stream = save_inputs(tmp_path, [np.float32([[1, 2], [3, 4], [5, 6]])])
    lines = ferrule("run", path, *stream, "--state", "new=old", "--chunk", 1, "--json").splitlines()
    assert [(line["start"], line["outputs"][0]["values"]) for line in map(json.loads, lines)] == [
        (0, [-1, -2]),
        (1, [-4, -6]),
        (2, [-9, -12]),
    ]


def test_spans_join_the_chunks_above_the_threshold(model, tmp_path):
    loudest = model("(float[t] x) => (float[1] y) { y = ReduceMax(x) }")
    (tmp_path / "a.wav").write_bytes(floats([0, 0, 0.75, 0, 0, 1, 0.25, 0, 0.75]))
    spans = json.loads(
        ferrule("run", loudest, "-i", tmp_path / "a.wav", "--rate", 100, "--chunk", 2, "--spans", "--json")
    )["spans"]
    assert [(span["start"], span["end"], span["score"]) for span in spans] == [(0.02, 0.06, 1), (0.08, 0.09, 0.75)]


@pytest.mark.parametrize(
    ("port", "content", "flags", "message"),
    [
        ("float[t]", floats(SAMPLES)[:-5], [], "truncated"),
        ("float[t]", floats(SAMPLES)[:40], [], "No 'data' chunk"),
        ("float[t]", encoded("FLAC")[:-500], [], "(truncated|cannot decode)"),
        ("float[t]", floats([]), [], "no samples"),
        ("float[t]", floats(SAMPLES, channels=0), [], "Channel count is zero"),
        ("float[t]", wav(b"abcd", 8, 0x1234), [], "cannot decode the sound"),
        ("float[1, 49, 10]", floats(SAMPLES), [], "not the shape of mono samples"),
        ("int32[t]", floats(SAMPLES), [], "real numbers or int16"),
        ("float[4]", floats(SAMPLES), ["--chunk", 3], "takes 4 at a time"),
    ],
    ids=range(9),
)
def test_refusals(heard, port, content, flags, message):
    with pytest.raises(Refusal, match=rf"sound\.wav: .*{message}"):
        heard(port, content, *flags)


@pytest.mark.parametrize(("name", "speaks"), [("speech_16k", True), ("noise_1s_16k", False)])
def test_a_published_model_finds_speech(shared, name, speaks):
    inputs = ["-i", shared / f"inputs/{name}.wav", "-i", "sr=16000", "--rate", 16000, "--state", "stateN=state"]
    printed = ferrule(
        "run", shared / "models/silero_vad_f32.onnx", *inputs, "--chunk", 512, "--context", 64, "--spans", "--json"
    )
    assert (sum(span["end"] - span["start"] for span in json.loads(printed)["spans"]) > 1) == speaks
