import json
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ferrule import Step


class Profiler:
    """Gathers the steps of runs as a Chrome trace, under the event names that ONNX Runtime's tools look for."""

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns % 10**9:09}.json"
        self._events: list[dict[str, Any]] = []

    def add_run(self, steps: Sequence[Step]) -> None:
        """`steps` have just ended."""
        total = sum(step.seconds for step in steps)
        start = now = (time.time_ns() - self.start_ns) / 1e9 - total
        for step in steps:
            details = {"op_name": step.operators, "provider": step.backend}
            self._add("Node", f"{step.name}_kernel_time", now, step.seconds, details)
            now += step.seconds
        self._add("Session", "model_run", start, total, {})

    def _add(self, category: str, name: str, start: float, seconds: float, details: dict[str, str]) -> None:
        where = {"cat": category, "name": name, "pid": os.getpid(), "tid": threading.get_native_id()}
        self._events.append(where | {"ph": "X", "ts": round(start * 1e6), "dur": round(seconds * 1e6), "args": details})

    def write(self) -> str:
        with Path(self._path).open("x") as file:
            json.dump(self._events, file)
        return self._path
