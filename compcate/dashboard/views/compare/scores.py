"""Several models on the same test units: a table of scores, and a plot for each."""

from dataclasses import asdict
from functools import partial

import pandas as pd
import streamlit as st

from compcate.dashboard.runtime import background, fits
from compcate.dashboard.runtime.fits import DEFAULT_MODEL, Fit
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.tasks import Status
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount
from compcate.domains.base import Domain
from compcate.models import MODELS, models_for
from compcate.plots.effects import effect_histogram, effect_range, predicted_against_true
from compcate.plots.palette import model_colour
from compcate.plots.text import number

OPENING_MODELS = (DEFAULT_MODEL, "tnet", "x-learner")
_PER_ROW = 3
_GLIMPSE = 200  # units, enough to tell which models apply

Results = dict[str, Status[Fit]]


def choose_models(domain: Domain) -> list[str]:
    return st.multiselect(
        "Models",
        kept_with(domain, "models", lambda: models_for(domain.draw(_GLIMPSE, 0).runs)),
        OPENING_MODELS,
        format_func=lambda name: MODELS[name].label,
        help=f"**Compositional:** {GLOSSARY['compositional']}\n\n**Unitary** (all the others): {GLOSSARY['unitary']}",
        key="models",
        bind="query-params",
        persist_state="session",
    )


def fit_models(current: Current, models: list[str]) -> Results:
    """Each model's fit as far as it has come. While the page is outdated, the last ones that were shown."""
    last = st.session_state.get("last-comparison", {}) if current.outdated else {}
    results: Results = {}
    for model in models:
        if model == DEFAULT_MODEL:
            results[model] = Status(model, "done", 1.0, current.fit)
        elif current.outdated:
            results[model] = last.get((current.scenario, model), Status(model, "waiting"))
        else:
            results[model] = background.request(fits.fit_task(current.scenario, model))
    st.session_state["last-comparison"] = {(current.scenario, model): status for model, status in results.items()}
    return results


def verdict(current: Current, results: Results) -> None:
    """The best model of each family so far, in words."""
    if not current.has_truth:
        st.info(
            "These units were each measured under one arm, so there is no true effect to score models against. "
            "On the **Your data** page, **Can I trust it?** ranks the models without one."
        )
        return
    scored = [status.value for status in results.values() if status.value and status.value.scores.root_pehe >= 0]
    ranked = sorted(scored, key=lambda fit: fit.scores.root_pehe)
    if not ranked:
        return
    best = ranked[0]
    so_far = " so far" if any(status.pending for status in results.values()) or best.quick else ""
    error = plain(amount(best.scores.root_pehe, current.domain, signed=False))
    sentence = f"**{MODELS[best.model].label}** is closest{so_far}: a unit's effect is typically off by **{error}**"
    if rival := next((fit for fit in ranked if MODELS[fit.model].family != MODELS[best.model].family), None):
        error = plain(amount(rival.scores.root_pehe, current.domain, signed=False))
        sentence += (
            f", against **{error}** for the best {MODELS[rival.model].family} model ({MODELS[rival.model].label})"
        )
    left_out = best.scores.without_truth
    st.markdown(sentence + "." + (f" Test units with no true effect are left out: {left_out:,}." if left_out else ""))


def score_table(current: Current, results: Results) -> None:
    rows = []
    for model, status in results.items():
        row: dict[str, object] = {"model": MODELS[model].label, "family": MODELS[model].family, "state": status.state}
        if fit := status.value:
            row |= asdict(fit.scores) | {"average": fit.predictions["effect"].mean(), "seconds": fit.fit_seconds}
            row["state"] = "quick fit" if fit.quick else "done"
        rows.append(row)
    unit = f" ({current.domain.outcome_unit})" if current.domain.outcome_unit else ""
    columns = {
        "r2": ("R²", GLOSSARY["r2"], "{:.3f}".format),
        "root_pehe": (f"Root PEHE{unit}", GLOSSARY["root_pehe"], number),
        "pehe": ("PEHE", GLOSSARY["pehe"], number),
        "ate_error": (f"Error of average{unit}", GLOSSARY["ate_error"], number),
        "coverage": ("Coverage", f"{GLOSSARY['coverage']} A dash: the model gives no intervals.", "{:.0%}".format),
    }
    if not current.has_truth:
        columns = {"average": (f"Average effect{unit}", "Over the test units.", number)}
    if any(row.get("missing") for row in rows):
        columns["missing"] = ("No estimate", "Units that the model declined: scored on its average.", "{:.0f}".format)
    columns["seconds"] = ("Fit time", GLOSSARY["fit time"], "{:.1f} s".format)
    table = pd.DataFrame(rows).reindex(columns=["model", "family", *columns, "state"])
    st.dataframe(
        table.style.format({name: style for name, (_, _, style) in columns.items()}, na_rep="–"),
        hide_index=True,
        column_config={"model": "Model", "family": "Family", "state": "State"}
        | {name: st.column_config.Column(label, help=help) for name, (label, help, _) in columns.items()},
        placeholder="–",
        key="scores",
    )
    download(table, "comparison")


def effect_plots(current: Current, results: Results) -> None:
    """A plot for each model, all on the same axes."""
    figure = predicted_against_true if current.has_truth else effect_histogram
    effects = [status.value.predictions["effect"] for status in results.values() if status.value]
    limits = effect_range(pd.concat(effects) if effects and not current.has_truth else current.fit.predictions["truth"])
    per_row = 2 if len(results) in (1, 2, 4) else _PER_ROW
    cells = [cell for _ in range(0, len(results), per_row) for cell in st.columns(per_row, gap="medium")]
    for cell, (model, status) in zip(cells, results.items(), strict=False):
        with cell, st.container(gap="xsmall"):
            st.markdown(
                f':color[●]{{foreground="{model_colour(model)}"}} **{MODELS[model].label}**', help=MODELS[model].summary
            )
            if fit := status.value:
                score = f"R² {fit.scores.r2:.3f} · " if current.has_truth else ""
                st.caption(f"{score}{'quick fit' if fit.quick else 'fitted'} in {fit.fit_seconds:.1f} s")
                draw = partial(figure, fit.predictions, model, current.domain.outcome_unit, limits)
                chart(kept_with(fit, ("plot", limits), draw), model, data=fit.predictions)
            elif current.outdated:
                st.skeleton(height=370)
            else:
                background.placeholder(fits.fit_task(current.scenario, model), height=370)
