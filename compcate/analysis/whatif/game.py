"""A unit's outcome for very many choices of an arm for each part."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from compcate.analysis.whatif.estimates import PARTS_UNKNOWN
from compcate.analysis.whatif.parts import CONTROL, TREE_CHANGE, Arms, stacked
from compcate.analysis.whatif.what_if import WhatIf
from compcate.arrays import FloatArray, IntArray
from compcate.errors import InputError
from compcate.models.compositional import Coalitions
from compcate.units.editable import Tree

_INPUTS_PER_EVALUATION = 8  # pooling this many inputs takes about as long as evaluating one component
_AT_ONCE = 400_000  # evaluations; keeps the memory of one pass to some hundred MB


class PartsUnknownError(InputError):
    """The training runs cannot show what one part's arm does. The message names the runs that would."""


def require_effect(what_if: WhatIf, effect: float) -> None:
    if np.isnan(effect):
        raise InputError(f"The model has no effect for this unit. {what_if.answer().note}")


def require_part_effects(what_if: WhatIf) -> None:
    if not what_if.assembly.part_effects_known:
        raise PartsUnknownError(f"There is no answer for single parts: {PARTS_UNKNOWN.reason}.")


def parts_add_up(what_if: WhatIf) -> bool:
    """Whether each part's gain is its own, whatever is done to the others."""
    return not what_if.assembly.hierarchical and not what_if.assembly.parts_interact


class Game:
    """The players are `parts`; any other part stays under the control."""

    def __init__(self, what_if: WhatIf, arms: Arms, parts: Sequence[str]) -> None:
        self.what_if, self.arms, self.parts = what_if, arms, list(parts)
        self._column = {part: column for column, part in enumerate(parts)}
        self._shapes: dict[int, tuple[Coalitions, IntArray]] = {}

    @cached_property
    def _reach(self) -> tuple[float, float]:
        """The evaluations and the inputs pooled when one part's arm changes, on average."""
        assembly, trees = self.what_if.assembly, [self.arms[arm] for arm in self.arms.in_play]
        if assembly.parts_interact:
            return (size := max(len(tree.nodes) for tree in trees)), size
        return max(map(_mean_path, trees))

    @property
    def evaluations(self) -> float:
        """Of one component by one member, for each further choice that differs from the others in one part."""
        return self._reach[0] * self.what_if.assembly.samples

    @property
    def work(self) -> float:
        """The same with the pooling of inputs counted in, which is most of it where a node has very many."""
        return self.evaluations + self._reach[1] / _INPUTS_PER_EVALUATION * self.what_if.assembly.samples

    def outcomes(self, chosen: IntArray) -> FloatArray:
        """(choices, parts) each part's arm, in the what-if's numbers -> the unit's outcome (choices, members)."""
        padded = np.pad(chosen, ((0, 0), (0, 1)), constant_values=CONTROL)  # for column -1
        shapes, variants = padded[:, self._column.get(TREE_CHANGE, -1)], np.searchsorted(self.arms.in_play, padded)
        found = np.empty((len(chosen), self.what_if.assembly.members))
        for shape in np.unique(shapes).tolist():
            coalitions, columns = self._shape(shape)
            rows = np.flatnonzero(shapes == shape)
            for some in np.array_split(rows, min(len(rows), 1 + int(len(rows) * self.work // _AT_ONCE))):
                found[some] = coalitions.outcomes(variants[some][:, columns])
        return found

    def _shape(self, shape: int) -> tuple[Coalitions, IntArray]:
        """The tree of this arm with its shared nodes under each arm in turn, and each node's column among the parts."""
        if shape not in self._shapes:
            arms = self.arms
            cases = [arms.mixture(dict.fromkeys(arms.shared, arm) | {TREE_CHANGE: shape}) for arm in arms.in_play]
            columns = [self._column.get(name, -1) if name in arms.shared else -1 for name in arms[shape].nodes]
            coalitions = self.what_if.assembly.coalitions(*stacked(cases, self.what_if.columns))
            self._shapes[shape] = coalitions, np.array(columns)
        return self._shapes[shape]


def _mean_path(tree: Tree) -> tuple[float, float]:
    """Over the nodes: how many nodes lie on the way to the root, and how many inputs they have in all."""
    paths: dict[str, tuple[int, int]] = {}
    for name, node in tree.nodes.items():
        nodes, inputs = paths.get(tree.parents.get(name, name), (0, 0))
        paths[name] = nodes + 1, inputs + len(node.inputs)
    nodes_passed, inputs_pooled = np.mean(list(paths.values()), axis=0)
    return nodes_passed, inputs_pooled
