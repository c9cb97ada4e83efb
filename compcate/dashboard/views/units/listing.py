"""Choosing one of the test units: by name, or from a sortable list."""

import numpy as np
import pandas as pd

from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.downloads import download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.listing import Column, amounts, count, listing, notes
from compcate.domains.base import Domain
from compcate.experiments.example import example_unit

_COLUMNS = {
    "unit": Column("Unit"),
    "depth": count("Depth"),
    "components": count("Components"),
    "tree_changes": Column("Tree changes"),
    "y0": amounts("Control", "The predicted outcome without treatment."),
    "y1": amounts("Treated", "The predicted outcome with treatment."),
    "effect": amounts("Effect", GLOSSARY["effect"], signed=True),
    "lower": amounts("90% from", GLOSSARY["interval"], signed=True),
    "upper": amounts("90% to", GLOSSARY["interval"], signed=True),
    "truth": amounts("True effect", GLOSSARY["true effect"], signed=True),
    "error": amounts("Error", "The predicted effect minus the true one.", signed=True),
    "query": Column("Query", long=True),
}


def open_unit(setting: str, shown: str, unit_id: str) -> None:
    """The gesture that goes from the unit on show to another."""
    visit.change({setting: unit_id}, given={setting: shown})


def pick_unit(current: Current, width: int | str = "stretch") -> str:
    study, setting = current.study, current.setting("unit")
    ids = study.test.ids.tolist()
    shown = visit.choice(setting, ids, kept_with(study, "example", lambda: example_unit(study)))
    return controls.select(
        setting,
        "Unit",
        ids,
        shown,
        help=GLOSSARY["unit"],
        width=width,
        act=lambda other: open_unit(setting, shown, other),
    )


def largest_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[np.argsort(-table["effect"].abs().fillna(-1).to_numpy(), kind="stable")]


def effects_list(
    table: pd.DataFrame, domain: Domain, key: str, setting: str, shown: str, *, public: bool, rows: int = 10
) -> None:
    """Units by id, with any of the columns above. A click on a row opens that unit."""
    table = table.assign(unit=table.index)
    listing(
        table if table["note"].fillna("").any() else table.drop(columns="note"),
        key,
        _COLUMNS | {"note": notes(domain.arm_labels)},
        settings=("sort", "first") if public else None,
        rows=rows,
        picked=shown,
        on_pick=lambda other: open_unit(setting, shown, other),
    )


def _table(current: Current) -> pd.DataFrame:
    units, predictions = current.study.test, current.fit.predictions
    shape: dict[str, object] = {"depth": units.unit_depth, "components": units.tree_size[units.tree_of[:, 0]]}
    if units.changes_shape.any():
        shape["tree_changes"] = units.changes_shape
    table = pd.DataFrame(shape, index=units.ids.rename("unit_id")).join(predictions.drop(columns=["truth", "note"]))
    if current.has_truth:
        table = table.assign(truth=predictions["truth"], error=predictions["effect"] - predictions["truth"])
    return largest_first(table.assign(note=predictions["note"]))


def unit_list(current: Current, shown: str) -> None:
    """Every test unit, the largest effects first."""
    table = kept_with(current.fit, "list", lambda: _table(current))
    effects_list(table, current.domain, "unit-list", current.setting("unit"), shown, public=True)
    download(table, "effects")
