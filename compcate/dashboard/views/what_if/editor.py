"""The controls that edit a what-if, its history, and its downloads."""

import math
from functools import partial
from typing import Any

import streamlit as st

from compcate.analysis.whatif import Edit, WhatIf
from compcate.analysis.whatif.editing import is_whole
from compcate.analysis.whatif.edits import VERBS
from compcate.analysis.whatif.what_if import value_text
from compcate.analysis.wording import covariate_name, note_text, number
from compcate.dashboard.runtime import fits, visit
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.what_if.bench import TREES, Bench
from compcate.dashboard.widgets import controls, downloads
from compcate.dashboard.widgets.arms import arms_of
from compcate.dashboard.widgets.charts import download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.errors import InputError
from compcate.experiments.whatif.snippets import file_snippet, scenario_snippet
from compcate.models.compositional import Covariate
from compcate.units.editable import Node

_MODEL_FILE = "what-if.model"
_TRIED = 2_000  # choices x nodes, up to which only the valid choices are offered
_ACTIONS = {
    "insert": "Insert a component after it",
    "add": "Give it a new input",
    "add-subtree": "Give it a copy of a subtree",
    "replace": "Replace it with another class",
    "replace-subtree": "Replace its subtree with a copy",
    "remove": "Remove it alone",
    "remove-subtree": "Remove it and all that feeds it",
    "move": "Move it alone",
    "move-subtree": "Move it and all that feeds it",
    "new": "Start a unit from nothing",
}
_OTHER_NODE = {"move": "To just after", "move-subtree": "To feed"}


def _named(bench: Bench) -> dict[str, str]:
    return {name: f"{component} ({name})" for name, component in bench.what_if.arms.components}


def editor(bench: Bench) -> None:
    names, panels = _named(bench), {"Covariate": _covariate, "Treatment": _treatment, "Structure": _structure}
    with st.container(border=True, key="whatif-editor"):
        controls.select("whatif-node", "Component", names, bench.node, help=GLOSSARY["component"], act=bench.choose)
        with st.container():
            if bench.has_two_trees:
                controls.segments("whatif-tree", "Edit in which tree?", TREES.keys(), width="stretch")
        panel, tab = controls.tabs("whatif-panel", panels.keys())
        with tab:
            panels[panel](bench, bench.what_if.arms[bench.arm or 0].nodes[bench.node])
        table = bench.what_if.answer().components
        for note in table["note"][(table["node_id"] == bench.node) & (table["note"] != "")].unique():
            st.caption(f":material/warning: {plain(note_text(note, bench.current.domain.arm_labels))}")
        if bench.refusal:
            st.warning(plain(bench.refusal), icon=":material/block:")


def _covariate(bench: Bench, node: Node) -> None:
    what_if, name = bench.what_if, bench.covariate
    if name is None:
        st.caption("The model uses no covariate of this class.")
        return

    def set_to(value: float | str | None) -> None:
        if value not in (None, ""):
            bench.edit(Edit("set", (bench.node, name, value_text(value or 0)), bench.arm))

    left, right = st.columns(2)
    with left:
        names = {each: covariate_name(each) for each in bench.covariates}
        choose = partial(bench.choose, bench.node)
        controls.select("whatif-covariate", "Covariate", names, name, help=GLOSSARY["covariate"], act=choose)
    seen, value = what_if.catalogue[node.component][name], node.covariates.get(name)
    box: dict[str, Any] = {"act": set_to, "about": (bench.unit_id, bench.node, name, bench.arm)}
    with right:
        if seen.levels:
            levels = dict.fromkeys([*seen.levels, *([] if value is None else [value])]).keys()
            controls.select("whatif-value", "Value", levels, value, **box)
        elif value is None:
            controls.text("whatif-value", "Value", placeholder="Not recorded", **box)
        else:
            controls.number("whatif-value", "Value", None, None, float(value), step=_step(seen), format="%g", **box)
    if not seen.levels:
        other = what_if.arms.treated.nodes[bench.node] if bench.arm is None else node
        differs = f" In the treated tree it is {number(other.number(name))}." * (other.covariates.get(name) != value)
        scope = " It describes the whole unit." if is_whole(name) else ""
        st.caption(
            f"Training showed {number(seen.low)} to {number(seen.high)}.{scope}{differs}",
            help=what_if.rules.on_editing or None,
        )


def _step(seen: Covariate) -> float:
    size = 10 * float(seen.usual) if seen.long_tailed else seen.high - seen.low
    step = 10.0 ** round(math.log10(size / 15)) if size > 0 else 1.0
    return max(step, 1.0) if seen.counts else step


