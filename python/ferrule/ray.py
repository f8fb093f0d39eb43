"""Batch inference on a Ray cluster. It needs Ray: `pip install ferrule[ray]`.

dataset.map_batches(Predictor, fn_constructor_args=[ferrule.Model("model.onnx")], num_cpus=2)
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import ray

from ferrule import Error, Model, Port, Session
from ferrule._model import Source
from ferrule._types import Array

Batch = dict[str, Array]

WORKING_BYTES = 256 << 20


def _worker_cpus() -> int:
    """What Ray has set aside for this worker; 0, for all the cores, outside a worker."""
    context: Any = ray.get_runtime_context() if ray.is_initialized() else None
    if context is None or context.get_task_id() is None:
        return 0
    return max(int(context.get_assigned_resources().get("CPU", 1)), 1)


def _as_input(rows: Array, port: Port, size: int) -> Array:
    """The rows in the port's type, if that loses no more than precision, with the last repeated up to `size`."""
    if port.dtype == object:
        rows = np.array(rows.tolist(), object)
    elif rows.dtype == object:
        rows = np.stack(list(rows))
    if rows.dtype.kind == port.dtype.kind == "f" or np.can_cast(rows.dtype, port.dtype):
        rows = rows.astype(port.dtype, copy=False)
    return rows if len(rows) == size else np.concatenate([rows, rows[-1:].repeat(size - len(rows), axis=0)])


class Predictor:
    """For `Dataset.map_batches`: replaces the columns that a model reads with one for each of its outputs.

    A row is one item along the first axis of each input. Each worker loads the model once, and uses as many threads as
    it has CPUs. A Model travels with its contents, and a path must exist on every node. `columns` maps the names of
    inputs to those of their columns, where they differ.

    Ray may hand over a whole block at once, and a model's working memory grows with its batch. So a run takes at most
    `max_rows` rows, and fewer if the first shows that they would need more than 256 MiB.
    """

    def __init__(
        self, model: Model | Source, *, columns: Mapping[str, str] | None = None, max_rows: int = 1024
    ) -> None:
        if max_rows < 1:
            raise Error(f"max_rows must be at least 1, not {max_rows}")
        self._max_rows = max_rows
        self._rows_by_shapes: dict[tuple[tuple[int, ...], ...], int] = {}
        threads = _worker_cpus()
        self.session = Session(model if isinstance(model, Model) else Model(model, threads=threads), threads=threads)
        self._ports = self.session.inputs
        self._columns = [(columns or {}).get(port.name, port.name) for port in self._ports]
        first_sizes = [port.shape[0] for port in self._ports if port.shape]
        self._fixed_size = next((size for size in first_sizes if isinstance(size, int)), None)

    def _run(self, inputs: list[Array]) -> Batch:
        count = len(inputs[0])
        size = self._fixed_size or count
        # Ray splits and retries batches as it likes, so no result may depend on an earlier one.
        self.session.reset_state()
        outputs = self.session.run([_as_input(*pair, size) for pair in zip(inputs, self._ports, strict=True)])
        for name, result in outputs.items():
            output = np.fromiter(result, object) if isinstance(result, list) else result
            if output.shape[:1] == (size,):
                outputs[name] = output[:count]
            elif size == 1:
                outputs[name] = output[np.newaxis]
            else:
                raise Error(f"output '{name}' has shape {list(output.shape)}, and so no item for each of {size} rows")
        return outputs

    def _rows_at_once(self, inputs: list[Array]) -> int:
        if self._fixed_size:
            return self._fixed_size
        is_ragged = any(
            column.dtype == object and not isinstance(next(iter(column), ""), str | bytes) for column in inputs
        )
        if is_ragged or len(inputs[0]) == 0:
            return 1
        shapes = tuple(column.shape[1:] for column in inputs)
        if shapes not in self._rows_by_shapes:
            trial = Session(self.session.model, threads=self.session.threads)
            trial.run([_as_input(column[:1], port, 1) for column, port in zip(inputs, self._ports, strict=True)])
            self._rows_by_shapes[shapes] = min(max(WORKING_BYTES // (trial.arena_bytes + 1), 1), self._max_rows)
        return self._rows_by_shapes[shapes]

    def __call__(self, batch: Batch) -> Batch:
        if missing := [column for column in self._columns if column not in batch]:
            raise Error(f"the model reads the columns {missing}, but the batch has {list(batch)}")
        inputs = [batch[column] for column in self._columns]
        step = self._rows_at_once(inputs)
        parts = [self._run([column[k : k + step] for column in inputs]) for k in range(0, len(inputs[0]), step)]
        others = {name: column for name, column in batch.items() if name not in self._columns}
        return others | {port.name: _joined([part[port.name] for part in parts]) for port in self.session.outputs}


def _joined(parts: list[Array]) -> Array:
    """One column, of objects if the rows differ in shape."""
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter((row for part in parts for row in part), object)
