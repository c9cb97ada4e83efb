"""The unit that a page opens on."""

import numpy as np

from compcate.experiments.scenario import Study

_EASY_SIZE = 7  # components
_CLEAR_EFFECT = 0.8  # a quantile of the true effects


def example_unit(study: Study) -> str:
    """A test unit's id, however well it is predicted: easy to read, with a clear effect of the usual sign."""
    units = study.test
    effect = study.truth.between(None, None).units["effect"]  # the same unit for every pair of arms
    faint = abs(effect.rank(pct=True, ascending=bool(effect.mean() > 0)).fillna(0).to_numpy() - _CLEAR_EFFECT)
    sizes = units.tree_size[units.tree_of].max(axis=1)
    chain = units.unit_depth == sizes
    keeps_shape = ~units.changes_shape
    return units.ids[np.argmin(abs(sizes - _EASY_SIZE) + 2 * chain + 3 * keeps_shape + 30 * faint)]
