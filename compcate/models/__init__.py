"""The estimators, by name. Each one's module is imported when it is first made."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from compcate.errors import InputError, quoted
from compcate.io.files import Source, read_bytes, source_name

if TYPE_CHECKING:
    from compcate.models.estimator import Estimator
    from compcate.units import Units


@dataclass(frozen=True)
class ModelEntry:
    """How to make an estimator, and what to call it."""

    label: str
    family: Literal["compositional", "unitary"]
    home: str  # "module:Class", below compcate.models
    summary: str
    settings: dict[str, Any] = field(default_factory=dict)
    covariates: tuple[str, ...] = ()  # that the units must have
    needs_both_trees: bool = False
    compositions: tuple[str, ...] = ("hierarchical", "additive")
    offered: bool = True  # False where it rests on an assumption that no data can test, so that a user must name it

    @property
    def estimator(self) -> type["Estimator"]:
        module, name = self.home.split(":")
        return getattr(import_module(f"compcate.models.{module}"), name)


def _compositional(label: str, summary: str, **settings: Any) -> ModelEntry:
    return ModelEntry(label, "compositional", "compositional:CompositionalModel", summary, settings)


def _unitary(label: str, home: str, summary: str, **needs: Any) -> ModelEntry:
    return ModelEntry(label, "unitary", f"unitary.{home}", summary, **needs)


def _econml(label: str, estimator: str, summary: str) -> ModelEntry:
    return _unitary(label, f"econml_learners:{estimator}", summary, needs_both_trees=True)


MODELS: dict[str, ModelEntry] = {
    "compositional": _compositional("Compositional", "Stacks splines, networks and boosting for each class."),
    "neural": _compositional("Compositional, neural", "A small network for each class.", learner="neural"),
    "spline": _compositional("Compositional, spline", "A regularised spline for each class.", learner="spline"),
    "linear": _compositional("Compositional, linear", "A regularised line for each class.", learner="linear"),
    "boosting": _compositional("Compositional, boosting", "Boosted trees over all classes.", learner="boosting"),
    "forest": _compositional("Compositional, forest", "A random forest for each class.", learner="forest"),
    "hidden-covariates": _compositional(
        "Compositional, covariates hidden",
        "Each class sees the flattened unit in place of its own covariates.",
        component_covariates=False,
    ),
    "hidden-outcomes": _compositional(
        "Compositional, outcomes hidden", "Trained end to end on units' outcomes alone.", component_outcomes=False
    ),
    "hidden-both": _compositional(
        "Compositional, both hidden",
        "Knows only the tree, the flattened unit and its outcome; if additive, a mixture of experts.",
        component_covariates=False,
        component_outcomes=False,
    ),
    "front-door": ModelEntry(
        "Compositional + front door",
        "compositional",
        "front_door:FrontDoorModel",
        "Allows a hidden cause of the treatment and the root, if treatment reaches the root only through its inputs.",
        compositions=("hierarchical",),
        offered=False,
    ),
    "x-learner": _econml("X-learner", "XLearnerModel", "EconML's X-learner on random forests."),
    "double-ml": _econml("Double ML", "DoubleMLModel", "EconML's non-parametric double ML on random forests."),
    "causal-forest": _econml("Causal forest", "CausalForestModel", "EconML's honest causal forest, with intervals."),
    "tnet": _unitary("TNet", "networks:TNetModel", "A network for each arm, on the flattened unit."),
    "network": _unitary("Neural network", "networks:NetworkModel", "One network on the flattened unit and its arm."),
    "random-forest": _unitary(
        "Random forest", "random_forest:RandomForestModel", "One forest on the flattened unit and its arm."
    ),
    "planner-cost": _unitary(
        "Planner cost",
        "planner_cost:PlannerCostModel",
        "The planner's cost, scaled for each arm.",
        covariates=("cost",),
    ),
}


def models_for(units: "Units") -> list[str]:
    """The names in `MODELS` of the estimators that apply to these units."""
    numbers = {name.casefold() for name in units.covariates.select_dtypes("number").dropna(axis=1, how="all")}
    return [
        name
        for name, entry in MODELS.items()
        if entry.offered
        and numbers.issuperset(entry.covariates)
        and not (entry.needs_both_trees and units.other_arm_unknown.all())
    ]


def make_model(name: str = "compositional", **settings: Any) -> "Estimator":
    """An unfitted estimator by its name in `MODELS`. All take `composition` and `random_state`."""
    if name not in MODELS:
        raise InputError(f"There is no model {quoted(name)}. Choose from: {', '.join(MODELS)}.")
    return MODELS[name].estimator(**MODELS[name].settings | settings)


def load_model(source: Source) -> "Estimator":
    """Open a file that `Estimator.save` wrote."""
    from compcate.models import storage
    from compcate.models.estimator import Estimator

    name = source_name(source)
    model = storage.unpack(read_bytes(source), name)
    if not isinstance(model, Estimator):
        raise storage.damaged(name)
    return model
