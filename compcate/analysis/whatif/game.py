"""A hierarchical unit's outcome for very many choices of which parts to treat."""

from collections.abc import Sequence

import numpy as np

from compcate.analysis.whatif.parts import TREE_CHANGE, stacked
from compcate.analysis.whatif.what_if import WhatIf
from compcate.arrays import BoolArray, FloatArray
from compcate.errors import InputError
from compcate.models.compositional.inference.coalitions import Coalitions


def require_effect(what_if: WhatIf, effect: float) -> None:
    if np.isnan(effect):
        raise InputError(f"The model has no effect for this unit. {what_if.answer().note}")


class Game:
    """The players are `parts`; any other part stays untreated."""

    def __init__(self, what_if: WhatIf, parts: Sequence[str]) -> None:
        self.parts, arms = list(parts), what_if.arms
        place = {part: column for column, part in enumerate(parts)}
        self._switch = place.get(TREE_CHANGE, -1)
        others = [part for part in parts if part != TREE_CHANGE]
        self._shapes = []
        for change in ([], [TREE_CHANGE])[: 1 + (self._switch >= 0)]:
            fewest, most = arms.assigned(change), arms.assigned(others + change)
            columns = np.array([place.get(name, -1) if name in arms.shared else -1 for name in most.tree.nodes])
            self._shapes.append((Coalitions(what_if.fitted, *stacked([fewest, most], what_if.columns)), columns))
        self.samples = what_if.fitted.members * what_if.fitted.draws  # each state of a node is evaluated this often
        self.depths = max(int(coalitions.depth.sum()) for coalitions, _ in self._shapes)
        self.levels = max(int(coalitions.depth.max()) for coalitions, _ in self._shapes)

    def outcomes(self, chosen: BoolArray) -> FloatArray:
        """(choices, parts) -> the unit's outcome (choices, members)."""
        padded = np.pad(chosen, ((0, 0), (0, 1)))  # column -1 is never chosen
        shape = padded[:, self._switch]
        found = [
            coalitions.outcomes(padded[shape == changed][:, columns])
            for changed, (coalitions, columns) in enumerate(self._shapes)
            if (shape == changed).any()
        ]
        return np.concatenate(found)[np.argsort(np.argsort(shape, kind="stable"))]
