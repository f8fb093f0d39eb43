"""One engine with one model, in a process of its own, which is stopped whenever it is not its turn.

A thread pool that spins while idle would otherwise steal a core from the next engine.
"""

import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

import numpy as np

import command
from cases import Array, Case, mismatch, read_case
from engines import ENGINES, FAST_ENGINES, Run
from ncnn_files import ncnn_graph
from results import Figures

ANSWER = "answer: "
TURN_SECONDS = 0.05
# An engine that hangs is ended after this.
PATIENCE_SECONDS = 600
# At fast precision an error is a figure to compare, and only one above this share of the norm is a fault. bfloat16
# moves the published models' outputs by up to 4.5%.
LARGEST_FAST_ERROR = 0.1
# Smaller errors than this are float32's own rounding, and count as equal.
SMALLEST_ERROR = 1e-5
# TFLite keeps recurrent state between runs, so only the first outputs of these files are known.
STATEFUL = re.compile(r"(microwakeword|dtln|lstm|rnn|svdf).*\.tflite$")


class FailedError(Exception):
    """The engine refused the model, crashed, or gave wrong outputs."""


class Contestant:
    def __init__(self, engine: str, model: Path, threads: int, stderr: Path) -> None:
        self._stderr = stderr
        with stderr.open("w") as log:
            arguments = [sys.executable, __file__, engine, str(model), str(threads)]
            self._process = subprocess.Popen(
                arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, errors="replace"
            )

    def ask(self, request: str) -> Figures:
        """The requests are "import", "load", then any number of "turn", and "finish"."""
        assert self._process.stdin and self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        # If the process has ended, its last words tell more.
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"{request}\n".encode())
        # Engines print things of their own.
        answer = next((line for line in self._process.stdout if line.startswith(ANSWER)), None)
        if answer is None:
            status = self._process.wait()
            lines = self._stderr.read_text(errors="replace").strip().splitlines()
            raise FailedError(lines[-1] if lines else f"status {status}")
        self._process.send_signal(signal.SIGSTOP)
        return dict(json.loads(answer.removeprefix(ANSWER)))

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def memory_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def relative_error(case: Case, outputs: list[Array]) -> float:
    """The norm of the error over that of the expected values, for the output where that is largest."""
    if [got.shape for got in outputs] != [want.shape for want in case.outputs]:
        return np.inf
    errors = [SMALLEST_ERROR]
    for got, want in zip(outputs, case.outputs, strict=True):
        differs = got != want
        error = np.linalg.norm(got[differs].astype(np.float64) - want[differs])
        errors.append(float(error / (np.linalg.norm(want[np.isfinite(want)].astype(np.float64)) or 1)))
    return float(np.max(errors))


def verify(engine: str, case: Case, outputs: list[Array]) -> None:
    if engine in FAST_ENGINES and relative_error(case, outputs) <= LARGEST_FAST_ERROR:
        return
    if problem := mismatch(case, outputs):
        sys.exit(f"wrong: {problem}")


def take_turn(run: Run, inputs: list[Array]) -> Figures:
    # The engine before has had the caches.
    run(inputs)
    times: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    # A longer list would show in a tiny model's memory.
    while not times or (time.perf_counter() < deadline and len(times) < 2000):
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return {"ms": statistics.median(times) * 1e3}


def bench_command(case: Case, threads: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        flags = [*command.save_inputs(Path(folder), case.inputs), "--threads", threads, "--seconds", TURN_SECONDS]
        report = json.loads(command.ferrule("bench", case.model, *flags, "--json"))
    return {"ms": report["median_ms"], "ready_ms": report["load_ms"] + report["first_ms"]}


def serve(engine: str, case: Case, threads: int) -> None:
    def answer(figures: Figures) -> None:
        print(f"\n{ANSWER}{json.dumps(figures)}", flush=True)
        signal.alarm(PATIENCE_SECONDS)

    signal.alarm(PATIENCE_SECONDS)
    is_command = engine == "ferrule-cli"
    load = (ENGINES | FAST_ENGINES)[engine]()
    path = ncnn_graph(case) if engine == "ncnn" else case.model
    input()
    answer({})
    input()
    # Restarts the peak, so that imports do not count.
    Path("/proc/self/clear_refs").write_text("5")
    resident, start = memory_mib("VmRSS"), time.perf_counter()
    run = load(path, threads)
    first = [array.copy() for array in run(case.inputs)]
    ready_ms = (time.perf_counter() - start) * 1e3
    answer({"ready_ms": bench_command(case, threads)["ready_ms"] if is_command else ready_ms})
    while input() == "turn":
        answer(bench_command(case, threads) if is_command else take_turn(run, case.inputs))
    mib = max(memory_mib("VmHWM") - resident, 0.1)
    verify(engine, case, first)
    if not STATEFUL.search(case.model.name):
        verify(engine, case, run(case.inputs))
    answer({"mib": mib, "error": relative_error(case, first)})


if __name__ == "__main__":
    serve(sys.argv[1], read_case(Path(sys.argv[2])), int(sys.argv[3]))
