from typing import TYPE_CHECKING, Any, NamedTuple

from ferrule import _core
from ferrule._model import Model, Port
from ferrule._types import Array

if TYPE_CHECKING:
    from ferrule._core import Inputs


class Step(NamedTuple):
    """One kernel of a run, and the nodes that were fused into it."""

    name: str
    operators: str
    backend: str
    output: str
    flops: float
    seconds: float


def _restore(model: Model, threads: int, state: dict[str, Array]) -> "Session":
    session = Session(model, threads=threads)
    for name, value in state.items():
        session.set_state(name, value)
    return session


class Session(_core.Session):
    """Runs a model, on at most `threads` threads; 0 is all the cores that the process may use.

    It holds the working memory and the state. Any number of threads may call it: at once if the model has no state,
    and else in turn. A copy or a pickle has its own state, which starts as this one's.
    """

    def __init__(self, model: Model, *, threads: int = 0) -> None:
        super().__init__(model._core, threads)
        self._model = model
        self._threads = threads

    @property
    def model(self) -> Model:
        return self._model

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._model.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._model.outputs

    def profile(self, inputs: "Inputs", signature: str = "") -> list[Step]:
        """Runs once, and reports each step."""
        return [Step(*record) for record in self._profile(inputs, signature)]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._model, self._threads, self.state())

    def __repr__(self) -> str:
        return f"<ferrule.Session on {self._model!r}>"
