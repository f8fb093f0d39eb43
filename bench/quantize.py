#!/usr/bin/env python3
"""Quantises seven trained models with ferrule, ONNX Runtime and NNCF, and compares the results on unseen inputs.

    quantize.py FOLDER --photos FOLDER --text FILE [NAME...]

Each quantiser gets the same samples, and a process of its own. ferrule gets no options, and the peers the settings that
their guides advise. A peer's file runs in ferrule and in ONNX Runtime, and the better figure counts, since the latter's
sums may saturate. The models and the peers' files are kept in FOLDER, and used again.

It needs onnx, onnxruntime, nncf, pillow, and to export the models torch, timm, transformers and onnxscript.
"""

import argparse
import logging
import multiprocessing
import os
import re
import statistics
import sys
import time
import timeit
import types
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "CI": "true", "NNCF_CI": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

import numpy as np

import engines
import ferrule
from quantize_cases import CASES, Case, Sample, split_photos, split_text

CALIBRATION, TEST = 160, 78


def stored_samples(folder: Path) -> Iterator[Sample]:
    for file in sorted(folder.iterdir()):
        yield list(np.load(file).values())


def for_peers(source: Path, output: Path) -> Any:
    """They read only ONNX, and scales for each channel need opset 13."""
    import onnx

    if source.suffix != ".onnx":
        ferrule.Model(source).save_onnx(output)
        source = output
    model = onnx.load(source)
    del model.graph.value_info[:]
    weights = {tensor.name for tensor in model.graph.initializer}
    for port in [port for port in model.graph.input if port.name in weights]:
        model.graph.input.remove(port)
    if model.opset_import[0].version < 13:
        model = onnx.version_converter.convert_version(model, 13)
        model.ir_version = max(model.ir_version, 7)
    return model


def feeds(model: Any, samples: Path) -> Iterator[dict[str, Any]]:
    names = [port.name for port in model.graph.input]
    return (dict(zip(names, sample, strict=True)) for sample in stored_samples(samples))


def with_ferrule(case: Case, source: Path, samples: Path, output: Path) -> None:
    # A result that is slower is judged below.
    ferrule.quantize(source, stored_samples(samples), output, allow_slower=True)


def with_onnxruntime(case: Case, source: Path, samples: Path, output: Path) -> None:
    """Static for convolutional networks, and dynamic for transformers, both after its pre-processing."""
    import onnx
    from onnxruntime import quantization

    model = for_peers(source, output)
    prepared = output.with_suffix(".prepared.onnx")
    onnx.save(model, output)
    quantization.quant_pre_process(output, prepared, skip_symbolic_shape=True)
    if case.is_transformer:
        quantization.quantize_dynamic(prepared, output, ["MatMul", "Gemm", "Gather"], per_channel=True)
    else:
        batches = feeds(model, samples)
        reader = types.SimpleNamespace(get_next=lambda: next(batches, None))
        quantization.quantize_static(prepared, output, reader, per_channel=True)
    prepared.unlink()


def with_nncf(case: Case, source: Path, samples: Path, output: Path) -> None:
    import nncf
    import onnx

    nncf.disable_logging()
    model = for_peers(source, output)
    options = {"model_type": nncf.ModelType.TRANSFORMER} if case.is_transformer else {}
    if not case.has_only_relu:
        options["preset"] = nncf.QuantizationPreset.MIXED
    onnx.save(
        nncf.quantize(model, nncf.Dataset(list(feeds(model, samples))), subset_size=CALIBRATION, **options), output
    )


Quantizer = Callable[[Case, Path, Path, Path], None]
QUANTIZERS: dict[str, Quantizer] = {"ferrule": with_ferrule, "onnxruntime": with_onnxruntime, "nncf": with_nncf}


def make(quantizer: str, name: str, source: Path, samples: Path, output: Path) -> tuple[float, float]:
    """Gives the seconds and the peak MB that it took."""
    warnings.filterwarnings("ignore")
    logging.disable(logging.WARNING)
    partial = output.with_suffix(".partial.onnx")
    start = time.perf_counter()
    QUANTIZERS[quantizer](CASES[name], source, samples, partial)
    partial.rename(output)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return time.perf_counter() - start, peak * 1024 / 1e6


