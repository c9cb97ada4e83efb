"""Random valid edits of a what-if, by kind."""

import numpy as np

from compcate import InputError, WhatIf
from compcate.analysis.whatif import Edit
from compcate.analysis.whatif.edits import VERBS
from compcate.analysis.whatif.what_if import value_text

KINDS = {
    "covariate": ("set",),
    "treat nodes": ("treat",),
    "treat a class": ("treat-class",),
    "add": ("add", "insert", "add-subtree"),
    "remove": ("remove", "remove-subtree"),
    "replace": ("replace", "replace-subtree"),
    "move": ("move", "move-subtree"),
    "from nothing": ("new",),
}
_TRIES = 40


def random_edit(what_if: WhatIf, kind: str, rng: np.random.Generator) -> WhatIf | None:
    """The what-if after an edit that the rules allow and that changes something; None if none was found."""
    for _ in range(_TRIES):
        try:
            edited = what_if.edit(_draw(what_if, _one(KINDS[kind], rng), rng))
        except InputError:
            continue
        if kind == "from nothing":
            for _ in range(rng.integers(1, 6)):
                edited = random_edit(edited, "add", rng) or edited
        if edited.treated and (edited.arms != what_if.arms or edited.treated != what_if.treated):
            return edited
    return None


def _one(choices, rng: np.random.Generator):
    choices = list(choices)
    return choices[rng.integers(len(choices))]


def _draw(what_if: WhatIf, verb: str, rng: np.random.Generator) -> Edit:
    """A new value of a covariate is uniform over the range that training showed for the class."""
    components = what_if.arms.components
    node, component = _one(components, rng)
    if verb == "set":
        name, seen = _one(what_if.catalogue.get(component, {}).items() or [("", None)], rng)
        value = "" if not seen else _one(seen.levels, rng) if seen.levels else rng.uniform(seen.low, seen.high)
        return Edit(verb, (node, name, value_text(round(value) if seen and seen.counts else value)))
    if verb == "treat":
        return Edit(verb, tuple(name for name, _ in components if rng.random() < 0.5))
    if verb == "treat-class":
        return Edit(verb, (component,))
    roles = VERBS[verb][0].split()
    return Edit(verb, tuple(_one(what_if.catalogue, rng) if r == "CLASS" else _one(components, rng)[0] for r in roles))
