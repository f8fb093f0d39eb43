"""What a race found, and the ratios that follow from it."""

import dataclasses
import json
import statistics
from pathlib import Path

FIGURES = {
    "ms": "steady latency in ms",
    "ready_ms": "ms from the file to the first result",
    "mib": "peak MiB",
    "error": "the error over the output's norm",
}

Figures = dict[str, float]


@dataclasses.dataclass
class Results:
    cpu: str
    threads: int
    # By model, then by engine. An engine that refused a model, or got it wrong, is absent.
    models: dict[str, dict[str, Figures]] = dataclasses.field(default_factory=dict)
    # The models that stay out of the mean.
    apart: list[str] = dataclasses.field(default_factory=list)

    @staticmethod
    def load(path: Path) -> "Results":
        return Results(**json.loads(path.read_text()))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")

    def ratio(self, model: str, figure: str) -> float:
        """The best peer's figure over ferrule's, or 0 if ferrule has none."""
        engines = self.models[model]
        ours = next((figures for engine, figures in engines.items() if engine.startswith("ferrule")), None)
        best = min(figures[figure] for engine, figures in engines.items() if not engine.startswith("ferrule"))
        return best / ours[figure] if ours else 0.0

    def ratios(self, figure: str, apart: bool = False) -> dict[str, float]:
        return {model: self.ratio(model, figure) for model in self.models if (model in self.apart) == apart}

    def summary(self, figure: str) -> str:
        sentences = []
        for apart in (False, True):
            if ratios := self.ratios(figure, apart):
                worst = min(ratios, key=ratios.__getitem__)
                sentences.append(
                    f"{len(ratios)} model(s){' set apart' if apart else ''}: geometric mean {mean(ratios):.2f}x, "
                    f"worst {ratios[worst]:.2f}x ({worst})."
                )
        return " ".join([f"{self.cpu}, {threads_label(self.threads)}, {FIGURES[figure]}.", *sentences])


def mean(ratios: dict[str, float]) -> float:
    return statistics.geometric_mean(ratios.values()) if ratios and all(ratios.values()) else 0.0


def threads_label(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"
