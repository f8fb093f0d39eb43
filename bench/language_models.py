#!/usr/bin/env python3
"""Times ferrule and ONNX Runtime where every run has a new shape, so that planning counts and loading does not.

    scripts/export_hub_models.py FOLDER distilgpt2 && bench/language_models.py FOLDER

MiniLM embeds sentences of 4 to 256 tokens, and distilgpt2 generates text with its key-value cache. Each engine has a
process of its own, so that its memory can be told apart. They take turns run by run, so that a slow spell of the
machine hits both. It fails if an output differs, or if ferrule takes longer.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

import ferrule
from cases import Array
from check_hub_models import MINILM, Tensors, continued_text, download, load_peer, relative_error, tokens
from session_memory import MIB, resident_bytes

# Makes a model's inputs from token ids and the outputs of the run before.
Feed = Callable[[Array, Tensors], Tensors]
# Chooses the token ids of a run from its number and the expected output of the run before.
Text = Callable[[int, Array | None], Array]

TOLERANCE = 1e-4
PROMPT_TOKENS = 12


def load_ferrule(path: Path, threads: int) -> Callable[[Tensors], Tensors]:
    return ferrule.load(path, threads=threads).run


def load_onnxruntime(path: Path, threads: int) -> Callable[[Tensors], Tensors]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads spin within a run as usual, but not on into the other engine's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return load_peer(path, options)


ENGINES = {"ferrule": load_ferrule, "ONNX Runtime": load_onnxruntime}


def serve(engine: str, path: Path, threads: int, feed: Feed, pipe: Connection) -> None:
    run = ENGINES[engine](path, threads)
    pipe.send("loaded")
    outputs: Tensors = {}
    while True:
        inputs = feed(pipe.recv(), outputs)
        start = time.perf_counter()
        outputs = run(inputs)
        seconds = time.perf_counter() - start
        pipe.send((seconds, resident_bytes() / MIB, next(iter(outputs.values()))))


class Contestant:
    """An engine's process, with the time that its runs took and its resident memory after each."""

    def __init__(self, engine: str, path: Path, threads: int, feed: Feed) -> None:
        context = multiprocessing.get_context("spawn")
        self.engine = engine
        self.seconds = 0.0
        self.resident_mib: list[float] = []
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(engine, path, threads, feed, far_end), daemon=True)
        self.process.start()
        far_end.close()
        self.pipe.recv()

    def run(self, ids: Array) -> Array:
        self.pipe.send(ids)
        seconds, mib, output = self.pipe.recv()
        self.seconds += seconds
        self.resident_mib.append(mib)
        return np.asarray(output)

    def report(self) -> str:
        quarters = np.array_split(self.resident_mib, min(4, len(self.resident_mib)))
        peaks = ", ".join(f"{quarter.max():.0f}" for quarter in quarters)
        return f"  {self.engine}: {self.seconds:.2f} s; most MiB resident in each quarter of the runs: {peaks}"


def compare(title: str, path: Path, threads: int, runs: int, feed: Feed, text: Text) -> bool:
    ours, peer = (Contestant(engine, path, threads, feed) for engine in ENGINES)
    wanted, errors = None, []
    for step in range(runs):
        ids = text(step, wanted)
        got, wanted = ours.run(ids), peer.run(ids)
        errors.append(relative_error(got, wanted))
    ratio, error = ours.seconds / peer.seconds, float(np.max(errors))
    verdict = "right" if error <= TOLERANCE else "WRONG"
    print(f"{title}, {threads} thread(s): {ratio:.2f} of ONNX Runtime's time, {verdict} (error {error:.1e})")
    for contestant in (ours, peer):
        print(contestant.report(), flush=True)
        contestant.process.terminate()
    return error <= TOLERANCE and ratio <= 1


def random_sentence(number: int, _: Array | None) -> Array:
    rng = np.random.default_rng(number)
    return rng.integers(1000, 30000, (1, rng.integers(4, 256, endpoint=True)))


def feed_sentence(ids: Array, _: Tensors) -> Tensors:
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def likeliest_token(_: int, logits: Array | None) -> Array:
    return tokens(0, 50257, 1, PROMPT_TOKENS) if logits is None else np.asarray(logits[:, -1:].argmax(axis=-1))


def feed_with_cache(ids: Array, before: Tensors) -> Tensors:
    return continued_text(ids.shape[1], before) | {"input_ids": ids}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--sentences", type=int, default=1000, help="how many MiniLM embeds; 0 leaves it out")
    parser.add_argument("--tokens", type=int, default=128, help="how many distilgpt2 generates; 0 leaves it out")
    options = parser.parse_args()
    distilgpt2 = options.folder / "distilgpt2.onnx"
    if options.tokens > 0 and not distilgpt2.exists():
        parser.error(f"run export_hub_models.py first, to make {distilgpt2}")

    passed = []
    if options.sentences > 0:
        (minilm,) = download(MINILM, "onnx/model.onnx", options.folder)
        title = f"MiniLM, {options.sentences} sentences"
        passed.append(compare(title, minilm, options.threads, options.sentences, feed_sentence, random_sentence))
    if options.tokens > 0:
        title = f"distilgpt2, {options.tokens} tokens"
        passed.append(compare(title, distilgpt2, options.threads, options.tokens, feed_with_cache, likeliest_token))
    return int(not passed or not all(passed))


if __name__ == "__main__":
    sys.exit(main())
