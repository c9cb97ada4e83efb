"""How well each class's measured outcomes are predicted, in units that the model never saw."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.trust.evidence.crossfit import CrossFit
from compcate.analysis.trust.evidence.runs import Runs
from compcate.analysis.trust.verdict import Verdict, listed
from compcate.analysis.wording import Terms, percent

LEAST_EXPLAINED = 0.5
_MATTERS = 0.1  # share of all squared error
_FEWEST = 20  # components of a class, to judge it


@dataclass(frozen=True, eq=False)
class Factual:
    """`classes` has `components`, `error` (root mean square), `bias`, `explained`, `share_of_error` and `poor`."""

    classes: pd.DataFrame  # the largest share of error first; empty where components' outcomes are not measured
    unit_error: float
    unit_explained: float

    def verdict(self, terms: Terms) -> Verdict:
        whole = (
            f"For a whole unit, the compositional model typically misses {terms.outcome} by "
            f"{terms.amount(self.unit_error)}, and explains {percent(self.unit_explained)} of the variation."
        ) * bool(np.isfinite(self.unit_error))
        remedy = "That is noise, or a covariate is missing."
        if self.classes.empty:
            only = "Too few components have a measured outcome to judge each class."
            if self.unit_explained < LEAST_EXPLAINED:
                return Verdict("warning", "Units' outcomes are predicted poorly.", f"{whole} {remedy} {only}")
            return Verdict("unknown", only, whole)
        poor = self.classes[self.classes["poor"]]
        worst = (poor if len(poor) else self.classes).iloc[0]
        most = (
            f"Class {listed([worst.name])} makes {percent(worst['share_of_error'])} of all error: it is typically off "
            f"by {terms.amount(worst['error'])}, and {percent(worst['explained'])} of its variation is explained."
        )
        if len(poor):
            names = listed(list(poor.index))
            subject = f"Class {names} is" if len(poor) == 1 else f"Classes {names} are"
            return Verdict("warning", f"{subject} predicted poorly.", f"{most} {remedy} {whole}".strip())
        return Verdict("pass", "The classes that matter are predicted well.", f"{most} {whole}".strip())


def has_components(runs: Runs, fit: CrossFit) -> bool:
    """With fewer than half measured, a model learns from units' outcomes, and its components' values mean nothing."""
    return bool(np.mean(~np.isnan(fit.residual[runs.units.measured[runs.units.tree]])) >= 0.5)


def factual_error(runs: Runs, fit: CrossFit) -> Factual:
    units, known = runs.units, ~np.isnan(fit.residual) & has_components(runs, fit)
    rows = pd.DataFrame({"outcome": units.outcome, "residual": fit.residual, "squared": fit.residual**2})[known]
    by_class = rows.groupby(pd.Index(np.array(units.classes, object)[units.component[known]], name="component"))
    squared = by_class["squared"].mean()
    columns = {
        "components": by_class.size(),
        "error": np.sqrt(squared),
        "bias": -by_class["residual"].mean(),
        "explained": (1 - squared / by_class["outcome"].var(ddof=0)).clip(lower=0).fillna(1.0),
        "share_of_error": by_class["squared"].sum() / (rows["squared"].sum() or 1.0),
    }
    classes = pd.DataFrame(columns).sort_values("share_of_error", ascending=False, kind="stable")
    matters = (classes["share_of_error"] >= min(_MATTERS, 1 / max(len(classes), 1))) & (
        classes["components"] >= _FEWEST
    )
    error = pd.Series((fit.outcome - runs.outcome).ravel()).dropna()
    unit_squared, variance = (error**2).mean(), pd.Series(runs.outcome.ravel()[error.index]).var(ddof=0)
    return Factual(
        classes.assign(poor=matters & (classes["explained"] < LEAST_EXPLAINED)),
        float(np.sqrt(unit_squared)),
        float(np.clip(1 - unit_squared / variance, 0, 1)) if variance else 1.0,
    )
