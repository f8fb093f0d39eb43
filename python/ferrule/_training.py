import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

from ferrule import _core
from ferrule._model import Model, derived_model
from ferrule._types import Array

if TYPE_CHECKING:
    from ferrule._core import Input, Inputs

# In the order of the C++ enums.
Loss: TypeAlias = Literal["cross_entropy", "squared_error", "output"]
Optimizer: TypeAlias = Literal["sgd", "adamw"]


def _position(what: str, choice: str, choices: Any) -> int:
    if choice not in get_args(choices):
        raise _core.Error(f"there is no {what} {choice!r}; the choices are {list(get_args(choices))}")
    return get_args(choices).index(choice)


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def gradient(model: Model, output: str, with_respect_to: str | Iterable[str]) -> Model:
    """A model that gives `output`, and then its gradient for each named input or weight, as "NAME.gradient".

    If `output` has several elements, the model takes one more input of that shape, "OUTPUT.gradient", and
    differentiates the sum of their products.
    """
    return derived_model(_core.gradient(model._core, output, _names(with_respect_to)), model._adapters)


class Trainer:
    """A session whose weights change: those named in `weights`, or else all that `output` depends on.

    `momentum` is also AdamW's first beta, and `variance_momentum` its second. `learning_rate` may be changed between
    steps. Threads that share a trainer take turns.
    """

    def __init__(
        self,
        model: Model,
        *,
        weights: str | Iterable[str] | None = None,
        output: str = "",
        loss: Loss = "cross_entropy",
        class_axis: int = -1,
        optimizer: Optimizer = "adamw",
        learning_rate: float = 1e-3,
        momentum: float = 0.9,
        weight_decay: float = 0,
        variance_momentum: float = 0.999,
        epsilon: float = 1e-8,
        threads: int = 0,
    ) -> None:
        names = [] if weights is None else _names(weights)
        if weights is not None and not names:
            raise _core.Error("the list of weights to train is empty")
        options = {
            "weights": names,
            "output": output,
            "loss": _position("loss", loss, Loss),
            "class_axis": class_axis,
            "optimizer": _position("optimizer", optimizer, Optimizer),
            "learning_rate": learning_rate,
            "momentum": momentum,
            "weight_decay": weight_decay,
            "variance_momentum": variance_momentum,
            "epsilon": epsilon,
        }
        self.learning_rate = learning_rate
        self._core = _core.Trainer(model._core, options, threads)
        self._input_names = [port.name for port in model.inputs]
        self._adapters = model._adapters
        self._turn = threading.Lock()

    def step(self, inputs: "Inputs", targets: "Input | None" = None) -> float:
        """Updates the weights once, and returns the loss from before that. `inputs` are as for Session.run."""
        if isinstance(inputs, Mapping):
            if set(inputs) != set(self._input_names):
                raise _core.Error(f"the inputs must be {self._input_names}, not {list(inputs)}")
            inputs = [inputs[name] for name in self._input_names]
        listed: list[Any] = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        with self._turn:
            return self._core.step(listed, targets, self.learning_rate)

    def weights(self) -> dict[str, Array]:
        """A copy of each weight that is trained."""
        with self._turn:
            return {name: self._core.weight(name) for name in self._core.weight_names()}

    def gradients(self) -> dict[str, Array]:
        """A copy of each one's gradient in the latest step."""
        with self._turn:
            return {name: self._core.gradient(name) for name in self._core.weight_names()}

    def set_weight(self, name: str, value: "Input") -> None:
        with self._turn:
            self._core.set_weight(name, value)

    def model(self) -> Model:
        """The model with the weights as they are now."""
        with self._turn:
            return derived_model(self._core.model(), self._adapters)


class FineTuned(NamedTuple):
    """`model` gives a probability for each of `classes`. It gets `correct` of the `held_out` examples right."""

    model: Model
    classes: list[Any]
    loss: float
    held_out: int
    correct: int


def finetune(
    model: Model,
    examples: "Sequence[Input] | Array",
    labels: Iterable[Any],
    *,
    layers: int = 0,
    epochs: int = 20,
    batch_size: int = 16,
    learning_rate: float = 1e-3,
    held_out: float = 0.2,
    seed: int = 0,
    progress: Callable[[str, int, int], object] | None = None,
    threads: int = 0,
) -> FineTuned:
    """Teaches a classifier new classes, with a new head in place of its last layer, and `layers` more trained too.

    Each example is the model's input, in a batch of one. The classes are the sorted distinct labels. `progress` gets
    a stage's name, how much of it is done, and its length.
    """
    listed = list(labels)
    if len(listed) != len(examples):
        raise _core.Error(f"there are {len(examples)} examples, but {len(listed)} labels")
    indices = {label: index for index, label in enumerate(sorted(set(listed)))}
    options = {
        "layers": layers,
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "held_out": held_out,
        "seed": seed,
    }
    names, positions = list(map(str, indices)), [indices[label] for label in listed]
    result = _core.finetune(model._core, names, positions, examples.__getitem__, options, progress, threads)
    return FineTuned(derived_model(result[0], model._adapters), list(indices), *result[1:])
