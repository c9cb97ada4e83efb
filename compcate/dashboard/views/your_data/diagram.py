"""A visitor's causal diagram and its samples, for EM4CI."""

from functools import cache

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.views.em4ci.answer import answer_section, request_results, sweep_section, verdict
from compcate.dashboard.views.em4ci.controls import choose_query
from compcate.dashboard.views.em4ci.tasks import Uploaded
from compcate.dashboard.views.your_data import tasks
from compcate.dashboard.views.your_data.files import offer, pasted, uploaded
from compcate.dashboard.widgets import controls
from compcate.diagrams import parse_diagram
from compcate.diagrams.formats.reading import MAX_FILE_BYTES
from compcate.em4ci.benchmarks import random_network
from compcate.em4ci.samples import MAX_ROWS, MAX_STATES
from compcate.io.files import Upload
from compcate.io.tables import csv_text

_SAMPLE = """\
smoking -> tar -> cancer
genes -> smoking
genes -> cancer
genes [latent]
smoking [exposure]
cancer [outcome]
"""
_DIAGRAM_HELP = (
    "DAGitty, DOT, BIF or XDSL. `A -> B` is a cause, `A <-> B` a hidden common cause, `U [latent]` unrecorded."
)
_SAMPLES_HELP = (
    "CSV, TSV, Parquet or xlsx, with a column for each recorded variable and a row for each case. Empty cells are "
    f"fine. Up to {MAX_ROWS:,} rows, and {MAX_STATES} states of a variable."
)


@cache
def _sample_rows() -> Upload:
    rows = random_network(parse_diagram(_SAMPLE), d=2, k=2, seed=0).sample(2000, 0)
    return Upload("sample-cases.csv", csv_text(rows.astype("str").replace({"0": "no", "1": "yes"})).encode())


def diagram_and_samples() -> None:
    with st.sidebar:
        file = uploaded("Your diagram", "own-diagram", help=_DIAGRAM_HELP, most_bytes=MAX_FILE_BYTES)
        file = file or pasted("Or type it", "own-diagram-text", "Your diagram", example=_SAMPLE, help=_DIAGRAM_HELP)
        samples = uploaded("Your samples", "own-cases", help=_SAMPLES_HELP)
        with st.container(gap=None):
            offer(Upload("sample-diagram.txt", _SAMPLE.encode()), "Sample diagram")
            offer(_sample_rows(), "Sample cases")
    if file is None:
        st.info("Upload or type a diagram in the sidebar.", icon=":material/arrow_back:")
        return
    if samples is None and file.content == _SAMPLE.encode():
        st.caption("**This is a sample,** with simulated cases. Bring your diagram and samples in the sidebar.")
        samples = _sample_rows()
    diagram = background.result(tasks.diagram_task(file))
    with st.sidebar:
        tip = "Variables that the diagram does not mark as latent, and that the samples have no column for."
        latent = controls.several("own-latent", "Also not recorded", diagram.observed, help=tip)
    if latent:
        diagram = background.result(tasks.diagram_task(file, tuple(latent)))
    query = choose_query(diagram, key="own-query")
    if not verdict(diagram, query):
        return
    if samples is None:
        st.info("Add the samples in the sidebar to get the answer.", icon=":material/arrow_back:")
        return
    results = request_results(Uploaded(str(diagram), query, samples))
    answer_section(results)
    sweep_section(results)
