"""Sections that show a diagram's verdict, EM4CI's answer and its k_hyp sweep, for simulated or uploaded samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.em4ci.tasks import Case, Loaded, answer_task, baseline_task, load_task, point_task
from compcate.dashboard.widgets import charts
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.network import network
from compcate.diagrams import Diagram, NotIdentifiableError, Query, identify
from compcate.em4ci import Settings
from compcate.em4ci.answer import LEVEL
from compcate.em4ci.rejections import Rejection
from compcate.experiments.em4ci.problem import BASELINES, DEFAULT_KS, Baseline, KPoint, chosen_k, sweep_table
from compcate.plots.diagrams.em4ci import (
    MAX_CELLS_DRAWN,
    Measure,
    answer_figure,
    drawn_cells,
    sweep_figure,
    trace_figure,
)
from compcate.plots.diagrams.network import MAX_DRAWN, diagram_network

PAGE_SETTINGS = Settings(restarts=8, max_iter=300)
LIKELIHOOD_HELP = (
    "Training likelihood rises with k_hyp. Held-out likelihood, on samples that the model did not learn from, "
    "rises only while extra states capture something real. Higher is better."
)

_MOST_REJECTIONS = 5
_KINDS = {
    "no effect": "No path leads from what is set to the outcome, so setting it changes nothing.",
    "back-door": "Back door: adjusting for {} blocks every confounding path.",
    "front-door": "Front door: the whole effect passes through {}, which the hidden cause does not touch.",
    "general": "Neither the back door nor the front door applies, but the ID algorithm finds a formula.",
}
_QUESTIONS: dict[Measure, tuple[str, str]] = {
    "mad": ("How far is the answer from the truth?", GLOSSARY["mad"]),
    "mrd": ("And relative to each true probability?", "Mean relative deviation. Small probabilities weigh heavily."),
    "likelihood": ("How well does the model fit the samples?", LIKELIHOOD_HELP),
    "seconds": (
        "How long does it take?",
        "Processor time to learn from every restart and infer, without cross-validation.",
    ),
}


def verdict(diagram: Diagram, query: Query, key: str = "diagram") -> bool:
    """Draw the diagram beside its estimand or its hedge. Returns whether the query is identifiable."""
    drawing, words = st.columns([1, 1], gap="large")
    hedge = None
    with words:
        st.subheader(f"Can samples tell {plain(query)}?", anchor=False, help=GLOSSARY["do"])
        try:
            estimand = identify(diagram, query.outcome, query.do, query.given)
        except NotIdentifiableError as refusal:
            hedge = refusal.hedge
            st.warning(
                f"**Not identifiable.** {plain(hedge.obstacle)} No number of samples can single out one answer.",
                icon=":material/block:",
            )
            st.caption(
                "The variables that block it, called a hedge, are drawn heavy. Recording one of their hidden causes, "
                "or a mediator, may open a way.",
                help=plain(hedge),
            )
        else:
            reason = _KINDS[estimand.kind].format(plain(", ".join(estimand.through)))
            if estimand.kind == "back-door" and not estimand.through:
                reason = "No confounding path is open, so seeing is as good as doing."
            st.success(f"**Identifiable.** {reason}", icon=":material/check_circle:")
            st.caption("The estimand", help=GLOSSARY["estimand"])
            with st.container(key=f"estimand-{key}"):
                # A long product wraps between its factors, and not within one.
                st.latex(estimand.brief.latex.replace(r"\, ", r"\allowbreak\, ").replace(r"\mid ", r"\mid\nobreak "))
    with drawing:
        if len(diagram.parents) > MAX_DRAWN:
            st.info(f"A diagram of more than {MAX_DRAWN} variables is not drawn.")
        else:
            network(diagram_network(diagram, query, hedge), key, height=290 if len(diagram.parents) < 15 else 460)
            given = " :green-badge[seen]" if query.given else ""
            legend = f":blue-badge[set by do] :orange-badge[outcome]{given} :gray-badge[latent, with dashed arrows]"
            st.caption(legend, help=GLOSSARY["latent"])
    return hedge is None


def rejected_section(rejected: Sequence[Rejection]) -> None:
    """Nothing, unless the samples contradict the diagram."""

    def items(found: list[Rejection]) -> str:
        return "\n".join(
            f"- They reject that {plain(one.independence)}. A missing edge {plain(one.remedies)} would explain it."
            for one in found
        )

    if serious := [one for one in rejected if one.matters]:
        more = f"\n- And {len(serious) - _MOST_REJECTIONS} more." * (len(serious) > _MOST_REJECTIONS)
        opening = "**The samples contradict the diagram,** so an answer that rests on it may be wrong."
        st.warning(f"{opening}\n{items(serious[:_MOST_REJECTIONS])}{more}", icon=":material/rule:")
    if harmless := [one for one in rejected if not one.matters]:
        with st.expander(
            "The samples show links between confounders that the diagram lacks. The answer allows for them."
        ):
            st.markdown(items(harmless))


@dataclass(frozen=True)
class Results:
    """What has finished so far."""

    loaded: Loaded
    settings: Settings
    ks: Sequence[int]
    points: list[KPoint]
    refused: dict[int, str]
    baselines: list[Baseline]
    chosen: int | None  # None until the sweep has finished
    pending: bool


def request_results(case: Case, ks: Sequence[int] = DEFAULT_KS, settings: Settings = PAGE_SETTINGS) -> Results:
    """Ask for the sweep and the baselines. The page ends here until the samples are ready."""
    loaded = background.result(load_task(case))
    ks = ks if loaded.problem.diagram.latents else (1,)
    sweep = {k: background.request(point_task(loaded, k, settings)) for k in ks}
    others = [background.request(baseline_task(loaded, name, settings.seed)) for name in BASELINES]
    points = [status.value for status in sweep.values() if status.value is not None]
    refused = {k: status.error for k, status in sweep.items() if status.state == "failed"}
    pending = any(status.pending for status in sweep.values())
    chosen = None if pending else chosen_k(points, loaded.problem.samples)
    if chosen == 1 and len(ks) > 1:  # every k_hyp that allows confounding was refused
        chosen = None
    baselines = [status.value for status in others if status.value is not None]
    return Results(loaded, settings, ks, points, refused, baselines, chosen, pending)


def answer_section(results: Results, k: int | None = None) -> None:
    """The answer at `k`, or at the chosen k_hyp, beside the baselines and the truth."""
    problem, k = results.loaded.problem, k or results.chosen
    st.header("What is the answer?", anchor=False, help=GLOSSARY["baselines"])
    if k is None:
        if results.pending:
            st.skeleton(height=320)
        else:
            st.error(plain(next(iter(results.refused.values()))), icon=":material/error:")
        return
    task = answer_task(results.loaded, k, results.settings)
    table = background.request(task).value
    if table is None:
        background.placeholder(task)
        return
    query = problem.query
    arrays = {other.name: other.answer for other in results.baselines} | {"truth": problem.truth}
    others = {
        name: query.table(problem.samples.states, probability=values)["probability"]
        for name, values in arrays.items()
        if values is not None
    }
    st.markdown(_summary(table, others, k, k == results.chosen))
    draw_answer(table, query, others, [other.refusal for other in results.baselines if other.refusal])


def draw_answer(
    table: pd.DataFrame,
    query: Query,
    others: dict[str, pd.Series],
    refusals: Sequence[str],
    method: str = "EM4CI",
    level: float = LEVEL,
) -> None:
    """The chart, the table and its download. `others` are the baselines' answers and any truth."""
    if len(unsupported := table["note"][table["note"].str.startswith("unsupported")]):
        example = plain(unsupported.iloc[0].removeprefix("unsupported: ").partition("; contradicted")[0])
        count = f"{len(unsupported)} of the {len(table)} cells"
        st.warning(f"**The samples cannot support {count}.** In the first, {example}.")
    charts.chart(answer_figure(table, query, others, method, level), "em4ci-answer")
    if len(drawn_cells(table, query)) == MAX_CELLS_DRAWN < len(table):
        st.caption(f"{MAX_CELLS_DRAWN} of the {len(table):,} cells are drawn. The table has them all.")
    for refusal in refusals:
        st.caption(plain(refusal))
    beside = pd.DataFrame(others, index=table.index).add_suffix(" answer")
    full = pd.concat([table.drop(columns="note"), beside, table["note"]], axis=1)
    with st.expander("The answer as a table"):
        st.caption(f"Lower and upper are a {100 * level:g}% interval. Spread is the range between EM's good restarts.")
        st.dataframe(full.round(4), hide_index=True)
    charts.download(full, "em4ci-answer")


