"""A visitor's causal diagram and its samples, for EM4CI."""

from dataclasses import replace
from functools import cache
from pathlib import PurePosixPath

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.em4ci.answer import draw_answer, rejected_section, request_results, sweep_section, verdict
from compcate.dashboard.views.em4ci.bounds import bounds_section, can_be_bounded, choose_contrast
from compcate.dashboard.views.em4ci.controls import choose_query
from compcate.dashboard.views.em4ci.tasks import Files, Uploaded, effect_task, study_task
from compcate.dashboard.views.your_data import tasks
from compcate.dashboard.views.your_data.files import offer, pasted, uploaded
from compcate.dashboard.widgets import controls, downloads
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.diagrams import Diagram, parse_diagram
from compcate.diagrams.formats.reading import MAX_FILE_BYTES
from compcate.em4ci.answer import LEVEL
from compcate.em4ci.benchmarks import random_network
from compcate.em4ci.bounds import ASSUMPTIONS
from compcate.em4ci.samples import MAX_ROWS, MAX_STATES, Reading
from compcate.io.files import Upload
from compcate.io.tables import csv_text, sheet_names

_SAMPLE = """\
smoking -> tar -> cancer
genes -> smoking
genes -> cancer
genes [latent]
smoking [exposure]
cancer [outcome]
"""
_LEVELS = {level: f"{level:.0%}" for level in (0.8, 0.9, 0.95, 0.99)}
_DIAGRAM_HELP = (
    "DAGitty, DOT, BIF or XDSL. `A -> B` is a cause, `A <-> B` a hidden common cause, `U [latent]` unrecorded."
)
_SAMPLES_HELP = (
    "CSV, TSV, Parquet or xlsx, with a column for each recorded variable, and a row for each case or "
    "a count. Continuous columns and empty cells are fine. "
    f"Up to {MAX_ROWS:,} rows, and {MAX_STATES} states of a variable."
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
    identifiable = verdict(diagram, query)
    if samples is None:
        st.info("Add the samples in the sidebar to get the answer.", icon=":material/arrow_back:")
        return
    with st.sidebar:
        files = Files(file, tuple(latent), samples, _reading(diagram, samples))
        level = controls.steps("own-level", "Level of the intervals", _LEVELS, LEVEL)
    background.depends_on("own-study", (files, query))
    facts = {"diagram": file.name, "samples": samples.name, "not recorded": ", ".join(latent), "query": str(query)}
    facts |= {"count": files.reading.count or "", "missing": ", ".join(files.reading.missing)}
    facts |= {"as typed": ", ".join(files.reading.as_typed), "sheet": files.reading.sheet or "", "level": f"{level:g}"}
    downloads.made_from(facts, PurePosixPath(samples.name).stem)
    case = Uploaded(background.result(study_task(files)), query)
    heading, *variables = case.study.observations.describe()
    with st.expander(f"What was read. {plain(heading)}"):
        st.markdown("\n".join(f"- {plain(line)}" for line in variables))
    if identifiable:
        _answer(case, level)
    elif can_be_bounded(query):
        st.header("What can still be known?", anchor=False)
        _bounds(case, level, is_identifiable=False)


def _reading(diagram: Diagram, samples: Upload) -> Reading:
    sheets = sheet_names(samples)
    sheet = controls.select("own-cases-sheet", "Sheet", sheets) if len(sheets) > 1 else None
    with st.expander("How to read the samples"):
        tip = "The column that says how many cases a row stands for. One called count, n or freq is found by itself."
        count = controls.text("own-count", "Count column (--count)", help=tip).strip()
        tip = 'Words or codes that mean that nothing was measured, with commas between. "" keeps NA as a state.'
        words = controls.text("own-missing", "Missing values (--missing)", help=tip).split(",")
        tip = "Variables whose every spelling or number is a state of its own."
        as_typed = controls.several("own-as-typed", "States as typed", diagram.observed, help=tip)
    missing = tuple(word.strip().strip('"') for word in words if word.strip())
    return Reading(count or None, missing, tuple(as_typed), sheet)


def _answer(case: Uploaded, level: float) -> None:
    query = case.query
    st.header("What is the answer?", anchor=False, help=GLOSSARY["baselines"])
    found, others, refusals = background.result(effect_task(case))
    found, control = replace(found, level=level), None
    if len(query.do) == 1 and len(arms := found.answer.states[query.do[0]]) > 2:
        control = controls.select("own-cases-control", f"Compare with: {plain(query.do[0])} is", arms)
    sentence = found.sentence(control)
    st.markdown(f"**{plain(sentence)}** " * bool(sentence) + plain(found.how))
    rejected_section(found.rejected)
    method = found.method[0].upper() + found.method[1:]
    draw_answer(found.contrasts(control), query, others, refusals if found.model else (), method, level)
    if section := controls.section("own-bounds", "Bounds on benefit, harm, necessity and sufficiency"):
        with section:
            if can_be_bounded(query):
                _bounds(case, level, is_identifiable=True)
    if found.model and found.model.diagram.latents and not case.study.observations.continuous:
        sweep_section(replace(request_results(case), chosen=found.model.k_))


def _bounds(case: Uploaded, level: float, *, is_identifiable: bool) -> None:
    arms, events = (case.study.observations.columns[name] for name in case.query.variables)
    if arms.is_continuous or events.is_continuous:
        st.info("Bounds are for a treatment and an outcome with a few states. Add a column for passing a threshold.")
        return
    with st.sidebar:
        tip = "Samples from the same population in which the treatment was set at random. They narrow the bounds."
        trial = uploaded("A trial, if there is one", "own-trial", help=tip)
        monotone = [
            name
            for name, claim in ASSUMPTIONS.items()
            if controls.toggle(f"own-monotone-{name}", f"Assume that {claim}")
        ]
    contrast = choose_contrast(case.query, arms.states, events.states, "own-bounds")
    contrast = replace(contrast, trial=trial, monotone=tuple(monotone), level=level)
    bounds_section(case, contrast, is_identifiable=is_identifiable)
