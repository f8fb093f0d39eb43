#!/usr/bin/env python3
"""Saves each case's model as ONNX, and holds the saved file's outputs in ONNX Runtime against the case's own.

    check_export.py ../shared/models ../shared/cases
    check_export.py --onnx-suite

It needs the ferrule package. A model that ferrule or ONNX Runtime declines is counted, and a wrong answer fails.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import onnx
import onnxruntime

import ferrule
from cases import Array, Case, find_models, mismatch, read_case
from check import onnx_suite


def peer_outputs(path: Path, inputs: list[Array], optimize: bool = False) -> list[Array]:
    """What ONNX Runtime makes of a valid file. Its rewrites change a few answers, so they are optional."""
    onnx.checker.check_model(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return list(session.run(None, {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}))


def judge(case: Case, saved: Path) -> tuple[str, str]:
    try:
        ferrule.Model(case.model).save_onnx(saved)
    except ferrule.Error as error:
        return "refused", " ".join(str(error).split()[1:])
    try:
        outputs = peer_outputs(saved, case.inputs)
    except Exception as error:
        return "declined by the peer", str(error)
    difference = mismatch(case, outputs)
    if difference and case.model.suffix == ".onnx" and mismatch(case, peer_outputs(case.model, case.inputs)):
        return "as wrong in the peer before saving", difference
    return ("wrong", difference) if difference else ("right", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--onnx-suite", action="store_true")
    parser.add_argument("--match", default="", help="only the cases whose file name matches this pattern")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        cases = onnx_suite(Path(folder)) if arguments.onnx_suite else map(read_case, find_models(arguments.paths))
        for case in (case for case in cases if re.search(arguments.match, case.model.name)):
            verdict, reason = judge(case, Path(folder) / "saved.onnx")
            counts[verdict] += 1
            if reason:
                print(f"{verdict}: {case.model.name}: {reason[:300]}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    return counts["wrong"] > 0


if __name__ == "__main__":
    sys.exit(main())