def _summary(table: pd.DataFrame, others: dict[str, pd.Series], k: int, chosen: bool) -> str:
    opening = f"At k_hyp {k}{', chosen from the samples,' if chosen else ''} EM4CI"
    errors = {name: (values - others["truth"]).abs().mean() for name, values in others.items() if name != "truth"}
    rest = ", ".join(f"{name} **{error:.3f}**" for name, error in errors.items())
    ours = (table["probability"] - others["truth"]).abs().mean()
    return f"{opening} is off by **{ours:.3f}** in probability, on average. {rest and f'Beside it: {rest}.'}"


def sweep_section(results: Results, k: int | None = None) -> None:
    """The sweep so far, and the restarts' traces at `k` or at the chosen k_hyp."""
    problem = results.loaded.problem
    if len(results.ks) == 1:
        return
    st.header("Does k_hyp matter?", anchor=False, help=GLOSSARY["k_hyp"])
    st.caption(
        "At k_hyp 1 a latent can confound nothing. The chosen value is the smallest from 2 up whose held-out "
        "likelihood is as good as any, within chance. The truth plays no part in the choice."
    )
    for refused, reason in results.refused.items():
        st.caption(f"**k_hyp {refused} is left out.** {plain(reason)}")
    measures = list(_QUESTIONS)[0 if problem.truth is not None else 2 :]
    for pair in (measures[i : i + 2] for i in range(0, len(measures), 2)):
        for column, measure in zip(st.columns(2, gap="large"), pair, strict=True):
            with column:
                figure = sweep_figure(results.points, results.ks, measure, results.chosen, results.baselines)
                charts.chart(figure, f"k-hyp-{measure}", title=_QUESTIONS[measure][0], help=_QUESTIONS[measure][1])
    charts.download(sweep_table(results.points, problem.samples), "k-hyp-sweep")
    for point in results.points:
        if point.k_hyp == (k or results.chosen):
            title = f"Do the restarts climb to the same likelihood, at k_hyp {point.k_hyp}?"
            figure = trace_figure(point.traces)
            charts.chart(figure, "em4ci-restarts", title=title, help=GLOSSARY["restarts"], data=point.traces)
            if not point.converged:
                st.caption(f"The best restart was still improving after {results.settings.max_iter} iterations.")
