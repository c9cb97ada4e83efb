"""A what-if's answer beside the simulator's and the best unitary model's."""

import math

import pandas as pd
import streamlit as st

from compcate.analysis.wording import note_text, number
from compcate.dashboard.runtime import background, fits, imports
from compcate.dashboard.runtime.fits import Fit
from compcate.dashboard.runtime.tasks import Status
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.views.what_if.answer import QUANTITIES, span
from compcate.dashboard.views.what_if.bench import Bench
from compcate.dashboard.widgets.charts import download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.experiments.whatif import simulated, unitary_answer, unitary_models
from compcate.models import MODELS


def unitary_fits(current: Current) -> dict[str, Status[Fit]]:
    """Every unitary model, to find the best; or just one, where there is no truth to rank them by."""
    names = [] if current.outdated else unitary_models(current.study.train)[: None if current.has_truth else 1]
    return {name: background.request(fits.fit_task(current.scenario, name)) for name in names}


def check(bench: Bench) -> None:
    if bench.rivals is None:
        st.rerun()  # the whole page, since a fragment cannot ask for fits
    what_if, domain = bench.what_if, bench.current.domain
    st.subheader("Is the answer right?", anchor=False)
    tables = {"Compositional model": what_if.answer().unit}
    if not domain.can_simulate:
        st.caption("This domain is a recording, so there is no simulator to run the edited unit on.")
    else:
        imports.finish("numba")  # a simulator may be compiled
        seed = bench.current.scenario.seed
        tables["Simulator (the truth)"] = bench.kept("truth", lambda: simulated(what_if, domain, seed=seed))
    best, about = _best(bench)
    if best:
        answer = bench.kept(("unitary", best.model), lambda: unitary_answer(what_if, best.estimator))
        tables[f"{MODELS[best.model].label} (unitary)"] = answer.unit
        about += f" {plain(note_text(answer.note, domain.arm_labels))}"
    with st.container(key="whatif-check"):
        st.table(_side_by_side(bench, tables), border="horizontal", hide_index=True)
    st.caption(about, help=f"A unitary model: {GLOSSARY['unitary']}")
    download(pd.concat(tables, names=["source"]), "what-if-check", facts=bench.facts)


def _best(bench: Bench) -> tuple[Fit | None, str]:
    rivals = bench.rivals or {}
    done = [fit for status in rivals.values() if (fit := status.value) and fit.predictions["effect"].notna().any()]
    pending = any(status.pending for status in rivals.values()) or not rivals
    if not done:
        cause = next((status.error for status in rivals.values() if status.error), "")
        return (
            None,
            "Unitary models are being fitted." if pending else f"No unitary model could be fitted. {plain(cause)}",
        )
    best = min(done, key=lambda fit: math.inf if math.isnan(fit.scores.root_pehe) else fit.scores.root_pehe)
    label = MODELS[best.model].label
    if not bench.current.has_truth:
        return best, f"There is no truth to rank unitary models by, so {label} stands for them."
    return best, f"{label} is the best of {len(done)} unitary models{' so far' * pending} on the test units."


def _side_by_side(bench: Bench, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    rows = []
    for source, table in tables.items():
        cells = {name: (table.loc[quantity], "after", "") for quantity, name in QUANTITIES.items()}
        if bench.what_if.edits:
            cells["Change in the effect"] = (table.loc["effect"], "change", "change_")
        row = {plain(bench.terms.labelled("After the edits" if bench.what_if.edits else "Outcome")): source}
        for name, (values, column, prefix) in cells.items():
            signed = values.name == "effect"
            row[name] = number(values[column], signed=signed)
            if "lower" in values:
                row[name] += (
                    f" :gray[({span(values[f'{prefix}lower'], values[f'{prefix}upper'], bench, signed=signed)})]"
                )
        rows.append(row)
    return pd.DataFrame(rows)
