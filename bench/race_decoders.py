#!/usr/bin/env python3
"""Races a 4-bit language model in ferrule, onnxruntime-genai and llama.cpp.

    race_decoders.py ONNX_FOLDER GGUF_FILE [--threads 1] [--figures prompt,decode,deep]

The folder is from onnxruntime-genai's builder, and the GGUF file is the same model in Q4_0. The figures are tokens a
second: through a prompt of 512, one at a time after 64, and one at a time after 2,048. Each engine has a process of its
own, and they take turns. ferrule's logits are checked against those of onnxruntime-genai, which has the same weights.

llama-cpp-python must be built from its source on this machine, since packaged builds may leave out AVX.
"""

import argparse
import json
import multiprocessing
import os
import re
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np

LENGTHS = {"prompt": 512, "decode": 64, "deep": 2048}
STEPS, CONTEXT = 24, 2304
TOKENS = np.random.default_rng(0).integers(100, 5000, CONTEXT)


class Ferrule:
    package = "ferrule"

    def __init__(self, options: argparse.Namespace) -> None:
        model = sys.modules[self.package].LanguageModel(options.folder, threads=options.threads)
        self.reset, self.feed = model.reset, model.feed


class FerruleSession:
    """Passes the cache in and out by hand, as a program for ONNX Runtime does."""

    package = "ferrule"

    def __init__(self, options: argparse.Namespace) -> None:
        self.session = sys.modules[self.package].load(options.folder / "model.onnx", threads=options.threads)
        sizes = json.loads((options.folder / "genai_config.json").read_text())["model"]["decoder"]
        self.empty = np.zeros((1, sizes["num_key_value_heads"], 0, sizes["head_size"]), np.float32)

    def reset(self) -> None:
        self.length = 0
        self.past = {port.name: self.empty for port in self.session.inputs if port.name.startswith("past")}

    def feed(self, tokens: Any) -> Any:
        self.length += len(tokens)
        mask = np.ones((1, self.length), np.int64)
        outputs = self.session.run({"input_ids": tokens[None], "attention_mask": mask} | self.past)
        self.past = {name: outputs["present" + name.removeprefix("past_key_values")] for name in self.past}
        return outputs["logits"][0, -1]


class GenAi:
    package = "onnxruntime_genai"

    def __init__(self, options: argparse.Namespace) -> None:
        genai = sys.modules[self.package]
        genai.disable_telemetry_events()
        config = genai.Config(str(options.folder))
        threads = {"session_options": {"intra_op_num_threads": options.threads}}
        config.overlay(json.dumps({"model": {"decoder": threads}, "search": {"max_length": CONTEXT}}))
        self.model = genai.Model(config)
        self.generator = genai.Generator(self.model, genai.GeneratorParams(self.model))

    def reset(self) -> None:
        self.generator.rewind_to(0)

    def feed(self, tokens: Any) -> Any:
        self.generator.append_tokens(tokens.astype(np.int32))
        return self.generator.get_logits()[0, -1]


class Llama:
    package, flash = "llama_cpp", False

    def __init__(self, options: argparse.Namespace) -> None:
        threads = {"n_threads": options.threads, "n_threads_batch": options.threads}
        llama = sys.modules[self.package].Llama
        model = llama(str(options.gguf), n_ctx=CONTEXT, flash_attn=self.flash, verbose=False, **threads)
        self.reset, self.feed = model.reset, lambda tokens: model.eval(tokens.tolist())


class LlamaFlash(Llama):
    flash = True


OURS: dict[str, Any] = {"ferrule": Ferrule, "ferrule, by hand": FerruleSession}
PEERS: dict[str, Any] = {"onnxruntime-genai": GenAi, "llama.cpp": Llama, "llama.cpp, flash": LlamaFlash}
# In an engine's own process.
own: dict[str, Any] = {}


def mebibytes(field: str) -> float:
    return int(re.findall(field + r":\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def start(name: str, options: argparse.Namespace) -> Any:
    """Gives the logits after a few tokens."""
    kind = (OURS | PEERS)[name]
    __import__(kind.package)
    own["imported"] = mebibytes("VmRSS")
    own["engine"] = engine = kind(options)
    engine.reset()
    engine.feed(TOKENS[:15])
    return np.array(engine.feed(TOKENS[15:16]))


def rate(figure: str) -> float:
    engine, length = own["engine"], LENGTHS[figure]
    engine.reset()
    times = [time.perf_counter()]
    for piece in np.array_split(TOKENS[:length], -(-length // 512)):
        engine.feed(piece)
    times.append(time.perf_counter())
    for token in TOKENS[length : length + (0 if figure == "prompt" else STEPS), None]:
        engine.feed(token)
        times.append(time.perf_counter())
    time.sleep(0.3)  # Its threads stop spinning before the next engine's turn.
    return float(length / (times[1] - times[0]) if figure == "prompt" else 1 / np.median(np.diff(times[1:])))


def peak() -> float:
    return float(mebibytes("VmHWM") - own["imported"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--figures", default=",".join(LENGTHS))
    options = parser.parse_args()
    processes = {name: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for name in OURS | PEERS}
    logits = {name: process.submit(start, name, options).result() for name, process in processes.items()}
    for name in OURS:
        # Each engine rounds its own activations to int8, which the layers magnify.
        if (agreement := np.corrcoef(logits[name], logits["onnxruntime-genai"])[0, 1]) < 0.99:
            sys.exit(f"the logits of {name} have a correlation of only {agreement:.3f} with onnxruntime-genai's")

    table: dict[str, dict[str, float]] = {}
    for figure in options.figures.split(","):
        turns = [[each.submit(rate, figure).result() for each in processes.values()] for _ in range(options.rounds)]
        table[figure] = dict(zip(processes, map(statistics.median, zip(*turns, strict=True)), strict=True))
    table["MiB"] = {name: process.submit(peak).result() for name, process in processes.items()}
    print(f"{'':20}", *(f"{figure:>16}" for figure in table))
    for name in processes:
        cells = []
        for figure, row in table.items():
            peers = [row[peer] for peer in PEERS]
            ratio = min(peers) / row[name] if figure == "MiB" else row[name] / max(peers)
            cells.append(f"{row[name]:.1f}" + (f" ({ratio:.2f})" if name in OURS else ""))
        print(f"{name:20}", *(f"{cell:>16}" for cell in cells))
    return 0


if __name__ == "__main__":
    sys.exit(main())
