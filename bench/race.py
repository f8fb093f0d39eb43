#!/usr/bin/env python3
"""Times ferrule beside its peers on the same files, and prints the fastest peer's time over ferrule's.

    race.py ZOO ../shared/models --threads 1 --json results.json
    race.py ZOO --apart 'int8|qdq' --apart-worst 0.7 --mean 1.2 --worst 0.95
    race.py ZOO/resnet50_f32.onnx --engines ferrule-cli,onnxruntime,openvino

Each measurement is a process of its own, since an idle thread pool that spins would steal a core from the next engine.
The engines take turns for several rounds, and each keeps its best median. A time counts only if the outputs are right,
before and after: against NAME.npz where there is one, else against the format's own runtime. A model that ferrule gets
wrong or refuses makes the result 0. ncnn runs the float ONNX vision models that pnnx converts, in float32.

`ferrule` is the Python package, called just as the peers are: that is the figure to publish.
`ferrule-cli` trusts `ferrule bench --json` and leaves out Python's overhead: handy while tuning.
Needs onnx, onnxruntime, ai-edge-litert, openvino, ncnn and pnnx.
"""

import argparse
import json
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

import command
from cases import Array, Case, find_models, mismatch, read_case
from engines import ENGINES
from ncnn_files import ncnn_graph, suits_ncnn
from results import FIGURES, Figures, Results, mean
from zoo_cases import case_for

FEWEST_RUNS = 8
# TFLite keeps recurrent state between runs, so only the first outputs of these files are known.
STATEFUL = re.compile(r"(microwakeword|dtln|lstm|rnn|svdf).*\.tflite$")


def memory_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def cpu_name() -> str:
    info = Path("/proc/cpuinfo").read_text()
    name = next(iter(re.findall(r"model name\s*: (.*)", info)), platform.machine())
    features = [flag for flag in ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "asimddp") if flag in info.split()]
    return f"{name} ({', '.join(features)})" if features else name


def verify(case: Case, outputs: list[Array]) -> None:
    if problem := mismatch(case, outputs):
        sys.exit(f"wrong: {problem}")


def measure_command(case: Case, threads: int, seconds: float) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        flags = [*command.save_inputs(Path(folder), case.inputs), "--threads", threads, "--seconds", seconds, "--json"]
        report = json.loads(command.ferrule("bench", case.model, *flags))
    return {"ms": report["median_ms"], "ready_ms": report["load_ms"] + report["first_ms"]}


def measure(engine: str, case: Case, threads: int, seconds: float) -> Figures:
    load = ENGINES[engine]()
    path = ncnn_graph(case) if engine == "ncnn" else case.model
    # Restarts the peak, so that imports do not count.
    Path("/proc/self/clear_refs").write_text("5")
    resident, start = memory_mib("VmRSS"), time.perf_counter()
    run = load(path, threads)
    first = [array.copy() for array in run(case.inputs)]
    ready_ms = (time.perf_counter() - start) * 1e3
    if engine == "ferrule-cli":
        verify(case, first)
        return measure_command(case, threads, seconds)
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < FEWEST_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        run(case.inputs)
        times.append(time.perf_counter() - start)
        # A longer list would show in a tiny model's memory.
        del times[:-2000]
    mib = max(memory_mib("VmHWM") - resident, 0.1)
    verify(case, first)
    if not STATEFUL.search(case.model.name):
        verify(case, run(case.inputs))
    return {"ms": statistics.median(times[len(times) // 4 :]) * 1e3, "ready_ms": ready_ms, "mib": mib}


def measure_in_process(engine: str, model: Path, options: argparse.Namespace) -> Figures | None:
    flags = ["--worker", engine, "--threads", str(options.threads), "--seconds", str(options.seconds)]
    worker = ["timeout", "600", sys.executable, __file__, str(model), *flags]
    result = subprocess.run(worker, capture_output=True, text=True, errors="replace")
    if result.returncode == 0:
        return dict(json.loads(result.stdout.splitlines()[-1]))
    reason = (result.stderr.strip().splitlines() or [f"status {result.returncode}"])[-1]
    if re.search("(Module|Package)NotFoundError", reason):
        sys.exit(f"{reason}: install it, or leave {engine} out of --engines")
    print(f"  {engine} cannot run {model.name}: {reason[:200]}", file=sys.stderr)
    return None


def race(case: Case, options: argparse.Namespace) -> dict[str, Figures]:
    """Each engine's best figures over the rounds. An engine that fails in any round is left out."""
    is_onnx = case.model.suffix == ".onnx"
    suited = {"onnxruntime": is_onnx, "litert": not is_onnx, "ncnn": suits_ncnn(case)}
    best: dict[str, Figures] = {engine: {} for engine in options.engines.split(",") if suited.get(engine, True)}
    for _ in range(options.rounds):
        for engine, before in list(best.items()):
            if figures := measure_in_process(engine, case.model, options):
                best[engine] = {name: min(value, before.get(name, value)) for name, value in figures.items()}
            else:
                del best[engine]
    return best


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--engines", default=",".join(engine for engine in ENGINES if engine != "ferrule-cli"))
    parser.add_argument("--figure", choices=FIGURES, default="ms", help=", or ".join(FIGURES.values()))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--match", default="", help="only the models whose file name matches this pattern")
    parser.add_argument("--mean", type=float, default=0, help="fail if the geometric mean is below this")
    parser.add_argument("--worst", type=float, default=0, help="fail if any model's ratio is below this")
    parser.add_argument("--apart", help="leave the models that match this pattern out of --mean and --worst")
    parser.add_argument("--apart-worst", type=float, default=0, help="fail if one of those has a ratio below this")
    parser.add_argument("--json", type=Path, help="save all three figures here, for report.py")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if missing := [str(path) for path in options.paths if not path.exists()]:
        parser.error(f"not found: {', '.join(missing)}")
    if unknown := set(options.engines.split(",")) - set(ENGINES):
        parser.error(f"there is no engine called {', '.join(unknown)}; there are {', '.join(ENGINES)}")
    if options.figure == "mib" and "ferrule-cli" in options.engines:
        parser.error("memory is measured through the Python package")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def meets_goals(results: Results, options: argparse.Namespace) -> bool:
    counted, apart = results.ratios(options.figure), results.ratios(options.figure, apart=True)
    floors = ((counted, options.worst), (apart, options.apart_worst))
    above_floors = all(ratio > 0 and ratio >= floor for ratios, floor in floors for ratio in ratios.values())
    return above_floors and mean(counted) >= options.mean


def main() -> int:
    options = parse_options()
    if options.worker:
        print(json.dumps(measure(options.worker, read_case(options.paths[0]), options.threads, options.seconds)))
        return 0
    results = Results(cpu_name(), options.threads)
    for model in find_models(options.paths):
        if not re.search(options.match, model.name):
            continue
        best = results.models[model.name] = race(case_for(model), options)
        if all(engine.startswith("ferrule") for engine in best):
            sys.exit(f"no peer ran {model.name}: add its own runtime to --engines, or leave it out with --match")
        if options.apart and re.search(options.apart, model.name):
            results.apart.append(model.name)
        cells = "  ".join(f"{engine} {figures[options.figure]:.4g}" for engine, figures in best.items())
        print(f"{model.name:44} {results.ratio(model.name, options.figure):5.2f}x  {cells}", flush=True)
        if options.json:
            results.save(options.json)
    if not results.models:
        sys.exit("no model was raced")
    print(results.summary(options.figure))
    return int(not meets_goals(results, options))


if __name__ == "__main__":
    sys.exit(main())
