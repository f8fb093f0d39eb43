"""The programs that clients.py runs. Each function uses a package as its own documentation shows."""

import importlib
import sys
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cases import Array
from command import SHARED

INPUTS = SHARED / "inputs"
# By the folder that they go to. Optimum has one of its own, since it needs an older transformers than the rest allow.
PACKAGES = {
    "site": """basic-pitch==0.4.0 ddddocr==1.6.1 fastembed==0.10.0 faster-whisper==1.2.1 magika==1.0.3 nudenet==3.4.2
        openwakeword==0.4.0 piper-tts==1.8.0 rapidocr==3.10.0 rapidocr-onnxruntime==1.4.4 silero-vad==6.3
        ultralytics==8.4.190 antlr4-python3-runtime==4.9.3 audioread av colorlog contourpy ctranslate2 cycler decorator
        fonttools importlib-resources kiwisolver lazy-loader librosa==0.11.0 llvmlite==0.50.0 loguru matplotlib mido
        mir-eval mmh3 msgpack numba==0.68.1 omegaconf opencv-python-headless pathvalidate platformdirs pooch pretty-midi
        psutil py-rust-stemmers pyclipper pyparsing python-dateutil resampy==0.4.2 setuptools==80.9.0 shapely six soxr
        tokenizers==0.23.3""",
    "optimum": """optimum==2.3.1 optimum-onnx==0.1.0 transformers==4.57.6 tokenizers==0.22.2 huggingface_hub==0.36.2
        regex requests safetensors""",
}
EMBEDDER, WRITER, TRANSLATOR = "Xenova/all-MiniLM-L6-v2", "distilbert/distilgpt2", "google-t5/t5-small"
VOICES, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
MODELS = {
    EMBEDDER: ["*.json", "onnx/model.onnx"],
    WRITER: ["*.json", "model.safetensors"],
    TRANSLATOR: ["*.json", "model.safetensors"],
    VOICES: [f"{VOICE}*"],
}
SENTENCES = ["A ferrule joins two things. " * count for count in (1, 4, 2)]


class Program(NamedTuple):
    run: Callable[[], Any]
    site: str
    tolerance: float


PROGRAMS: dict[str, Program] = {}


def program(site: str = "site", tolerance: float = 1e-3) -> Callable[[Callable[[], Any]], None]:
    return lambda run: PROGRAMS.update({run.__name__: Program(run, site, tolerance)})


def package(name: str) -> Any:
    """Only --setup installs these, so no linter can know them."""
    return importlib.import_module(name)


def cached(repository: str, file: str) -> Path:
    return Path(package("huggingface_hub").hf_hub_download(repository, file))


def speech() -> Array:
    with wave.open(str(INPUTS / "speech_16k.wav")) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).copy()


def printed(text: str, size: tuple[int, int]) -> Image.Image:
    picture = Image.new("RGB", size, "white")
    ImageDraw.Draw(picture).multiline_text((12, 10), text, "black", ImageFont.load_default(32), spacing=28)
    return picture


def receipt() -> Array:
    return np.array(printed("Receipt 0417\nTwo brushes at 4.50 each\nPaid: 9.00 EUR", (640, 480)))


@program()
def rapidocr() -> Any:
    ocr = package("rapidocr")
    # Given the paths, it downloads nothing.
    names = {"Det": "PP-OCRv6_det_small", "Rec": "PP-OCRv6_rec_small", "Cls": "ch_ppocr_mobile_v2.0_cls_mobile"}
    paths = {f"{part}.model_path": f"{ocr.__path__[0]}/models/{name}.onnx" for part, name in names.items()}
    found = ocr.RapidOCR(params=paths)(receipt())
    return [found.txts, found.scores, found.boxes]


@program()
def rapidocr_onnxruntime() -> Any:
    return [line[::-1] for line in package("rapidocr_onnxruntime").RapidOCR()(receipt())[0]]


@program()
def magika() -> Any:
    results = package("magika").Magika().identify_paths(sorted(filter(Path.is_file, INPUTS.iterdir())))
    return [(str(result.output.label), result.score) for result in results]


@program()
def silero_vad() -> Any:
    vad, sound = package("silero_vad"), package("torch").tensor(speech()) / 32768
    model = vad.load_silero_vad(onnx=True)
    return [vad.get_speech_timestamps(sound, model), model.audio_forward(sound, 16000).numpy()]


@program()
def faster_whisper_vad() -> Any:
    vad, sound = package("faster_whisper.vad"), np.tile(speech(), 5).astype(np.float32) / 32768
    return [vad.get_speech_timestamps(sound), vad.get_vad_model()(sound[: 512 * 100])]


