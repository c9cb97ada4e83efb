"""Choosing one of the test units: by name, or from a sortable list."""

import numpy as np
import pandas as pd
import streamlit as st

from compcate.dashboard.runtime.fits import is_public
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.widgets.charts import download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.experiments import Study

_EASY_SIZE = 7  # components
_CLEAR_EFFECT = 0.8  # a quantile of the true effects


def _example(study: Study) -> int:
    """A unit to open on, however well it is predicted: easy to read, with a clear effect of the usual sign."""
    units = study.test
    effect = study.truth.units["effect"]
    faint = abs(effect.rank(pct=True, ascending=bool(effect.mean() > 0)).fillna(0).to_numpy() - _CLEAR_EFFECT)
    sizes = units.tree_size[units.tree_of].max(axis=1)
    chain = units.unit_depth == sizes
    keeps_shape = ~units.changes_shape
    return int(np.argmin(abs(sizes - _EASY_SIZE) + 2 * chain + 3 * keeps_shape + 30 * faint))


def _picker_key(current: Current) -> str:
    return "unit" if is_public(current.scenario) else "private-unit"


def pick_unit(current: Current) -> str:
    """A select box whose choice is in the URL, unless it names a visitor's own data."""
    study = current.study
    example = kept_with(study, "example", lambda: _example(study))
    return st.selectbox(
        "Unit",
        study.test.ids.tolist(),
        example,
        help=GLOSSARY["unit"],
        key=_picker_key(current),
        bind="query-params" if is_public(current.scenario) else None,
    )


def _table(current: Current) -> pd.DataFrame:
    units, predictions = current.study.test, current.fit.predictions
    shape: dict[str, object] = {"depth": units.unit_depth, "components": units.tree_size[units.tree_of[:, 0]]}
    if units.changes_shape.any():
        shape["tree_changes"] = units.changes_shape
    table = pd.DataFrame(shape, index=units.ids.rename("unit_id")).join(predictions.drop(columns=["truth", "note"]))
    if current.has_truth:
        table = table.assign(truth=predictions["truth"], error=predictions["effect"] - predictions["truth"])
    return table.assign(note=predictions["note"]).sort_values("effect", key=abs, ascending=False, kind="stable")


def unit_list(current: Current) -> None:
    """Every test unit, the largest effects first. A click on a row picks it."""
    table = kept_with(current.fit, "list", lambda: _table(current))

    def pick() -> None:
        for row, _ in st.session_state["unit-list"].selection.cells:
            st.session_state[_picker_key(current)] = table.index[row]

    typical = float(np.nan_to_num(table["effect"].abs().median())) or 1.0
    digits = f"%.{int(np.clip(2 - np.floor(np.log10(typical)), 0, 8))}f"
    numbers = {
        "y0": ("Control", "The predicted outcome without treatment."),
        "y1": ("Treated", "The predicted outcome with treatment."),
        "effect": ("Effect", GLOSSARY["effect"]),
        "lower": ("90% from", GLOSSARY["interval"]),
        "upper": ("90% to", GLOSSARY["interval"]),
        "truth": ("True effect", GLOSSARY["true effect"]),
        "error": ("Error", "The predicted effect minus the true one."),
    }
    columns = {
        name: st.column_config.NumberColumn(label, help=help, format=digits) for name, (label, help) in numbers.items()
    }
    names = {"unit_id": "Unit", "depth": "Depth", "components": "Components", "tree_changes": "Tree changes"}
    note = st.column_config.TextColumn("Note", width="large") if table["note"].fillna("").any() else None
    st.dataframe(
        table.reset_index(),
        hide_index=True,
        column_config=names | columns | {"note": note},
        height=300,
        placeholder="–",
        key="unit-list",
        on_select=pick,
        selection_mode="single-cell",
    )
    download(table, "effects")
