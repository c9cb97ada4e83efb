"""Whether the errors of one unit's components are independent, as a compositional model assumes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from compcate.analysis.trust.evidence.crossfit import CrossFit
from compcate.analysis.trust.evidence.runs import Runs
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.questions.factual import has_components
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms
from compcate.arrays import FloatArray, IntArray

TOLERATED = 0.1  # correlation
_FEWEST = 30  # trees with two measured components
_SURE = 2.5  # standard errors; two correlations are tested


@dataclass(frozen=True)
class Independence:
    within_unit: Mean  # the correlation between any two components of a run
    with_input: Mean  # between a component and one that feeds it
    total_error: float  # root mean square of the sum of a run's residuals; NaN in a hierarchy
    if_independent: float

    def verdict(self, terms: Terms) -> Verdict:
        pairs = (self.within_unit, self.with_input)
        shown = [f"{each.value:.2f}".replace("-0.00", "0.00").replace("-", "−") for each in pairs]
        detail = (
            f"The errors of two components of a unit have a correlation of {shown[0]}, and those of a component and "
            f"its input {shown[1]}; 0 is independent."
        )
        if np.isfinite(self.total_error):
            detail += (
                f" A unit's total is typically off by {terms.amount(self.total_error)}, where independent "
                f"errors would give {terms.amount(self.if_independent)}."
            )
        if any(abs(each.value) > max(TOLERATED, _SURE * each.error) for each in pairs):
            cause = (
                "They share something that is not in the data, such as a machine's load. Add it as a covariate if you "
                "can: if it also decided the treatment, the effects are confounded."
            )
            return Verdict("warning", "A unit's components err together.", f"{detail} {cause}")
        if any(abs(each.value) + _SURE * each.error > 3 * TOLERATED for each in pairs):
            return Verdict("unknown", "There are too few units to tell whether components err together.", detail)
        return Verdict("pass", "A unit's components err independently.", detail)


def check_independence(runs: Runs, fit: CrossFit) -> Independence | Verdict:
    """Residuals become normal scores within their class and arm, so that a few huge ones decide nothing."""
    units = runs.units
    if not units.input_count.any():
        return Verdict("pass", "Every unit is a single component, so there are no errors to move together.")
    cells = pd.Series(fit.residual / (fit.spread + 1e-300)).groupby(units.n_arms * units.component + units.arm)
    score = ndtri((cells.rank() - 0.5) / cells.transform("count")).to_numpy()
    known = ~np.isnan(score)
    fed = np.flatnonzero(known & (units.parent >= 0) & known[units.parent])
    if not has_components(runs, fit) or len(np.unique(units.tree[fed])) < _FEWEST:
        return Verdict("unknown", "Too few components have a measured outcome to tell whether they err together.")
    tree, own, residual = units.tree[known], score[known], fit.residual[known]
    variance = np.mean(own**2) or 1.0
    others = np.bincount(tree)[tree] - 1
    mean_of_others = (np.bincount(tree, own)[tree] - own) / np.maximum(others, 1)
    runs_seen = len(np.unique(tree))
    return Independence(
        _by_unit((own * mean_of_others / variance)[others > 0], units.unit[known][others > 0]),
        _by_unit(score[fed] * score[units.parent[fed]] / variance, units.unit[fed]),
        np.nan if runs.composition.feeds_inputs else np.sqrt(np.sum(np.bincount(tree, residual) ** 2) / runs_seen),
        np.sqrt(np.sum(residual**2) / runs_seen),
    )


def _by_unit(products: FloatArray, unit: IntArray) -> Mean:
    """The mean of all products, with an error that counts units, since one unit's products are not independent."""
    unit, mean = np.unique(unit, return_inverse=True)[1], products.mean()
    return Mean.of(mean + np.bincount(unit, products - mean) * (unit.max() + 1) / len(products))
