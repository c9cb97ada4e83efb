"""The experiments behind figures 2 to 4 of "Compositional Models for Estimating Causal Effects" (Pruthi and Jensen)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from compcate.errors import InputError, quoted
from compcate.experiments.scenario import MIN_SIZE, Scenario
from compcate.experiments.sweeps.sweep import ACCESS_MODELS, Axis, Sweep
from compcate.models import Model

BASELINES = ("x-learner", "double-ml", "tnet", "network", "random-forest")
_BIASES = (0, 2.5, 5, 7.5, 10)
_COMBINED = (2, 3, 5, 8, 10)


@dataclass(frozen=True)
class PaperFigure:
    axis: Axis
    settings: dict[str, Any]
    values: Sequence[float]  # for size, shares of the training units
    metric: str = "r2"
    compositional: Sequence[str] = ("compositional",)


FIGURES = {
    "2a": PaperFigure("size", {"domain": "manufacturing"}, (0.05, 0.1, 0.25, 0.5, 1)),
    "2b": PaperFigure("depth", {"domain": "manufacturing"}, (3, 4, 5, 6, 8)),
    "2c": PaperFigure("bias", {"domain": "manufacturing", "bias_source": "structure"}, _BIASES),
    "3a": PaperFigure("classes", {"domain": "sequential"}, _COMBINED, compositional=ACCESS_MODELS),
    "3b": PaperFigure("classes", {"domain": "parallel"}, _COMBINED, compositional=ACCESS_MODELS),
    "4a": PaperFigure("bias", {"domain": "queries", "bias_source": "covariates"}, _BIASES, "pehe"),
    "4b": PaperFigure("bias", {"domain": "matrices", "bias_source": "covariates"}, _BIASES, "pehe"),
}


def figure_sweep(
    name: str, size: int, seeds: int, baselines: Sequence[Model] = BASELINES, *, coarse: bool = False
) -> Sweep:
    """A figure's sweep, on up to `size` training units. `coarse` leaves out every second value."""
    if name not in FIGURES:
        raise InputError(f"There is no figure {quoted(name)}. Choose from: {', '.join(FIGURES)}.")
    figure = FIGURES[name]
    values = figure.values[:: 1 + coarse]
    if figure.axis == "size":
        values = [max(MIN_SIZE, round(share * size)) for share in values]
    scenario = Scenario(size=size, **figure.settings)
    return Sweep(figure.axis, scenario, (*figure.compositional, *baselines), values, seeds)
