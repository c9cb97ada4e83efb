"""The estimators, by name: ours, and those of installed packages. Each one's module is imported when first needed."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from compcate.errors import InputError, quoted
from compcate.io.files import Source, read_bytes, source_name
from compcate.io.installed import Installed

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
    offered: bool = True  # False where it rests on an assumption that no data can test, so that a user must name it
    name: str = ""
    template: "Estimator | None" = None  # of a model that is not ours: an unfitted one, to be copied

    @property
    def estimator(self) -> type["Estimator"]:
        if self.template is not None:
            return type(self.template)
        module, name = self.home.split(":")
        return getattr(import_module(f"compcate.models.{module}"), name)

    def make(self, **settings: Any) -> "Estimator":
        if self.template is None:
            return self.estimator(**self.settings | settings)
        from sklearn.base import clone

        made = clone(self.template)
        if not settings.get("quick") or not hasattr(made, "quick"):
            settings.pop("quick", None)
        # A subclass need not take these two in its constructor.
        vars(made).update({name: settings.pop(name) for name in ("composition", "random_state") if name in settings})
        return made.set_params(**settings)


Model = Any
"""A name in `MODELS`, a `ModelEntry`, an estimator in our style, EconML's or scikit-learn's, or what makes one."""

Models = Iterable[Model] | Mapping[str, Model]


def _compositional(label: str, summary: str, **settings: Any) -> ModelEntry:
    return ModelEntry(label, "compositional", "compositional:CompositionalModel", summary, settings)


def _unitary(label: str, home: str, summary: str, **needs: Any) -> ModelEntry:
    return ModelEntry(label, "unitary", f"unitary.{home}", summary, **needs)


def _econml(label: str, estimator: str, summary: str) -> ModelEntry:
    return _unitary(label, f"econml_learners:{estimator}", summary, needs_both_trees=True)


_OURS = {
    "compositional": _compositional("Compositional", "Chooses a link, learners and a noise for each class."),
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
SHIPPED_MODELS = {name: replace(entry, name=name) for name, entry in _OURS.items()}


def _outside(name: str, given: Model) -> ModelEntry:
    from compcate.models.outside import EffectLearner, adopted

    template = adopted(given, name)
    return ModelEntry(
        name,
        "compositional" if template.treats_parts else "unitary",
        "outside:adopted",
        "Not one of compcate's own models.",
        needs_both_trees=isinstance(template, EffectLearner),
        name=name,
        template=template,
    )


_INSTALLED: Any = Installed("compcate.models", _outside, SHIPPED_MODELS)
MODELS: Mapping[str, ModelEntry] = ChainMap(_INSTALLED, SHIPPED_MODELS)


def model_entry(model: Model, name: str | None = None) -> ModelEntry:
    """`name` is what to call it in results: by default, the name of its class. A name never imports code."""
    if isinstance(model, str):
        known = model if model in MODELS else model.lower()
        if known not in MODELS:
            raise InputError(f"There is no model {quoted(model)}. Choose from: {', '.join(MODELS)}.")
        model = MODELS[known]
    if isinstance(model, ModelEntry) and name in (None, model.name):
        return model
    name = name or getattr(model, "__name__", type(model).__name__)
    if name in SHIPPED_MODELS:
        raise InputError(f"{quoted(name)} is the name of one of compcate's models. Give yours another.")
    return replace(model, name=name, label=name) if isinstance(model, ModelEntry) else _outside(name, model)


def named_models(models: Models) -> list[Model]:
    """One model, several, or several by the caller's names, as a list."""
    if isinstance(models, Mapping):
        return [model_entry(model, str(name)) for name, model in models.items()]
    several = isinstance(models, Iterable) and not isinstance(models, str) and not hasattr(models, "fit")
    return list(models) if several else [models]


def model_entries(models: Models) -> dict[str, ModelEntry]:
    """By name. A second estimator of one class is numbered."""
    entries: dict[str, ModelEntry] = {}
    for entry in map(model_entry, named_models(models)):
        name, number = entry.name, 1
        while entries.get(name, entry) is not entry:
            name = f"{entry.name} {(number := number + 1)}"
        entries[name] = model_entry(entry, name)
    return entries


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


def make_model(name: Model = "compositional", **settings: Any) -> "Estimator":
    """An unfitted estimator, from its name in `MODELS` or from yours. All take `composition` and `random_state`."""
    return model_entry(name).make(**settings)


def load_model(source: Source) -> "Estimator":
    """Open a file that `Estimator.save` wrote."""
    from compcate.models import storage
    from compcate.models.estimator import Estimator

    name = source_name(source)
    model = storage.unpack(read_bytes(source), name)
    if not isinstance(model, Estimator):
        raise storage.damaged(name)
    return model
