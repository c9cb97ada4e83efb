"""The background work on a visitor's units: training on them and predicting for them. None of it is stored."""

from dataclasses import dataclass, replace

from compcate.dashboard.runtime.fits import load_models
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.dashboard.views.scenario.reading import QUICK_BYTES, QUICK_ROWS
from compcate.diagrams import Diagram, read_diagram
from compcate.errors import InputError
from compcate.io.files import Upload
from compcate.models import MODELS, load_model, make_model
from compcate.models.estimator import Interval
from compcate.models.isolation import FIRST_PAIR, Among, Answers, predict_apart
from compcate.postgres import plan_table, read_plans
from compcate.units import CompositionLike, Units


@dataclass(frozen=True, eq=False)
class Trained:
    answers: Answers  # for the training units
    model_file: Upload
    quick: bool


def pair_task(files: tuple[Upload, Upload]) -> Task[Units]:
    quick = sum(len(file.content) for file in files) < QUICK_BYTES
    return Task("Reading the plans", _pair, (files,), quick=quick)


def diagram_task(file: Upload, latent: tuple[str, ...] = ()) -> Task[Diagram]:
    return Task("Reading the diagram", _diagram, (file, latent), quick=len(file.content) < QUICK_BYTES / 50)


def train_task(units: Units, model: str, composition: CompositionLike, public: bool, *, quick: bool) -> Task[Trained]:
    label, small = f"{MODELS[model].label}: {'quick fit' if quick else 'fit'}", len(units.tree) < QUICK_ROWS
    return Task(label, _train, (units, model, composition, quick), public=public, stored=False, quick=quick and small)


def predict_task(model: Upload, units: Units, interval: Interval = "mean", among: Among = FIRST_PAIR) -> Task[Answers]:
    """For a model that this server made."""
    quick = len(units.tree) < QUICK_ROWS
    return Task("Predicting", _predict, (model, units, interval, among), quick=quick)


def saved_model_task(
    model: Upload, units: Units | None, interval: Interval = "mean", among: Among = FIRST_PAIR
) -> Task[Answers]:
    """For a model that a visitor brought, which this process never opens."""
    return Task("Opening the model", _predict_apart, (model, units, interval, among))


def _pair(files: tuple[Upload, Upload], report: Report) -> Units:
    arms = [read_plans(file) for file in files]
    for file, plans in zip(files, arms, strict=True):
        if len(plans) > 1:
            raise InputError(f"{file.name}: holds {len(plans):,} plans. Paste one plan in each box.")
    # The visitor has said that the two are a pair, even if the query was reworded.
    return Units.from_pandas(plan_table(*([replace(plans[0], query_id="query")] for plans in arms)).frame)


def _diagram(file: Upload, latent: tuple[str, ...], report: Report) -> Diagram:
    return read_diagram(file, latent)


def _train(units: Units, model: str, composition: CompositionLike, quick: bool, report: Report) -> Trained:
    load_models((model,))
    estimator = make_model(model, composition=composition, **({"quick": True} if quick else {}))
    answers = Answers.of(estimator.fit(units, lambda fraction: report(0.8 * fraction)), units)
    return Trained(answers, Upload("model.compcate", estimator.to_bytes()), quick)


def _predict(model: Upload, units: Units, interval: Interval, among: Among, report: Report) -> Answers:
    return Answers.of(load_model(model), units, interval, among)


def _predict_apart(model: Upload, units: Units | None, interval: Interval, among: Among, report: Report) -> Answers:
    return predict_apart(model, units, interval, lambda: report(0.5), among=among)
