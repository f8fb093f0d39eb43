#!/usr/bin/env python3
"""Measures how much of its throughput a model with free axes keeps on a batch of 8, and on ten times the pixels.

    make_zoo.py free DIR && scaling.py DIR/*.onnx --threads 1 --least 0.85

Throughput is pixels in a second, against one image of 224 x 224. The shapes take turns on the same number of pixels.
"""

import argparse
import math
import statistics
import sys
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

import ferrule
from engines import onnxruntime

SHAPES = {"one image": (1, 3, 224, 224), "batch 8": (8, 3, 224, 224), "ten times the pixels": (1, 3, 708, 708)}


def shares_kept(model: Path, threads: int, rounds: int) -> dict[str, float]:
    session = ferrule.load(model, threads=threads)
    images = {name: np.random.default_rng(0).standard_normal(shape, np.float32) for name, shape in SHAPES.items()}
    peer = onnxruntime()(model, threads)
    for image in images.values():
        (ours,), (theirs,) = session.run([image]).values(), peer([image])
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())
    del peer

    def throughput(name: str) -> float:
        runs = round(math.prod(SHAPES["batch 8"]) / images[name].size)
        start = time.perf_counter()
        for _ in range(runs):
            session.run([images[name]])
        return runs * images[name].size / (time.perf_counter() - start)

    turns = [{name: throughput(name) for name in SHAPES} for _ in range(rounds)]
    return {name: statistics.median(turn[name] / turn["one image"] for turn in turns) for name in list(SHAPES)[1:]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--least", type=float, default=0, help="fail if a share is below this")
    options = parser.parse_args()
    lowest = math.inf
    for model in options.models:
        shares = shares_kept(model, options.threads, options.rounds)
        print(f"{model.name:28}", ", ".join(f"{name} {share:.0%}" for name, share in shares.items()), flush=True)
        lowest = min(lowest, *shares.values())
    return int(lowest < options.least)


if __name__ == "__main__":
    sys.exit(main())
