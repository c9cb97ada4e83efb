"""The two ways to units that can be trained on: a units table, and PostgreSQL's plans."""

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.your_data import controls, tasks
from compcate.dashboard.views.your_data.files import offer, pasted, uploaded
from compcate.dashboard.views.your_data.preview import first_rows
from compcate.dashboard.views.your_data.tasks import Reading
from compcate.dashboard.views.your_data.training import training_view, withdraw_if_changed
from compcate.dashboard.widgets.charts import download
from compcate.domains import get_domain
from compcate.domains.own import PLANS, SAMPLE_DOMAIN, TEMPLATE, sample_plans, sample_table
from compcate.io.files import Upload
from compcate.io.tables import WHOLE
from compcate.postgres import PlanTable
from compcate.postgres.reading import MAX_FILE_BYTES
from compcate.postgres.table import ARMS
from compcate.units.table import MAX_CLASSES, MAX_DEPTH, RESERVED

_TABLE_HELP = (
    "CSV, TSV, Parquet or xlsx, with a row for each component. The template shows the columns; yours may have other "
    f"names. Up to {WHOLE.rows:,} rows, {MAX_CLASSES} classes and a depth of {MAX_DEPTH:,}."
)
_PLANS_HELP = (
    "EXPLAIN ANALYZE output as text or JSON, or an auto_explain log (stderr, csvlog or jsonlog). May be gzipped."
)


def units_table() -> None:
    sample, about_sample = sample_table()
    with st.sidebar:
        file = uploaded("Your units table", "own-table", help=_TABLE_HELP)
        with st.container(horizontal=True):
            offer(Upload("template.csv", TEMPLATE.encode()), "Template")
            offer(sample, "Sample")
    withdraw_if_changed("own", file)
    is_sample, key = file is None, "own" if file else "own-sample"
    if is_sample:
        st.caption(
            f"**This is a sample:** production lines, each run with {' or '.join(get_domain(SAMPLE_DOMAIN).arms)} "
            "(treatment 0 or 1). Upload yours in the sidebar."
        )
    table = background.result(tasks.table_task(file or sample, is_sample))
    with st.sidebar:
        reading = controls.ask_reading(table, key, is_sample)
        meaning = controls.ask_meaning(key, about_sample if is_sample else None)
    if isinstance(reading, str):
        st.info(f"In the sidebar, {reading}.", icon=":material/arrow_back:")
        first_rows(table)
        return
    task = tasks.units_task(table, reading, is_sample)
    if background.request(task, 0.5).state == "failed":
        background.placeholder(task)
        first_rows(table)
        return
    training_view(background.result(task), meaning, key, table.name, is_sample=is_sample)


def many_plans() -> None:
    with st.sidebar:
        control, treated = (_arm_plans(arm) for arm in ARMS)
        is_sample = control is None and treated is None
        same_plans = not is_sample and st.checkbox(
            "The change never alters a plan",
            help="Then a query that was seen in one arm only is taken to have the same plan in the other.",
            key="own-same-plans",
            persist_state="session",
        )
        with st.container(gap=None):
            for arm, file in zip(ARMS, sample_plans(), strict=True):
                offer(file, f"Sample {arm} plans")
    withdraw_if_changed("own-plans", (control, treated))
    if is_sample:
        st.caption(
            "**This is a sample:** queries before and after more memory and indexes. Bring yours in the sidebar."
        )
    files, key = (sample_plans(), "own-sample-plans") if is_sample else ((control, treated), "own-plans")
    table, plans = background.result(tasks.plans_task(files, same_plans, is_sample))
    _pairing(plans)
    if not all(files):
        st.info("An effect needs plans from both arms. Add the other in the sidebar.", icon=":material/arrow_back:")
        return
    with st.sidebar:
        reading = Reading(ignore=controls.ask_left_out([name for name in table.data if name not in RESERVED], key))
    parsed = background.result(tasks.units_task(table, reading, is_sample))
    training_view(parsed, PLANS, key, table.name, is_sample=is_sample, texts=plans.texts)


def _arm_plans(arm: str) -> Upload | None:
    when = "before" if arm == "control" else "after"
    file = uploaded(f"Plans {when} the change ({arm})", f"own-{arm}", help=_PLANS_HELP, most_bytes=MAX_FILE_BYTES)
    if file:
        return file
    with st.expander("Or paste them"):
        return pasted("Plans, each after its query", f"own-{arm}-text", f"the {arm} plans")


def _pairing(plans: PlanTable) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(plain(" ".join(plans.notes)))
        download(plans.frame, "plans-as-units", "As a units table")
    if len(plans.unpaired):
        with st.expander(f"Queries that stayed unpaired: {len(plans.unpaired):,}"):
            st.dataframe(plans.unpaired.head(1000), hide_index=True)
            download(plans.unpaired, "unpaired")
