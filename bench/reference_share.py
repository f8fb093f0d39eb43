#!/usr/bin/env python3
"""Prints the share of each model's time that falls to the reference back end, and the operators that take it.

A model runs on the input_K arrays of the .npz file beside it, or on made-up inputs if there is none.
$FERRULE is the command to run (default build/ferrule). It fails if a share is above the limit.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np


def find_models(paths: list[Path]) -> list[Path]:
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    return [file for file in files if file.suffix in (".onnx", ".tflite")]


def write_inputs(model: Path, folder: Path) -> list[Path]:
    if not model.with_suffix(".npz").exists():
        return []
    with np.load(model.with_suffix(".npz")) as archive:
        files = [folder / f"input_{k}.npy" for k in range(sum(name.startswith("input_") for name in archive))]
        for file in files:
            np.save(file, archive[file.stem])
    return files


def reference_shares(model: Path, seconds: float) -> dict[str, float]:
    """In percent, for each operator."""
    command = [*shlex.split(os.environ.get("FERRULE", "build/ferrule")), "profile", str(model), "--json"]
    with tempfile.TemporaryDirectory() as folder:
        inputs = [f"--input={file}" for file in write_inputs(model, Path(folder))]
        done = subprocess.run(
            [*command, "--threads=1", f"--seconds={seconds}", *inputs], capture_output=True, text=True, check=True
        )
    report = json.loads(done.stdout)
    shares: dict[str, float] = defaultdict(float)
    for step in report["steps"]:
        if step["backend"] == "reference":
            shares[step["operators"]] += 100 * step["ms"] / report["total_ms"]
    return shares


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="models, or folders of them")
    parser.add_argument("--limit", type=float, default=5, help="in percent (default: 5)")
    parser.add_argument("--seconds", type=float, default=0.1, help="how long to measure each model (default: 0.1)")
    options = parser.parse_args()

    failed = False
    for model in find_models(options.paths):
        try:
            shares = reference_shares(model, options.seconds)
        except subprocess.CalledProcessError as error:
            print(f"{model.name:40} failed: {error.stderr.strip()}")
            failed = True
            continue
        total = sum(shares.values())
        parts = ", ".join(f"{name} {shares[name]:.1f}%" for name in sorted(shares, key=lambda name: -shares[name]))
        print(f"{model.name:40} {total:5.1f}%  {parts}".rstrip(), flush=True)
        failed |= total > options.limit
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