def outputs_of(run: engines.Run, samples: list[Sample]) -> list[Any]:
    """Each output, flat, for all the samples."""
    each = [[output.astype(np.float64).ravel() for output in run(sample)] for sample in samples]
    return [np.concatenate(parts) for parts in zip(*each, strict=True)]


def decibels(expected: list[Any], got: list[Any]) -> float:
    """The mean of the outputs' signal-to-noise ratios."""
    ratios = [np.sum(a**2) / max(np.sum((a - b) ** 2), 1e-30) for a, b in zip(expected, got, strict=True)]
    return float(np.mean(10 * np.log10(ratios)))


def speed_up(source: Path, result: Path, samples: list[Sample]) -> float:
    """On one thread, in turns."""
    runs = [engines.ferrule()(path, 1) for path in (source, result)]
    timers = [timeit.Timer(lambda run=run: [run(sample) for sample in samples[:6]]) for run in runs]  # type: ignore[misc]
    times = np.min([[timer.timeit(1) for timer in timers] for _ in range(8)], axis=0)
    return float(times[0] / times[1])


def compare(name: str, options: argparse.Namespace) -> dict[str, float]:
    case, folder = CASES[name], options.folder
    source = case.model(folder)
    split = (
        split_text(options.text, CALIBRATION, TEST)
        if case.reads_text
        else split_photos(options.photos, CALIBRATION, TEST)
    )
    calibration, test = ([case.sample(item) for item in items] for items in split)
    samples = folder / f"{name}_samples"
    samples.mkdir(exist_ok=True)
    for k, sample in enumerate(calibration):
        np.savez(samples / f"{k:03}.npz", *sample)

    peer = engines.onnxruntime() if source.suffix == ".onnx" else engines.litert()
    expected = outputs_of(peer(source, 0 if source.suffix == ".onnx" else 1), test)
    figures = {}
    for quantizer in QUANTIZERS:
        output = folder / f"{name}_{quantizer}.onnx"
        if quantizer == "ferrule" or not output.exists():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                cost = process.submit(make, quantizer, name, source, samples, output).result()
        here, there = (
            decibels(expected, outputs_of(load(output, 0), test)) for load in (engines.ferrule(), engines.onnxruntime())
        )
        figures[quantizer] = max(here, there)
        if quantizer == "ferrule":
            figures |= {"ferrule": here, "in onnxruntime": there, "speed-up": speed_up(source, output, test)}
            figures |= {"size": output.stat().st_size / source.stat().st_size, "seconds": cost[0], "peak MB": cost[1]}
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--photos", type=Path, required=True, help="a folder with several dozen")
    parser.add_argument("--text", type=Path, required=True, help="English, in 240 paragraphs or more")
    parser.add_argument("--lead", type=float, default=4, help="the least mean lead over ONNX Runtime, in dB")
    parser.add_argument("--speed-up", type=float, default=1, help="the least of any model")
    options = parser.parse_intermixed_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    columns = ["ferrule", "in onnxruntime", "onnxruntime", "nncf", "speed-up", "size", "seconds", "peak MB"]
    print(f"{'signal to noise, dB':20}" + "".join(f"{column:>15}" for column in columns))
    rows = []
    for name in options.names:
        rows.append(compare(name, options))
        print(f"{name:20}" + "".join(f"{rows[-1][column]:15.2f}" for column in columns), flush=True)
    means = {column: statistics.mean(row[column] for row in rows) for column in columns[:4]}
    print(f"{'mean':20}" + "".join(f"{mean:15.2f}" for mean in means.values()))

    checks = {
        "the lead over ONNX Runtime is too small": means["ferrule"] >= means["onnxruntime"] + options.lead,
        "NNCF is better on average": means["ferrule"] > means["nncf"],
        "ONNX Runtime is better on a model": all(row["ferrule"] >= row["onnxruntime"] for row in rows),
        "a result is worse in ONNX Runtime": all(row["in onnxruntime"] > row["ferrule"] - 1 for row in rows),
        "a result is too slow": all(row["speed-up"] >= options.speed_up for row in rows),
    }
    for fault in (fault for fault, holds in checks.items() if not holds):
        print(f"FAIL: {fault}")
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
