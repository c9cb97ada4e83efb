"""The answer to a what-if: before beside after, for the unit and for each component."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from compcate.analysis.whatif.estimates import CaseOutcomes, contrast
from compcate.analysis.whatif.parts import CONTROL, PAIR, Arms
from compcate.analysis.wording import number
from compcate.arrays import FloatArray
from compcate.models.compositional import Assembly, Catalogue, half_width
from compcate.models.notes import NO_NOTE, Kind, Note

QUANTITIES = ("y0", "y1", "effect")


@dataclass(frozen=True, eq=False)
class Answer:
    """`y0` is the outcome with nothing treated, `y1` that with the chosen parts treated, and `effect` is y1 - y0.

    `unit` has a row for each of those, with `before`, `after` and their `change`; `lower` and `upper` are a 90%
    interval for `after`, and `change_lower` and `change_upper` one for the change. `components` has a row for each
    node, with its own outcomes before and after, the interval of its effect after, and a `note` on any doubt.
    With more than two arms it has each node's `arm` too.
    """

    unit: pd.DataFrame
    components: pd.DataFrame
    note: str  # the gravest doubt about the edited unit


def answer_for(
    original: Arms,
    edited: Arms,
    estimates: Sequence[CaseOutcomes],
    assembly: Assembly,
    catalogue: Catalogue,
    labels: Sequence[str],
) -> Answer:
    """`estimates` are those of `WhatIf.cases`."""
    was0, was1, now0, now1 = estimates
    signs = {"y0": ([was0], [], [now0], []), "y1": ([was1], [], [now1], []), "effect": ([was1], [was0], [now1], [now0])}
    rows = {
        name: (contrast(was, was_not)[0], *contrast(now, now_not), *contrast(now + was_not, now_not + was))
        for name, (was, was_not, now, now_not) in signs.items()
    }
    columns = ["before", "after", "lower", "upper", "change", "change_lower", "change_upper"]
    unit = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="quantity"), columns)
    unit["lower"] = np.maximum(unit["lower"], [assembly.lowest, assembly.lowest, -np.inf])
    if assembly.hierarchical:
        unit["upper"] = np.minimum(unit["upper"], [assembly.highest, assembly.highest, np.inf])
    return Answer(unit, *_components(original, edited, estimates, catalogue, labels))


def by_component(estimate: CaseOutcomes, components: Sequence[tuple[str, str]]) -> tuple[FloatArray, FloatArray]:
    """These nodes' outcomes (components, members) and further variance. One that the tree lacks adds 0 to a sum."""
    place = {(name, node.component): row for row, (name, node) in enumerate(estimate.case.tree.nodes.items())}
    rows = np.array([place.get(key, -1) for key in components], np.int64)
    outcomes = np.where(rows[:, None] >= 0, estimate.nodes[rows], 0 if estimate.additive else np.nan)
    return outcomes, estimate.node_variance[rows] * (rows >= 0)


def _components(
    original: Arms, edited: Arms, estimates: Sequence[CaseOutcomes], catalogue: Catalogue, labels: Sequence[str]
) -> tuple[pd.DataFrame, str]:
    keys = list(dict.fromkeys([*edited.components, *original.components]))
    was, now = set(original.components), set(edited.components)
    there = {"before": np.array([key in was for key in keys]), "after": np.array([key in now for key in keys])}
    outcomes, variances = zip(*(by_component(each, keys) for each in estimates), strict=True)
    case = estimates[3].case
    arm = {
        (name, node.component): edited.numbers.index(number)
        for (name, node), number in zip(case.tree.nodes.items(), case.arm, strict=True)
    }
    treated = {name for (name, _), own in arm.items() if own != CONTROL}
    columns: dict[str, Any] = {
        "node_id": [name for name, _ in keys],
        "component": [component for _, component in keys],
        "status": np.select([~there["before"], ~there["after"]], ["added", "removed"], "kept"),
        "treated": [key in now and key[0] in treated for key in keys],
    }
    if len(labels) > len(PAIR):
        columns["arm"] = [labels[arm[key]] if key in arm else "" for key in keys]
    for quantity, pair in zip(QUANTITIES, _quantities(*outcomes), strict=True):
        for (moment, present), values in zip(there.items(), pair, strict=True):
            columns[f"{quantity}_{moment}"] = np.where(present, values.mean(axis=1), np.nan)
    untouched = np.array([name in edited.shared and name not in treated for name, _ in keys]) & estimates[3].additive
    half = half_width(outcomes[3] - outcomes[2], (variances[2] + variances[3]) * ~untouched)
    doubts = _doubts(original, estimates[2:], catalogue)
    columns |= {
        "lower": columns["effect_after"] - half,
        "upper": columns["effect_after"] + half,
        "note": [str(doubts.get(key, NO_NOTE)) for key in keys],
    }
    return pd.DataFrame(columns), str(max(doubts.values(), default=NO_NOTE))


def _quantities(*outcomes: FloatArray) -> list[tuple[FloatArray, FloatArray]]:
    was0, was1, now0, now1 = outcomes
    return [(was0, now0), (was1, now1), (was1 - was0, now1 - now0)]


def _doubts(original: Arms, estimates: Sequence[CaseOutcomes], catalogue: Catalogue) -> dict[tuple[str, str], Note]:
    """Each doubtful node's gravest note. A value that was edited gets no margin of grace."""
    found: dict[tuple[str, str], Note] = {}
    for each in estimates:
        for row, (name, node) in enumerate(each.case.tree.nodes.items()):
            note, old = each.notes[row], [tree.nodes[name] for tree in original.trees if name in tree.nodes]
            if not note and not any(node is before for before in old):
                for covariate, known in catalogue.get(node.component, {}).items():
                    value = node.covariates.get(covariate)
                    edited = all(before.covariates.get(covariate) != value for before in old)
                    if isinstance(value, float) and edited and not known.seen(value):
                        seen = f"{number(value)}, and training showed {number(known.low)} to {number(known.high)}"
                        note = Note(Kind.EXTRAPOLATED, "{covariate} is " + seen, covariate=covariate)
            if note:
                found[name, node.component] = max(found.get((name, node.component), NO_NOTE), note)
    return found
