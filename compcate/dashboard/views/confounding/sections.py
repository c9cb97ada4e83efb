"""The sections of the Hidden confounding page."""

import pandas as pd
import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.lessons.tasks import estimate_task
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.network import network
from compcate.diagrams import NotIdentifiableError, identify
from compcate.experiments.hidden_confounding import METHODS, QUERY, MethodResult, World, explanation, verdict
from compcate.plots.effects import effect_range, predicted_against_true
from compcate.plots.teaching.confounding import estimates_figure, estimates_table, k_hyp_figure, shops_network
from compcate.plots.text import number

_MARKS = {"right": ":green-badge[right]", "refuses": ":gray-badge[refuses]"}


def request_estimates(world: World) -> dict[str, MethodResult]:
    """Those that have finished. The quickest are asked for first."""
    found = {method: background.request(estimate_task(world, method)).value for method in reversed(METHODS)}
    return {method: estimate for method in METHODS if (estimate := found[method])}


def diagrams(world: World) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        st.subheader("How do the shops work?", anchor=False, help=GLOSSARY["latent"])
        network(shops_network(world.actual.diagram(("visitors", "baskets"))), "true-diagram", height=230)
    with right:
        tip = "Visitors are left out: baskets carry all that they do to sales."
        st.subheader("What are the methods told?", anchor=False, help=tip)
        network(shops_network(world.assumed.diagram()), "given-diagram", height=230)


def average_section(world: World, estimates: dict[str, MethodResult]) -> None:
    found = list(estimates.values())
    drawing, words = st.columns([3, 2], gap="large")
    with drawing:
        if found:
            title = "What does the advert do to sales, on average?"
            chart(
                estimates_figure(found),
                "averages",
                title=title,
                help=GLOSSARY["front door"],
                data=estimates_table(found),
            )
    with words:
        if len(found) < len(METHODS):
            background.placeholder(estimate_task(world, next(name for name in METHODS if name not in estimates)))
            return
        headline, detail = verdict(found)
        with st.container(border=True, key="verdict"):
            st.markdown(f"**{headline}** {detail}")
            st.markdown(explanation(world, found))


def unit_section(world: World, estimates: dict[str, MethodResult]) -> None:
    st.header("Who knows what it does in each shop?", anchor=False)
    st.caption(
        "A point is a shop that no model saw. On the dashed line it is exactly right. EM4CI gives only the average."
    )
    tables = [each.predictions for each in estimates.values() if each.predictions is not None]
    limits = effect_range(pd.concat([table[["effect", "truth"]].stack() for table in tables])) if tables else None
    methods = [method for method in METHODS if method != "em4ci"]
    for column, method in zip(st.columns(len(methods), gap="medium"), methods, strict=True):
        with column:
            found = estimates.get(method)
            if found is None:
                background.placeholder(estimate_task(world, method))
            elif found.predictions is None:
                st.subheader(METHODS[method], anchor=False)
                st.warning("It refuses: the effect is not identifiable.", icon=":material/block:")
            else:
                figure = predicted_against_true(found.predictions, method, "euros a day", limits)
                title = f"{METHODS[method]}: R² {number(round(found.r2, 3))}"
                chart(figure, f"shops-{method}", title=title, help=GLOSSARY["r2"], data=found.predictions)


def k_hyp_section(world: World, found: MethodResult | None) -> None:
    st.header("Does EM4CI's answer depend on k_hyp?", anchor=False, help=GLOSSARY["k_hyp"])
    try:
        estimand = identify(world.assumed.diagram(), QUERY.outcome, QUERY.do)
    except NotIdentifiableError as refusal:
        st.warning(
            "**EM4CI refuses at every k_hyp.** Skill and the direct effect explain the samples equally well.",
            icon=":material/block:",
        )
        st.caption(plain(refusal))
        return
    if found is None or found.sweep is None:
        background.placeholder(estimate_task(world, "em4ci"))
    elif len(found.sweep) == 1:
        st.info("The diagram has no hidden cause, so there is no k_hyp to choose.")
    else:
        drawing, words = st.columns([3, 2], gap="large")
        with drawing:
            chart(k_hyp_figure(found.sweep, found.truth), "k-hyp", data=found.sweep)
        one, more = found.sweep["effect"].iloc[0], found.sweep["effect"].iloc[1:]
        words.markdown(
            f"At k_hyp 1, which ignores skill, it finds **{number(one)}**. From 2 up it finds **{number(more.min())}** "
            f"to **{number(more.max())}**. An advert is on or off, so two states of skill can explain all that the "
            "samples show of it. Baskets and sales are put into bins first, which blurs the effect a little."
        )
        if world.actual == world.assumed and abs(one - found.truth) < abs(found.error):
            words.markdown(
                "That k_hyp 1 comes closer here is luck: ignoring skill pushes it up, and bins pull it down."
            )
        st.caption("The estimand", help=GLOSSARY["estimand"])
        st.latex(estimand.latex)


def overview(worlds: dict[str, World], ready: bool) -> None:
    """Every method in every world. Its fits wait until the page's own world is `ready`."""
    st.header("Who is right in each of the four worlds?", anchor=False)
    if not ready:
        st.skeleton(height=180)
        return
    found = {name: request_estimates(world) for name, world in worlds.items()}

    def cell(estimate: MethodResult | None) -> str:
        if estimate is None:
            return "…"
        mark = _MARKS.get(estimate.judgement, f":orange-badge[{estimate.judgement}]")
        if estimate.refused:
            return mark
        return f"{mark} {number(round(100 * estimate.error / estimate.truth), signed=True)}%"

    cells = {label: [cell(found[name].get(method)) for name in worlds] for method, label in METHODS.items()}
    st.table(pd.DataFrame(cells, pd.Index(worlds, name="World")))
    st.caption("Each figure is the error of the average effect, as a share of the true one.")
    tables = {name: estimates_table(list(each.values())) for name, each in found.items() if each}
    download(pd.concat(tables, names=["world"]).droplevel(1) if tables else pd.DataFrame(), "four-worlds")
