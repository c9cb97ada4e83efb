"""Further questions about a what-if, a tab each. Only the open one is worked out."""

from functools import partial

import pandas as pd
import streamlit as st

from compcate.analysis.whatif import best_parts, counterfactual, effect_curve
from compcate.analysis.whatif.budget import MAX_BUDGET
from compcate.analysis.whatif.counterfactual import measured_arms
from compcate.analysis.whatif.parts import TREE_CHANGE
from compcate.analysis.wording import covariate_name, number
from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.what_if.answer import QUANTITIES, show_trees, span
from compcate.dashboard.views.what_if.bench import Bench
from compcate.dashboard.views.what_if.check import check
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.arms import Costs, arms_of, ask_costs, costs_fact
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.errors import InputError
from compcate.plots.whatif import budget_figure, contribution_network, curve_figure, waterfall

_CHECK = "Check it"
_METHODS = {
    "additive": "In an additive unit, each is exactly the effect on the component's own outcome.",
    "exact Shapley": "Exact Shapley values.",
    "sampled Shapley": "Shapley values, from a sample of orders; their intervals include that.",
}


def checking() -> bool:
    return visit.view().text("question").casefold() == _CHECK.casefold()


def questions(bench: Bench) -> None:
    views = {
        "Where it comes from": _contributions,
        "Against a covariate": _curve,
        "This very run": _this_run,
        "Best use of a budget": _budget,
        _CHECK: check,
    }
    question, tab = controls.tabs("question", views)
    with tab:
        try:
            views[question](bench)
        except InputError as error:
            st.info(plain(error))


def _contributions(bench: Bench) -> None:
    what_if = bench.what_if
    st.subheader("Where does the effect come from?", anchor=False, help=GLOSSARY["contribution"])
    attribution, two_trees = bench.attribution, what_if.arms.changes_shape
    words = f"Contributions add up to the effect. {_METHODS[attribution.method]}"
    if attribution.method != "additive":
        words += " On the tree, “own” is the effect on a node's own outcome, which includes what its inputs pass on."
    if two_trees:
        words += (
            " The arms have different trees, so classes are easier to read than components that replace each other."
        )
    st.caption(words)
    left, right = st.columns([2, 3], gap="medium")
    with left:
        splits = {"component": "By component", "class": "By class"}
        usual = "class" if two_trees else "component"
        by_class = controls.segments("by", "Split", splits, usual, label_visibility="collapsed") == "class"
        table = attribution.classes if by_class else attribution.nodes
        chart(waterfall(attribution, bench.terms, by_class=by_class), "contributions", data=table, facts=bench.facts)
    with right:
        show_trees(bench, partial(contribution_network, what_if, attribution), "shares")


def _curve(bench: Bench) -> None:
    if bench.covariate is None:
        raise InputError("The chosen component has no covariate. Click another.")
    curve = effect_curve(bench.what_if, bench.node, bench.covariate, arm=bench.arm)
    title = (
        f"How does the unit's effect depend on {plain(covariate_name(curve.covariate))} of node {plain(curve.node)}?"
    )
    st.subheader(title, anchor=False)
    st.caption("With its 90% interval. Choose another component or covariate above.")
    chart(curve_figure(curve, bench.terms), "effect-curve", data=curve.points, facts=bench.facts)


def _this_run(bench: Bench) -> None:
    what_if, terms = bench.what_if, bench.terms
    st.subheader("What would this very run have been?", anchor=False, help=GLOSSARY["counterfactual"])
    arms = measured_arms(what_if)
    arm = None
    names = arms_of(bench.current.domain)
    runs = {arm: "some parts treated" if arm < 0 else names[what_if.labels[arm]] for arm in arms}
    if len(arms) > 1:
        arm = controls.select("whatif-run", "Start from the run with", runs, width=360)
    if arm is not None and arm >= 0:
        arm = what_if.labels[arm]
    train = bench.current.study.train
    result = counterfactual(
        what_if, arm, never_negative=not ((train.outcome < 0).any() or (train.unit_outcome < 0).any())
    )
    measured, expected = (plain(terms.amount(value)) for value in (result.measured, result.expected))
    st.markdown(
        f"With “{plain(runs[result.arm])}” this unit measured **{measured}**, where units like it average "
        f"**{expected}**. With that same luck{' and your edits' if what_if.edits else ''}:"
    )
    rows = [
        (
            QUANTITIES[quantity],
            number(row["this_run"], signed=quantity == "effect"),
            span(row["lower"], row["upper"], bench, signed=quantity == "effect"),
            number(row["average"], signed=quantity == "effect"),
        )
        for quantity, row in result.outcomes.iterrows()
    ]
    columns = [plain(terms.labelled("Outcome")), "This run", "90% interval", "Average of units like it"]
    st.table(pd.DataFrame(rows, columns=columns), border="horizontal", hide_index=True)
    st.caption(f"**Assumption.** {result.assumption}")
    download(result.outcomes, "this-run", facts=bench.facts)


def _budget(bench: Bench) -> None:
    what_if, terms, domain = bench.what_if, bench.terms, bench.current.domain
    arms, many = what_if.arms, bench.current.has_many_arms
    st.subheader("Which parts are most worth treating?", anchor=False)
    left, right = st.columns([2, 3], gap="medium")
    with left:
        label = "Budget" if many else "Budget: treat at most this many parts"
        budget, names = controls.number("budget", label, 1, MAX_BUDGET, 3), arms_of(domain)
        names = {label: names[label] for label in what_if.labels}
        costs: Costs = ()
        if many:
            tip = "How much of the budget it takes to give one part this arm."
            costs = ask_costs(bench.current.setting("price"), names, "Costs", tip, usual=1.0)
    choice = bench.kept(
        ("budget", budget, costs), lambda: best_parts(what_if, budget, domain.better, costs=dict(costs))
    )
    with left:
        advised = [
            "**{}**{}".format(
                "the change of tree" if part == TREE_CHANGE else plain(f"{arms.shared.get(part, 'node')} ({part})"),
                f" with {plain(names[choice.arms[part]])}" * many,
            )
            for part in choice.parts
        ]
        if advised:
            st.markdown(
                f"Treat {', '.join(advised)}. Such advice gives **{plain(terms.amount(choice.effect, signed=True))}** "
                f"on average (90%: {span(choice.lower, choice.upper, bench, signed=True)})."
            )
        else:
            st.markdown("**Treat nothing:** no choice within the budget is likely enough to help.")
        promised, predicted = (number(value, signed=True) for value in (choice.effect, choice.predicted))
        modest = f" The prediction itself is {predicted}, but the best of many tends to flatter." * (
            promised != predicted
        )
        searched = "Every choice was weighed." if choice.exact else "This is the best that a search found."
        st.caption(
            f"Here {domain.better} is better. {searched} A part whose gain is within the doubt is left out.{modest} "
            f"{what_if.rules.on_treating}"
        )
        given = {part: what_if.labels[what_if.given[part]] for part in what_if.treated}
        st.button(
            "Treat just these",
            key="whatif-treat-best",
            on_click=bench.edit,
            args=(choice.edit,),
            disabled=given == choice.arms,
        )
    with right:
        control, treated = what_if.estimates([arms.assigned(()), arms.assigned(arms.parts)])
        figure = budget_figure(choice, float((treated.total - control.total).mean()), terms)
        data = choice.budgets.drop(columns=["parts", "arms"]).astype({"edit": str})
        chart(figure, "budget", data=data, facts=bench.facts | costs_fact(costs) | {"budget": str(budget)})