def _treatment(bench: Bench, node: Node) -> None:
    what_if, name = bench.what_if, bench.node
    part, whole = what_if.arms.part_of(name), name not in what_if.arms.shared
    box: dict[str, Any] = {"help": what_if.rules.on_treating or None, "about": (bench.unit_id, name)}
    if bench.current.has_many_arms:
        label = "Arm of the change of tree, which it is part of" if whole else "Arm of this component"
        arms, given = arms_of(bench.current.domain), what_if.labels[what_if.given[part]]
        controls.select("whatif-arm", label, arms, given, act=lambda arm: bench.edit(Edit("give", (arm, name))), **box)
    else:
        controls.toggle(
            "whatif-treated",
            "Treat the change of tree, which it is part of" if whole else "Treat this component",
            part in what_if.treated,
            act=lambda on: bench.edit(Edit("treat-also" if on else "untreat", (name,))),
            **box,
        )
    choices = {
        "Only this one": Edit("treat", (name,)),
        "Only its class": Edit("treat-class", (node.component,)),
        "Everything": Edit("treat-all"),
    }
    with st.container(horizontal=True, gap="xsmall"):
        for label, edit in choices.items():
            needless = edit.verb == "treat-all" and what_if.treats_all
            st.button(label, key=f"whatif-{edit.verb}", on_click=bench.edit, args=(edit,), disabled=needless)


def _structure(bench: Bench, node: Node) -> None:
    what_if, names = bench.what_if, _named(bench)
    tip = f"Outcomes flow from a component's inputs, through it, to the root. {what_if.rules.on_editing}"
    verb = controls.select("whatif-action", "Change", _ACTIONS, help=tip)
    roles = VERBS[verb][0].split()
    wanted = next((role for role in roles if role != "NODE"), None)
    choices = {"": ""} if wanted is None else {each: each for each in what_if.catalogue} if wanted == "CLASS" else names
    edits = {
        choice: Edit(verb, tuple(bench.node if role == "NODE" else choice for role in roles), bench.arm)
        for choice in choices
        if not (verb == "replace" and choice == node.component)
    }
    if verb == "new":
        edits = {choice: Edit(verb, edit.words) for choice, edit in edits.items()}
    causes = {}
    if len(edits) * len(names) <= _TRIED:
        for choice, edit in edits.items():
            try:
                what_if.edit(edit)
            except InputError as error:
                causes[choice] = str(error.__cause__ or error)
    valid = [choice for choice in edits if choice not in causes]
    with st.container():
        if wanted and valid:
            label = "Class" if wanted == "CLASS" else _OTHER_NODE.get(verb, "A copy of the subtree of")
            controls.select("whatif-choice", label, valid, format_func=choices.__getitem__)
        elif not valid:
            st.caption(f"Not possible here. {plain(next(iter(causes.values()), 'There is no other class.'))}")
    st.button(
        "Apply",
        type="primary",
        key="whatif-apply",
        disabled=not valid,
        on_click=lambda: bench.edit(edits[visit.choice("whatif-choice", valid, valid[0])]),
    )


def history(bench: Bench) -> None:
    what_if = bench.what_if
    with st.container(horizontal=True, gap="xsmall"):
        for label, icon, step in (("Undo", "undo", WhatIf.undo), ("Reset", "restart_alt", WhatIf.reset)):
            st.button(
                label,
                icon=f":material/{icon}:",
                key=f"whatif-{label.lower()}",
                disabled=not what_if.edits,
                on_click=bench.step,
                args=(step,),
            )
        with st.popover("Download", icon=":material/download:", key="whatif-downloads"):
            _downloads(bench)
    if what_if.edits:
        with st.container(key="whatif-history"):
            st.code(
                "\n".join(map(str, what_if.edits)),
                None,
                wrap_lines=True,
                height=150 if len(what_if.edits) > 5 else "content",
            )


def _downloads(bench: Bench) -> None:
    what_if, scenario, fit = bench.what_if, bench.current.scenario, bench.current.fit
    public = fits.is_public(scenario)

    def script() -> bytes:
        code = scenario_snippet(what_if, scenario, quick=fit.quick) if public else file_snippet(what_if, _MODEL_FILE)
        return f"# Made from {' '.join(downloads.origin_line().split())}\n{code}".encode()

    download(what_if.to_pandas, "what-if-units", "The edited unit, as a units table", units_table=True)
    download(what_if.answer().components, "what-if-components", "Every component's numbers", facts=bench.facts)
    downloads.file(script, "what_if.py", "A Python script with these numbers")
    if not public:  # the script opens it by this name
        downloads.file(lambda: fit.model_file, _MODEL_FILE, "The model, to save beside the script", is_result=False)
