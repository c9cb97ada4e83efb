"""The background work on a visitor's files: reading them, training on them and predicting for them.

Tables and units stand in a task's key by their identity, so each step is given the result of the one before.
Only work on the samples is `public`, and none of it is stored.
"""

from dataclasses import dataclass, replace

from compcate.dashboard.runtime.fits import load_models
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.diagrams import Diagram, read_diagram
from compcate.errors import InputError
from compcate.io.files import Upload
from compcate.io.tables import Table, read_table
from compcate.models import MODELS, load_model, make_model
from compcate.models.estimator import Interval
from compcate.models.isolation import Answers, predict_apart
from compcate.postgres import PlanTable, plan_table, read_plans
from compcate.units import CompositionLike, Units
from compcate.units.arms import other_labels
from compcate.units.summary import Summary
from compcate.units.table import RESERVED, map_columns, units_from_table

# Work on more than this would keep other visitors' quick tasks waiting.
_QUICK_BYTES, _QUICK_ROWS = 5_000_000, 30_000

Plans = tuple[Upload | None, Upload | None]


@dataclass(frozen=True)
class Reading:
    """The arguments of `read_units`."""

    control: str | None = None
    columns: tuple[tuple[str, str], ...] = ()
    ignore: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Parsed:
    units: Units
    summary: Summary
    reading: Reading


@dataclass(frozen=True, eq=False)
class Trained:
    answers: Answers  # for the training units
    model_file: Upload
    quick: bool


def table_task(file: Upload, public: bool) -> Task[Table]:
    quick = len(file.content) < _QUICK_BYTES
    return Task("Reading the table", _table, (file,), public=public, stored=False, quick=quick)


def labels_task(table: Table, column: str, public: bool) -> Task[list[str]]:
    return Task("Finding the arms", _labels, (table, column), public=public, stored=False, quick=True)


def plans_task(files: Plans, same_plans: bool, public: bool) -> Task[tuple[Table, PlanTable]]:
    quick = sum(len(file.content) for file in files if file) < _QUICK_BYTES
    return Task("Reading the plans", _plans, (files, same_plans), public=public, stored=False, quick=quick)


def pair_task(files: tuple[Upload, Upload]) -> Task[Units]:
    quick = sum(len(file.content) for file in files) < _QUICK_BYTES
    return Task("Reading the plans", _pair, (files,), quick=quick)


def units_task(table: Table, reading: Reading, public: bool) -> Task[Parsed]:
    quick = len(table.data) < _QUICK_ROWS
    return Task("Checking the trees", _units, (table, reading), public=public, stored=False, quick=quick)


def diagram_task(file: Upload, latent: tuple[str, ...] = ()) -> Task[Diagram]:
    return Task("Reading the diagram", _diagram, (file, latent), quick=len(file.content) < _QUICK_BYTES / 50)


def train_task(units: Units, model: str, composition: CompositionLike, public: bool, *, quick: bool) -> Task[Trained]:
    label, small = f"{MODELS[model].label}: {'quick fit' if quick else 'fit'}", len(units.tree) < _QUICK_ROWS
    return Task(label, _train, (units, model, composition, quick), public=public, stored=False, quick=quick and small)


def predict_task(model: Upload, units: Units, interval: Interval = "mean") -> Task[Answers]:
    """For a model that this server made."""
    quick = len(units.tree) < _QUICK_ROWS
    return Task("Predicting", _predict, (model, units, interval), quick=quick)


def saved_model_task(model: Upload, units: Units | None, interval: Interval = "mean") -> Task[Answers]:
    """For a model that a visitor brought, which this process never opens."""
    return Task("Opening the model", _predict_apart, (model, units, interval))


def _table(file: Upload, report: Report) -> Table:
    return read_table(file, RESERVED)


def _labels(table: Table, column: str, report: Report) -> list[str]:
    return other_labels(map_columns(table, {"treatment": column}))


def _plans(files: Plans, same_plans: bool, report: Report) -> tuple[Table, PlanTable]:
    plans = plan_table(*(read_plans(file) if file else [] for file in files), same_plans=same_plans)
    return Table.from_pandas(plans.frame, " and ".join(file.name for file in files if file), RESERVED), plans


def _pair(files: tuple[Upload, Upload], report: Report) -> Units:
    arms = [read_plans(file) for file in files]
    for file, plans in zip(files, arms, strict=True):
        if len(plans) > 1:
            raise InputError(f"{file.name}: holds {len(plans):,} plans. Paste one plan in each box.")
    # The visitor has said that the two are a pair, even if the query was reworded.
    return Units.from_pandas(plan_table(*([replace(plans[0], query_id="query")] for plans in arms)).frame)


def _units(table: Table, reading: Reading, report: Report) -> Parsed:
    units = units_from_table(map_columns(table, dict(reading.columns), reading.ignore), reading.control)
    return Parsed(units, Summary.of(units), reading)


def _diagram(file: Upload, latent: tuple[str, ...], report: Report) -> Diagram:
    return read_diagram(file, latent)


def _train(units: Units, model: str, composition: CompositionLike, quick: bool, report: Report) -> Trained:
    load_models((model,))
    estimator = make_model(model, composition=composition, **({"quick": True} if quick else {}))
    answers = Answers.of(estimator.fit(units, lambda fraction: report(0.8 * fraction)), units)
    return Trained(answers, Upload("model.compcate", estimator.to_bytes()), quick)


def _predict(model: Upload, units: Units, interval: Interval, report: Report) -> Answers:
    return Answers.of(load_model(model), units, interval)


def _predict_apart(model: Upload, units: Units | None, interval: Interval, report: Report) -> Answers:
    return predict_apart(model, units, interval, lambda: report(0.5))
