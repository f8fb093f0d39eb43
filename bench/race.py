#!/usr/bin/env python3
"""Times ferrule beside its peers on the same files, and prints the fastest peer's time over ferrule's.

    race.py ZOO ../shared/models --threads 1 --json results.json
    race.py ZOO --apart 'int8|qdq' --apart-worst 0.7 --mean 1.2 --worst 0.95
    race.py ZOO/resnet50_f32.onnx --engines ferrule-cli,onnxruntime,openvino
    race.py ZOO --precision fast --match f32 --mean 1.35

Each engine has a process of its own, and they take turns of a twentieth of a second, so that a machine whose speed
drifts slows them all alike. Latency is the geometric mean of the turns' medians; load time and memory are the best of
the rounds, each of which starts new processes. A time counts only if the outputs are right, before and after: against
NAME.npz where there is one, else against the format's own runtime. A model that ferrule gets wrong or refuses makes the
result 0. ncnn runs the float ONNX vision models that pnnx converts, in float32.

With --precision fast, ferrule at that precision races OpenVINO at its default, which is bfloat16 where the processor
has it. The errors are printed too, and the race fails if ferrule's are the larger in the geometric mean.

`ferrule` is the Python package, called just as the peers are: that is the figure to publish.
`ferrule-cli` trusts `ferrule bench --json` and leaves out Python's overhead: handy while tuning.
Needs onnx, onnxruntime, ai-edge-litert, openvino, ncnn and pnnx.
"""

import argparse
import contextlib
import platform
import re
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

from cases import Case, find_models
from contestant import TURN_SECONDS, Contestant, FailedError
from engines import ENGINES, FAST_ENGINES
from ncnn_files import suits_ncnn
from results import FIGURES, Figures, Results, mean
from zoo_cases import case_for


def cpu_name() -> str:
    info = Path("/proc/cpuinfo").read_text()
    name = next(iter(re.findall(r"model name\s*: (.*)", info)), platform.machine())
    is_hiding = "hide_avx512" in Path("/proc/self/maps").read_text()
    shown = ("avx2",) if is_hiding else ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "asimddp")
    features = [flag for flag in shown if flag in info.split()]
    return f"{name} ({', '.join(features)})" if features else name


def run_round(model: Path, answers: dict[str, list[Figures]], options: argparse.Namespace) -> None:
    """Adds to each engine's answers. An engine that fails is taken out."""
    with contextlib.ExitStack() as stack:
        log = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        contestants = {engine: Contestant(engine, model, options.threads, log / engine) for engine in answers}
        for contestant in contestants.values():
            stack.callback(contestant.close)
        for request in ["import", "load", *["turn"] * max(round(options.seconds / TURN_SECONDS), 1), "finish"]:
            for engine in list(answers):
                try:
                    answers[engine].append(contestants[engine].ask(request))
                except FailedError as failure:
                    if re.search("(Module|Package)NotFoundError", str(failure)):
                        sys.exit(f"{failure}: install it, or leave {engine} out of --engines")
                    print(f"  {engine} cannot run {model.name}: {str(failure)[:200]}", file=sys.stderr)
                    del answers[engine]


def race(case: Case, options: argparse.Namespace) -> dict[str, Figures]:
    is_onnx = case.model.suffix == ".onnx"
    suited = {"onnxruntime": is_onnx, "litert": not is_onnx, "ncnn": suits_ncnn(case)}
    answers: dict[str, list[Figures]] = {name: [] for name in options.engines.split(",") if suited.get(name, True)}
    for _ in range(options.rounds):
        run_round(case.model, answers, options)

    def combined(own: list[Figures], figure: str) -> float:
        values = [answer[figure] for answer in own if figure in answer]
        return statistics.geometric_mean(values) if figure == "ms" else min(values)

    return {engine: {figure: combined(own, figure) for figure in FIGURES} for engine, own in answers.items()}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    field = parser.add_mutually_exclusive_group()
    field.add_argument("--engines", default=",".join(engine for engine in ENGINES if engine != "ferrule-cli"))
    field.add_argument("--precision", choices=("exact", "fast"), default="exact")
    parser.add_argument("--figure", choices=FIGURES, default="ms", help=", or ".join(FIGURES.values()))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="the turns of each engine in a round")
    parser.add_argument("--match", default="", help="only the models whose file name matches this pattern")
    parser.add_argument("--mean", type=float, default=0, help="fail if the geometric mean is below this")
    parser.add_argument("--worst", type=float, default=0, help="fail if any model's ratio is below this")
    parser.add_argument("--apart", help="leave the models that match this pattern out of --mean and --worst")
    parser.add_argument("--apart-worst", type=float, default=0, help="fail if one of those has a ratio below this")
    parser.add_argument("--json", type=Path, help="save all the figures here, for report.py")
    options = parser.parse_args()
    if missing := [str(path) for path in options.paths if not path.exists()]:
        parser.error(f"not found: {', '.join(missing)}")
    if unknown := set(options.engines.split(",")) - set(ENGINES):
        parser.error(f"there is no engine called {', '.join(unknown)}; there are {', '.join(ENGINES)}")
    if options.figure == "mib" and "ferrule-cli" in options.engines:
        parser.error("memory is measured through the Python package")
    if options.precision == "fast":
        options.engines = ",".join(FAST_ENGINES)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def meets_goals(results: Results, options: argparse.Namespace) -> bool:
    counted, apart = results.ratios(options.figure), results.ratios(options.figure, apart=True)
    floors = ((counted, options.worst), (apart, options.apart_worst))
    above_floors = all(ratio > 0 and ratio >= floor for ratios, floor in floors for ratio in ratios.values())
    is_as_accurate = options.precision == "exact" or mean(results.ratios("error")) >= 1
    return above_floors and is_as_accurate and mean(counted) >= options.mean


def main() -> int:
    options = parse_options()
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
        if options.precision == "fast":
            cells += "  errors " + " and ".join(f"{figures['error']:.2g}" for figures in best.values())
        print(f"{model.name:44} {results.ratio(model.name, options.figure):5.2f}x  {cells}", flush=True)
        if options.json:
            results.save(options.json)
    if not results.models:
        sys.exit("no model was raced")
    print(results.summary(options.figure))
    if options.precision == "fast":
        print(results.summary("error"))
    return int(not meets_goals(results, options))


if __name__ == "__main__":
    sys.exit(main())
