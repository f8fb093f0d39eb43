"""Loads a model and runs it once, in a new process, so that the peak of its memory is the model's alone."""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ferrule


@dataclass
class Answer:
    """The last output, and what it cost. The times are those of the processor, on one thread."""

    output: NDArray[Any]
    load_seconds: float
    run_seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.load_seconds:.3f} s | {self.run_seconds:.3f} s | {self.peak_bytes / 2**20:,.0f} MiB"


def status_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) << 10


def load_and_run(path: Path, inputs: list[NDArray[Any]] | None, map_files: bool | None) -> Answer:
    resident = status_bytes("VmRSS")
    start = time.process_time()
    session = ferrule.load(path, threads=1, map_files=map_files)
    load_seconds = time.process_time() - start
    if inputs is None:
        inputs = [np.ones([n if isinstance(n, int) else 3 for n in p.shape or ()], p.dtype) for p in session.inputs]
    start = time.process_time()
    *_, output = session.run(inputs).values()
    return Answer(output, load_seconds, time.process_time() - start, status_bytes("VmHWM") - resident)


def first_answer(path: Path, inputs: list[NDArray[Any]] | None = None, map_files: bool | None = None) -> Answer:
    """Without `inputs` it runs on ones, with 3 for each free size."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(load_and_run, path, inputs, map_files).result()
