#!/usr/bin/env python3
"""Runs cases through `ferrule run`, and compares the outputs with the expected ones.

    check.py --onnx-suite                    the node tests of the installed onnx package
    check.py FOLDER --backends reference     every case under a folder (see cases.py)

A wrong answer or a crash is worse than a refusal, so the three are counted apart.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from cases import Array, Case, find_models, mismatch, read_case
from command import Crash, Refusal, run

NOT_INFERENCE = re.compile("training|bernoulli|random|adagrad|adam|momentum")
NPY_TYPES = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(code))
    for code in ("?", "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "O")
}


def as_arrays(values: Sequence[object]) -> list[Array]:
    arrays = (onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else np.asarray(v) for v in values)
    return [array.astype(str) if array.dtype.kind == "O" else array for array in arrays]


def suite_tolerance(want: Array, relative: float) -> Array:
    if want.dtype.kind != "f":
        return np.zeros(())
    size = np.abs(np.nan_to_num(want.astype(np.float64), posinf=0, neginf=0))
    return np.asarray(relative * size + 8 * np.finfo(want.dtype).eps * size.max(initial=1.0))


def onnx_suite(folder: Path) -> Iterator[Case]:
    """The node tests that are deterministic, and whose inputs and outputs fit .npy files."""
    with np.errstate(all="ignore"):
        tests = collect_testcases(None)
    for test in tests:
        assert test.model and test.data_sets
        ports = [*test.model.graph.input, *test.model.graph.output]
        if NOT_INFERENCE.search(test.name) or any(port.type.tensor_type.elem_type not in NPY_TYPES for port in ports):
            continue
        path = folder / f"{test.name}.onnx"
        onnx.save(test.model, path)
        inputs, outputs = map(as_arrays, test.data_sets[0])
        limits = {f"tolerance_{k}": suite_tolerance(want, test.rtol) for k, want in enumerate(outputs)}
        yield Case(path, inputs, outputs, limits)


def judge(case: Case, flags: Sequence[object]) -> str:
    try:
        problem = mismatch(case, run(case.model, case.inputs, *flags))
        verdict = "wrong" if problem else "right"
    except (Refusal, Crash) as error:
        problem = " ".join(str(error).split())[:300]
        verdict = "refused" if isinstance(error, Refusal) else "crashed"
    if problem:
        print(f"{verdict} {case.model.name}: {problem}", flush=True)
    return verdict


def read_expected(path: Path) -> dict[str, str]:
    lines = (line.partition("#")[0].split() for line in path.read_text().splitlines())
    return {words[1]: words[0] for words in lines if words}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--onnx-suite", action="store_true")
    parser.add_argument("--match", default="", help="only the cases whose file name matches this pattern")
    parser.add_argument("--expected", type=Path, help="a list of the cases that are not right: `verdict name` lines")
    parser.add_argument("--backends", default="cpu,reference")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--backend-option", action="append", default=[], metavar="BACKEND.NAME=VALUE")
    options = parser.parse_args()
    flags = ["--backends", options.backends, "--threads", options.threads]
    flags += [word for setting in options.backend_option for word in ("--backend-option", setting)]
    if missing := [str(path) for path in options.paths if not path.exists()]:
        parser.error(f"not found: {', '.join(missing)}")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        cases = onnx_suite(Path(folder)) if options.onnx_suite else map(read_case, find_models(options.paths))
        chosen = (case for case in cases if re.search(options.match, case.model.name))
        verdicts = list(pool.map(lambda case: (case.model.stem, judge(case, flags)), chosen))

    expected = read_expected(options.expected) if options.expected else {}
    surprises = [(name, verdict) for name, verdict in verdicts if verdict != expected.get(name, "right")]
    for name, verdict in surprises:
        if name in expected:
            print(f"{name} is {verdict}, but is listed as {expected[name]}")
    counts = Counter(verdict for _, verdict in verdicts)
    total = counts.total()
    failures = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("wrong", "crashed", "refused"))
    print(f"{counts['right']} of {total} right; {failures}")
    return int(total == 0 or bool(surprises))


if __name__ == "__main__":
    sys.exit(main())
