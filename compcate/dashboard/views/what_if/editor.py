"""The controls that edit a what-if, its history, and its downloads."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from compcate.analysis.whatif import Edit
from compcate.analysis.whatif.editing import is_whole
from compcate.analysis.whatif.edits import VERBS
from compcate.analysis.whatif.what_if import value_text
from compcate.analysis.wording import number
from compcate.dashboard.runtime import fits
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.what_if.bench import Bench
from compcate.dashboard.widgets.charts import download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.errors import InputError
from compcate.experiments.snippets import file_snippet, scenario_snippet
from compcate.models.compositional.catalogue import Covariate
from compcate.units.editable import Node

_MODEL_FILE = "what-if.model"
_TREES = {"both": None, "control": 0, "treated": 1}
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


def _following(key: str, value: Any, act: Callable[[Any], None]) -> dict[str, Any]:
    """Arguments for a widget that shows `value` and hands a new one to `act`. Typing survives a run of the page."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: act(st.session_state[key])}


def _named(bench: Bench) -> dict[str, str]:
    return {name: f"{component} ({name})" for name, component in bench.what_if.arms.components}


def editor(bench: Bench) -> None:
    arms, names = bench.what_if.arms, _named(bench)
    with st.container(border=True, key="whatif-editor"):
        st.selectbox(
            "Component",
            names,
            format_func=names.__getitem__,
            help=GLOSSARY["component"],
            **_following("whatif-node", bench.node, bench.choose),
        )
        holders = [arm for arm in (0, 1) if bench.node in arms[arm].nodes]
        bench.arm = holders[0] if len(holders) == 1 else None
        with st.container():
            if len(holders) == 2 and arms.control != arms.treated:
                scope = st.segmented_control(
                    "Edit in which tree?", _TREES, default="both", required=True, width="stretch", key="whatif-arm"
                )
                bench.arm = _TREES[scope]
        node = arms[bench.arm or 0].nodes[bench.node]
        for tab, draw in zip(st.tabs(["Covariate", "Treatment", "Structure"]), _PANELS, strict=True):
            with tab:
                draw(bench, node)
        table = bench.what_if.answer().components
        for note in table["note"][(table["node_id"] == bench.node) & (table["note"] != "")].unique():
            st.caption(f":material/warning: {plain(note)}")
        if bench.refusal:
            st.warning(plain(bench.refusal), icon=":material/block:")


def _covariate(bench: Bench, node: Node) -> None:
    what_if = bench.what_if
    known = what_if.catalogue.get(node.component, {})
    names = [name for name in known if name not in what_if.rules.implied]
    # A component's own covariates come first, and those that never varied last.
    names.sort(
        key=lambda name: (
            known[name].low == known[name].high,
            is_whole(name),
            name != bench.current.domain.bias_covariate,
        )
    )
    name = bench.covariate = bench.covariate if bench.covariate in names else next(iter(names), None)
    if name is None:
        st.caption("The model uses no covariate of this class.")
        return

    chosen, arm = bench.node, bench.arm  # a click on another node is what commits a typed value

    def set_to(value: float | str | None) -> None:
        if value is not None:
            bench.edit(Edit("set", (chosen, name, value_text(value)), arm))

    left, right = st.columns(2)
    left.selectbox(
        "Covariate",
        names,
        help=GLOSSARY["covariate"],
        **_following("whatif-covariate", name, lambda other: setattr(bench, "covariate", other)),
    )
    seen, value = known[name], node.covariates.get(name)
    if seen.levels:
        levels = list(dict.fromkeys([*seen.levels, *([] if value is None else [value])]))
        right.selectbox("Value", levels, None, **_following("whatif-level", value, set_to))
    else:
        following = _following("whatif-value", value, set_to)
        right.number_input("Value", value=None if value is None else "min", step=_step(seen), format="%g", **following)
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
    st.toggle(
        "Treat this component" if name in what_if.arms.shared else "Treat the change of tree, which it is part of",
        help=what_if.rules.on_treating or None,
        **_following(
            "whatif-treated",
            what_if.arms.part_of(name) in what_if.treated,
            lambda on: bench.edit(Edit("treat-also" if on else "untreat", (name,))),
        ),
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
    verb = st.selectbox(
        "Change",
        _ACTIONS,
        format_func=_ACTIONS.__getitem__,
        help=f"Outcomes flow from a component's inputs, through it, to the root. {what_if.rules.on_editing}",
        key="whatif-action",
    )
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
            st.selectbox(label, valid, format_func=choices.__getitem__, key="whatif-choice")
        elif not valid:
            st.caption(f"Not possible here. {plain(next(iter(causes.values()), 'There is no other class.'))}")
    st.button(
        "Apply",
        type="primary",
        key="whatif-apply",
        disabled=not valid,
        on_click=lambda: bench.edit(edits.get(st.session_state.get("whatif-choice", ""), edits[valid[0]])),
    )


_PANELS = (_covariate, _treatment, _structure)


def history(bench: Bench) -> None:
    what_if, scenario, fit = bench.what_if, bench.current.scenario, bench.current.fit
    with st.container(horizontal=True, gap="xsmall"):
        for label, icon, step in (("Undo", "undo", "undo"), ("Reset", "restart_alt", "reset")):
            st.button(
                label,
                icon=f":material/{icon}:",
                key=f"whatif-{step}",
                disabled=not what_if.edits,
                on_click=lambda step=step: bench.show(getattr(bench.what_if, step)()),
            )
        with st.popover("Download", icon=":material/download:", key="whatif-downloads"):
            download(what_if.to_pandas(), "what-if-units", "The edited unit, as a units table")
            download(what_if.answer().components, "what-if-components", "Every component's numbers")
            public = fits.is_public(scenario)
            script = (
                scenario_snippet(what_if, scenario, quick=fit.quick) if public else file_snippet(what_if, _MODEL_FILE)
            )
            files: dict[str, tuple[str, bytes]] = {
                "what_if.py": ("A Python script with these numbers", script.encode())
            }
            if not public:
                files[_MODEL_FILE] = ("The model, to save beside the script", fit.model_file)
            for name, (label, content) in files.items():
                st.download_button(
                    label,
                    partial(bytes, content),
                    name,
                    key=f"download-{name.replace('.', '-')}",
                    on_click="ignore",
                    type="tertiary",
                    icon=":material/download:",
                )
    if what_if.edits:
        with st.container(key="whatif-history"):
            st.code(
                "\n".join(map(str, what_if.edits)),
                None,
                wrap_lines=True,
                height=150 if len(what_if.edits) > 5 else "content",
            )
