"""The two ways to units that can be trained on: a units table, and PostgreSQL's plans."""

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.own import MANY_PLANS, TABLE, Own, plan_covariates, plan_files
from compcate.dashboard.views.scenario.reading import (
    Reading,
    answered,
    chosen_table,
    left_out,
    plans_task,
    table_task,
    units_task,
)
from compcate.dashboard.views.your_data import questions
from compcate.dashboard.views.your_data.files import offer, uploaded
from compcate.dashboard.views.your_data.preview import first_rows
from compcate.dashboard.views.your_data.training import offer_training, training_view
from compcate.dashboard.widgets import controls, downloads
from compcate.dashboard.widgets.charts import download
from compcate.domains import get_domain
from compcate.domains.own import PLANS, SAMPLE_DOMAIN, TEMPLATE, sample_plans, sample_table
from compcate.io.files import Upload
from compcate.io.tables import WHOLE
from compcate.postgres import PlanTable
from compcate.postgres.reading import MAX_FILE_BYTES
from compcate.postgres.table import ARMS
from compcate.units.table import MAX_CLASSES, MAX_DEPTH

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
        file = uploaded("Your units table", "own-table", help=_TABLE_HELP, domain=TABLE)
        with st.container(horizontal=True):
            offer(Upload("template.csv", TEMPLATE.encode()), "Template")
            offer(sample, "Sample")
    is_sample, key = file is None, TABLE if file else "own-sample"
    background.depends_on("table-file", file)
    if is_sample:
        st.caption(
            f"**This is a sample:** production lines, each run with {' or '.join(get_domain(SAMPLE_DOMAIN).arms)}. "
            "Upload yours in the sidebar."
        )
    if file:
        with st.sidebar:
            questions.ask_sheet(file, key)
    table = chosen_table(file, key) if file else background.result(table_task(sample, True))
    answers = answered(table, key, is_sample)
    with st.sidebar:
        questions.ask_reading(answers)
        meaning = questions.ask_meaning(key, about_sample if is_sample else None)
    if answers.open_question:
        st.info(f"In the sidebar, {answers.open_question}.", icon=":material/arrow_back:")
        first_rows(table)
        return
    task = units_task(table, answers.reading, is_sample)
    if background.request(task, 0.5).state == "failed":
        background.placeholder(task)
        first_rows(table)
    elif meaning:
        training_view(Own(key, background.result(task), meaning), is_sample=is_sample)
    else:
        offer_training(background.result(task), key, ready=False)


def many_plans() -> None:
    files = plan_files()
    is_sample = not any(files)
    with st.sidebar:
        for arm in ARMS:
            _ask_plans(arm)
        same_plans = not is_sample and controls.toggle(
            "plans-same",
            "The change never alters a plan",
            help="Then a query that was seen in one arm only is taken to have the same plan in the other.",
        )
        with st.container(gap=None):
            for arm, file in zip(ARMS, sample_plans(), strict=True):
                offer(file, f"Sample {arm} plans")
    background.depends_on("plan-files", files)
    if is_sample:
        st.caption(
            "**This is a sample:** queries before and after more memory and indexes. Bring yours in the sidebar."
        )
    files, key = (sample_plans(), "own-sample-plans") if is_sample else (files, MANY_PLANS)
    table, plans = background.result(plans_task(files, same_plans, is_sample))
    downloads.made_from({"file": table.name}, table.name)
    _pairing(plans)
    if not all(files):
        st.info("An effect needs plans from both arms. Add the other in the sidebar.", icon=":material/arrow_back:")
        return
    reading = Reading(ignore=left_out(plan_covariates(table), key))
    with st.sidebar:
        questions.ask_left_out(plan_covariates(table), reading.ignore, key)
    parsed = background.result(units_task(table, reading, is_sample))
    training_view(Own(key, parsed, PLANS, plans.texts), is_sample=is_sample)


def _ask_plans(arm: str) -> None:
    label = f"Plans {'before' if arm == 'control' else 'after'} the change ({arm})"
    if not uploaded(label, f"plans-{arm}", help=_PLANS_HELP, most_bytes=MAX_FILE_BYTES, domain=MANY_PLANS):
        with st.expander("Or paste them"):
            controls.text(f"plans-{arm}-text", "Plans, each after its query", height=170)


def _pairing(plans: PlanTable) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(plain(" ".join(plans.notes)))
        download(plans.frame, "plans-as-units", "As a units table", units_table=True)
    if len(plans.unpaired):
        with st.expander(f"Queries that stayed unpaired: {len(plans.unpaired):,}"):
            st.dataframe(plans.unpaired.head(1000), hide_index=True)
            download(plans.unpaired, "unpaired")