@program(tolerance=5e-3)
def piper() -> Any:
    tts = package("piper")
    steady = tts.SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
    chunks = tts.PiperVoice.load(cached(VOICES, VOICE)).synthesize(SENTENCES[0], steady)
    return [chunk.audio_float_array for chunk in chunks]


@program()
def fastembed() -> Any:
    embedding, kinds = package("fastembed").TextEmbedding, package("fastembed.common.model_description")
    source = kinds.ModelSource(hf=EMBEDDER)
    embedding.add_custom_model(EMBEDDER, kinds.PoolingType.MEAN, True, source, 384, model_file="onnx/model.onnx")
    return list(embedding(EMBEDDER, specific_model_path=str(cached(EMBEDDER, "config.json").parent)).embed(SENTENCES))


@program()
def openwakeword() -> Any:
    model = package("openwakeword.model").Model(vad_threshold=0.5)
    return [model.predict_clip(speech()), model.preprocessor.get_features(16)]


@program()
def ultralytics() -> Any:
    yolo, torch, path = package("ultralytics"), package("torch"), Path("untrained.onnx")
    yolo.settings.update(sync=False)
    photo = Image.open(INPUTS / "pets.jpg").resize((640, 640))
    if not path.exists():
        torch.manual_seed(0)
        untrained = yolo.YOLO("yolo11n.yaml")
        # Unless its norms are fitted to the picture, an untrained model's scores are all 0 or 1, and tie.
        for layer in untrained.model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        with torch.no_grad():
            untrained.model.train()(torch.tensor(np.array(photo)).permute(2, 0, 1)[None] / 255)
        Path(untrained.export(format="onnx", simplify=False)).replace(path)
    [result] = yolo.YOLO(path, task="detect").predict(photo, conf=1e-4, max_det=5)
    return result.boxes.data.numpy().T.tolist()


def notes(suffix: str) -> Any:
    pitch, inference = package("basic_pitch"), package("basic_pitch.inference")
    model = inference.Model(pitch.build_icassp_2022_model_path(pitch.FilenameSuffix[suffix]))
    activations, _, found = inference.predict(INPUTS / "singing_44k.wav", model)
    return [model.model_type.name, [note[:4] for note in found], activations]


@program()
def basic_pitch() -> Any:
    return notes("onnx")


@program()
def basic_pitch_on_litert() -> Any:
    if "tflite_runtime" not in sys.modules:
        # It asks for LiteRT by its former name, whose last release does not work with NumPy 2.
        sys.modules["tflite_runtime"] = package("ai_edge_litert")
        sys.modules["tflite_runtime.interpreter"] = package("ai_edge_litert.interpreter")
    return notes("tflite")


@program()
def ddddocr() -> Any:
    readers = (package("ddddocr").DdddOcr(show_ad=False, beta=beta) for beta in (False, True))
    return [reader.classification(printed("edge42", (140, 56))) for reader in readers]


@program()
def nudenet() -> Any:
    return package("nudenet").NudeDetector().detect(str(INPUTS / "grace_hopper.bmp"))


def optimum_models(kind: str, folder: Path, texts: list[str], **where: str) -> tuple[list[Any], Any]:
    """One that binds its inputs and outputs and one that does not, and the tokens of the texts."""
    load = getattr(package("optimum.onnxruntime"), kind).from_pretrained
    models = [load(folder, use_io_binding=binds, **where) for binds in (False, True)]
    tokenizer = package("transformers").AutoTokenizer.from_pretrained(folder)
    return models, tokenizer(texts, padding=len(texts) > 1, return_tensors="pt")


def optimum_generation(kind: str, repository: str, prompt: str) -> Any:
    if not (folder := Path(kind)).exists():
        source = cached(repository, "config.json").parent
        package("transformers").AutoTokenizer.from_pretrained(source).save_pretrained(folder)
        getattr(package("optimum.onnxruntime"), kind).from_pretrained(source, export=True).save_pretrained(folder)
    models, tokens = optimum_models(kind, folder, [prompt])
    return [model.generate(**tokens, max_new_tokens=12, do_sample=False).tolist() for model in models]


@program("optimum")
def optimum_embeddings() -> Any:
    folder = cached(EMBEDDER, "config.json").parent
    models, tokens = optimum_models("ORTModelForFeatureExtraction", folder, SENTENCES, subfolder="onnx")
    return [model(**tokens).last_hidden_state.numpy() for model in models]


@program("optimum")
def optimum_completion() -> Any:
    return optimum_generation("ORTModelForCausalLM", WRITER, "The capital of France is")


@program("optimum")
def optimum_translation() -> Any:
    return optimum_generation("ORTModelForSeq2SeqLM", TRANSLATOR, "translate English to German: The door is open.")
