#!/usr/bin/env python3
"""Looks for cliffs: times single layers of random sizes beside their format's own runtime, on one thread.

    sweep.py --each 16 --mean 1.8 --worst 0.5 --slow 0.05
    sweep.py --formats onnx --match pool --seed 1 --below 2 --keep FOLDER

A ratio is the peer's time over ferrule's, and counts only if the outputs agree. ONNX layers race ONNX Runtime, and
TFLite layers LiteRT. Each format is held to the goals by itself.
"""

import argparse
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

import numpy as np

import engines
import sweep_onnx
import sweep_tflite
from cases import Array
from engines import Load, Run
from sweep_draft import Draft

FORMATS: dict[str, tuple[Any, Any, Any]] = {
    "onnx": (sweep_onnx.OnnxDraft, sweep_onnx.FAMILIES, engines.onnxruntime),
    "tflite": (sweep_tflite.TfliteDraft, sweep_tflite.FAMILIES, engines.litert),
}
SLOW = 0.9
SECONDS_EACH = 0.08


def least_times(runs: list[Run], inputs: list[Array]) -> list[float]:
    """They take turns, so that a slow spell of the machine hits each."""
    best, deadline, rounds = [np.inf] * len(runs), time.perf_counter() + SECONDS_EACH, 0
    while (rounds := rounds + 1) <= 3 or time.perf_counter() < deadline:
        for k, run in enumerate(runs):
            for _ in range(2):
                start = time.perf_counter()
                run(inputs)
                best[k] = min(best[k], time.perf_counter() - start)
    return best


def race(draft: Draft, model: Path, load_peer: Load) -> tuple[float, str]:
    """The ratio, which is 0 for a failure, and a remark."""
    peer = load_peer(model, 1)
    (want,) = peer(draft.inputs)
    try:
        ours = engines.ferrule()(model, 1)
        (got,) = ours(draft.inputs)
    except RuntimeError as error:
        return 0, f"REFUSED: {error}"
    # Correct engines may differ by a step of int8.
    allowed = max(draft.tolerance * np.abs(want.astype(float)).max(initial=1), want.dtype == np.int8)
    if got.shape != want.shape or not np.allclose(got.astype(float), want, 0, allowed):
        return 0, "WRONG"
    our_seconds, peer_seconds = least_times([ours, peer], draft.inputs)
    return peer_seconds / our_seconds, f"{our_seconds * 1e3:.3f} ms"


def sweep(suffix: str, options: argparse.Namespace, folder: Path) -> Iterator[float]:
    draft_type, families, peer = FORMATS[suffix]
    for number, (name, draw) in enumerate(families.items()):
        for k in range(options.each if re.search(options.match, name) else 0):
            draft = draft_type(np.random.default_rng([options.seed, number, k]))
            model = folder / f"{name}_{k}.{suffix}"
            model.write_bytes(draft.model(draw(draft)))
            ratio, remark = race(draft, model, peer())
            if ratio < options.below:
                print(f"{ratio:5.2f}x {model.name}: {draft.describe()}; {remark}", flush=True)
            else:
                model.unlink()
            yield ratio


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=12, help="how many layers each family draws")
    parser.add_argument("--match", default="", help="only the families whose name matches this pattern")
    parser.add_argument("--below", type=float, default=SLOW, help="list the layers whose ratio is below this")
    parser.add_argument("--keep", type=Path, help="save the listed layers in this folder")
    parser.add_argument("--mean", type=float, default=0, help="fail if the geometric mean is below this")
    parser.add_argument("--worst", type=float, default=0, help="fail if any ratio is below this")
    parser.add_argument("--slow", type=float, default=1, help=f"fail if a larger share is below {SLOW}")
    return parser.parse_args()


def main() -> int:
    options, passes = parse_options(), []
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for suffix in options.formats:
            if not (ratios := list(sweep(suffix, options, folder))):
                continue
            worst, slow = min(ratios), sum(ratio < SLOW for ratio in ratios) / len(ratios)
            mean = statistics.geometric_mean(max(ratio, 1e-3) for ratio in ratios)
            print(f"{len(ratios)} {suffix} models: mean {mean:.2f}x, worst {worst:.3f}x, {slow:.1%} below {SLOW}")
            passes.append(mean >= options.mean and worst > 0 and worst >= options.worst and slow <= options.slow)
    if not passes:
        sys.exit("no layer was raced")
    return int(not all(passes))


if __name__ == "__main__":
    sys.exit(main())
