"""From a visitor's table and answers to units. Nothing is drawn here, so any page can find the same units.

Tables and units stand in a task's key by their identity, so each step is given the result of the one before.
Only work on the samples is `public`, and none of it is stored.
"""

from dataclasses import dataclass

from compcate.dashboard.runtime import background, visit
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.errors import InputError, quoted
from compcate.io.files import Upload
from compcate.io.tables import Table, read_table, sheet_names
from compcate.postgres import PlanTable, plan_table, read_plans
from compcate.units import Units
from compcate.units.arms import other_labels
from compcate.units.summary import Summary
from compcate.units.table import REQUIRED, RESERVED, map_columns, units_from_table

# Work on more than this would keep other visitors' quick tasks waiting.
QUICK_BYTES, QUICK_ROWS = 5_000_000, 30_000
ROLES = {
    "unit_id": "The unit that the row belongs to.",
    "node_id": "The component's name within its unit.",
    "parent_id": "The node that this one feeds; empty for the root.",
    "component": "The component's class.",
    "treatment": "The row's arm.",
    "outcome": "The component's measured outcome.",
    "unit_outcome": "The whole unit's outcome, where components' outcomes are not measured.",
    "run_id": "Tells apart the runs of one unit, where it was run more than once under an arm, or in part treated.",
    "input_role": "What the component is to the one that it feeds, such as its left input.",
    "component_group": "A coarser name for the class.",
}
NO_COLUMN = ""

Plans = tuple[Upload | None, Upload | None]


@dataclass(frozen=True)
class Reading:
    """The arguments of `read_units`."""

    control: str | None = None
    columns: tuple[tuple[str, str], ...] = ()
    ignore: tuple[str, ...] = ()
    arms: tuple[str, ...] | None = None  # known from the model that is to predict


@dataclass(frozen=True, eq=False)
class Parsed:
    units: Units
    summary: Summary
    reading: Reading
    name: str  # of the file, and of its sheet


@dataclass(frozen=True)
class Answered:
    """The questions that a table raises, and the answers to them so far. Each answer is a setting named after `key`."""

    key: str
    names: tuple[str, ...]  # the table's columns
    needed: tuple[str, ...]  # the roles that must have a column
    columns: dict[str, str]  # by role
    labels: list[str]  # of which one must be named as the control
    covariates: list[str]
    reading: Reading
    open_question: str


def answered(table: Table, key: str, public: bool, like: Reading | None = None) -> Answered:
    """An answer holds for any table that it fits. New units start with those for the table that they are `like`."""
    names, start = tuple(table.data.columns), like or Reading()
    usual = {ours: ours for ours in names} | {ours: theirs for ours, theirs in start.columns if theirs in names}
    chosen = {ours: _column(f"{key}-column-{ours}", names, usual.get(ours, NO_COLUMN)) for ours in ROLES}
    columns = {ours: theirs for ours, theirs in chosen.items() if theirs}
    # Trees under other names look the same as no trees, so the visitor says which it is.
    has_no_trees = not {"node_id", "parent_id"} & set(columns)
    is_flat = has_no_trees and visit.choice(f"{key}-flat", (False, True), False)
    needed: tuple[str, ...] = () if is_flat else REQUIRED
    needed += () if like else ("treatment", *["outcome"] * ("unit_outcome" not in columns))
    absent = ", ".join(f"`{ours}`" for ours in needed if ours not in columns)
    labels = []
    if not absent and "treatment" in columns and not start.arms:
        labels = background.result(_labels_task(table, columns["treatment"], public))
    control = visit.choice(f"{key}-control", labels, None)
    question = f"say which of your columns is {absent}" if absent else ""
    question += ", or that each row is a whole unit" * (has_no_trees and not is_flat)
    if labels and control is None:
        question = "say which arm is control"

    covariates = [name for name in names if name not in RESERVED and name not in columns.values()]
    moved = {theirs for ours, theirs in columns.items() if ours != theirs}
    renamed = tuple((ours, theirs) for ours, theirs in columns.items() if theirs in moved)
    unused = tuple(name for name in ROLES if name in names and name not in (*columns, *columns.values()))
    reading = Reading(control, renamed, unused + left_out(covariates, key, start.ignore), start.arms)
    return Answered(key, names, needed, columns, labels, covariates, reading, question)


def _column(setting: str, names: tuple[str, ...], usual: str) -> str:
    said = visit.view().text(setting, usual)
    return said if said in (NO_COLUMN, *names) else usual


def left_out(covariates: list[str], key: str, start: tuple[str, ...] = ()) -> tuple[str, ...]:
    said = visit.view().words(f"{key}-ignore", start)
    return tuple(sorted(name for name in covariates if name in said))


def sheets_of(file: Upload, key: str) -> tuple[list[str], str | None]:
    """A workbook's sheets with tables, and the one to read: as chosen, or else the only one that can be meant."""
    quick = len(file.content) < QUICK_BYTES
    sheets = background.result(Task("Finding the sheets", _sheets, (file,), quick=quick))
    sheet = visit.choice(f"{key}-sheet", sheets, None)
    if len(sheets) > 1 and sheet is None and background.request(table_task(file, False), 0.5).state != "failed":
        sheet = background.result(table_task(file, False)).sheet
    return sheets, sheet


def chosen_table(file: Upload, key: str) -> Table:
    """The page ends here until it is read."""
    sheets, sheet = sheets_of(file, key)
    if len(sheets) > 1 and sheet is None:
        raise InputError(
            f"{file.name}: the sheets {', '.join(map(quoted, sheets))} each hold a table. Choose one under Sheet, or "
            "put all the rows that belong together on one sheet."
        )
    return background.result(table_task(file, False, visit.choice(f"{key}-sheet", sheets, None)))


def table_task(file: Upload, public: bool, sheet: str | None = None) -> Task[Table]:
    quick = len(file.content) < QUICK_BYTES
    return Task("Reading the table", _table, (file, sheet), public=public, stored=False, quick=quick)


def _labels_task(table: Table, column: str, public: bool) -> Task[list[str]]:
    return Task("Finding the arms", _labels, (table, column), public=public, stored=False, quick=True)


def plans_task(files: Plans, same_plans: bool, public: bool) -> Task[tuple[Table, PlanTable]]:
    quick = sum(len(file.content) for file in files if file) < QUICK_BYTES
    return Task("Reading the plans", _plans, (files, same_plans), public=public, stored=False, quick=quick)


def units_task(table: Table, reading: Reading, public: bool) -> Task[Parsed]:
    quick = len(table.data) < QUICK_ROWS
    return Task("Checking the trees", _units, (table, reading), public=public, stored=False, quick=quick)


def _sheets(file: Upload, report: Report) -> list[str]:
    return sheet_names(file)


def _table(file: Upload, sheet: str | None, report: Report) -> Table:
    return read_table(file, RESERVED, sheet=sheet)


def _labels(table: Table, column: str, report: Report) -> list[str]:
    return other_labels(map_columns(table, {"treatment": column}))


def _plans(files: Plans, same_plans: bool, report: Report) -> tuple[Table, PlanTable]:
    plans = plan_table(*(read_plans(file) if file else [] for file in files), same_plans=same_plans)
    return Table.from_pandas(plans.frame, " and ".join(file.name for file in files if file), RESERVED), plans


def _units(table: Table, reading: Reading, report: Report) -> Parsed:
    units = units_from_table(map_columns(table, dict(reading.columns), reading.ignore), reading.control, reading.arms)
    return Parsed(units, Summary.of(units), reading, table.name)
