"""Whether the stated composition matches the outcomes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from compcate.analysis.trust.evidence.crossfit import CrossFit, cross_fit, holds_enough_units
from compcate.analysis.trust.evidence.runs import Runs
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.questions.factual import has_components
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms
from compcate.arrays import FloatArray, IntArray
from compcate.errors import InputError
from compcate.models.contradictions import CompositionError
from compcate.progress import Progress
from compcate.units import Composition

_FEWEST = 20  # trees
_MISMATCH = 0.1  # of the mean distance of units' outcomes from their median
_FAR_BETTER = 0.3  # the share of the error that the other composition must remove
_NO_HELP = 0.05  # the share that a hierarchy's inputs must remove
_QUICK_AT_WORST = 4  # times a full fit's error; far more than a quick fit loses
_SOURCE = {"additive": "the sum of its components'", "hierarchical": "its root's"}


@dataclass(frozen=True)
class CompositionCheck:
    """Mean absolute errors under the stated composition and under the other, on the best evidence in the data.

    "totals": of `unit_outcome` from the root's or the sum. "components": held out, of the components that have
    inputs. "units": held out, of whole units, where components' outcomes are not measured.
    """

    stated: Composition
    evidence: Literal["totals", "components", "units"]
    error: float
    other_error: float
    matches: bool

    def verdict(self, terms: Terms) -> Verdict:
        own, others = terms.amount(self.error), terms.amount(self.other_error)
        stated, other = self.stated, self.stated.other
        if self.evidence == "totals":
            detail = f"A unit's outcome differs from {_SOURCE[stated]} by {own} on average"
            detail += f", and from {_SOURCE[other]} by {others}." if np.isfinite(self.other_error) else "."
            remedy = "Part of it arises outside the tree: add a component for that part."
            if self.other_error < self.error / 2:
                remedy = f"Try {other}."
        elif self.evidence == "units":
            detail = f"Held-out units are off by {own} on average as {stated}, and by {others} as {other}."
            remedy = f"Try {other}."
        else:
            knowing, ignoring = (own, others) if stated.feeds_inputs else (others, own)
            detail = (
                f"A component is predicted within {knowing} on average from its covariates and its inputs' outcomes, "
                f"and within {ignoring} from its covariates alone."
            )
            remedy = {
                "additive": "So outcomes depend on inputs. If each includes its inputs', the sum counts those twice: "
                "choose hierarchical.",
                "hierarchical": "So nothing seems to flow up the tree, and all but the root would count for nothing. "
                "If the components add up to the unit, choose additive.",
            }[stated]
        if not self.matches:
            return Verdict("warning", f"The outcomes do not look {stated}.", f"{detail} {remedy}")
        return Verdict("pass", f"The outcomes agree with the {stated} composition.", detail)


def check_composition(runs: Runs, fit: CrossFit, progress: Progress) -> CompositionCheck | Verdict:
    """`fit` is the default compositional model's. Where the data cannot say, a quick fit of the other composition does.

    It is set against a quick fit of the stated one, unless it is so far behind `fit` that this could change nothing.
    """
    units, stated = runs.units, runs.composition
    if not units.input_count.any():
        return Verdict("pass", "Every unit is a single component, so the composition makes no difference.")
    if from_totals := _from_totals(runs):
        return from_totals
    by_component = has_components(runs, fit)
    if not by_component:
        units = units.with_totals_only(stated)
    try:
        other_way = replace(runs, units=units, composition=stated.other, quick=True)
        rival = cross_fit(other_way, "compositional", lambda done: progress(done / 2), enough=holds_enough_units)
    except CompositionError:
        return Verdict("pass", f"The outcomes agree with the {stated} composition.", f"They rule out {stated.other}.")
    except InputError as error:
        return Verdict("unknown", f"The data could not be fitted as {stated.other}, to compare.", str(error))
    own_total, other_total = _held_out_errors(runs, by_component, fit, rival)[0].sum(axis=1)
    if not runs.quick and other_total <= _QUICK_AT_WORST * own_total:
        quickly = replace(runs, quick=True)
        fit = cross_fit(quickly, "compositional", lambda done: progress((1 + done) / 2), enough=holds_enough_units)
    errors, unit = _held_out_errors(runs, by_component, fit, rival)
    distinct, unit = np.unique(unit, return_inverse=True)
    if len(distinct) < _FEWEST:
        return Verdict("unknown", "Too few units have components with measured inputs to test the composition.")
    own, other = (np.bincount(unit, each).astype(float) for each in errors)
    if by_component and stated.feeds_inputs:
        matches = not _surely_less((1 - _NO_HELP) * other, own)
    else:
        matches = not _surely_less(other, (1 - _FAR_BETTER) * own)
    own_error, other_error = errors.mean(axis=1)
    return CompositionCheck(stated, "components" if by_component else "units", own_error, other_error, matches)


def _held_out_errors(runs: Runs, by_component: bool, *fits: CrossFit) -> tuple[FloatArray, IntArray]:
    """(fits, cases) on the components with inputs, or whole outcomes, that all predict; and each case's unit."""
    units = runs.units
    if by_component:
        fed = units.input_count > 0
        errors, unit = np.abs([fit.residual[fed] for fit in fits]), units.unit[fed]
    else:
        errors = np.abs([(fit.outcome - runs.outcome).ravel() for fit in fits])
        unit = np.repeat(np.arange(len(units)), units.n_arms)
    known = ~np.isnan(errors).any(axis=0)
    return errors[:, known], unit[known]


def refused_composition(runs: Runs, refusal: InputError) -> CompositionCheck | Verdict | None:
    """What can be said where the compositional model could not be fitted."""
    if isinstance(refusal, CompositionError):
        return Verdict("warning", f"The outcomes do not look {runs.composition}.", str(refusal))
    return _from_totals(runs)


def _surely_less(first: FloatArray, second: FloatArray) -> bool:
    return Mean.of(first - second).upper < 0


def _from_totals(runs: Runs) -> CompositionCheck | None:
    given, parts = runs.units.unit_outcome, replace(runs.units, unit_outcome=runs.units.unit_outcome * np.nan)
    own, other = (np.abs(parts.tree_outcomes(each) - given) for each in (runs.composition, runs.composition.other))
    known = ~np.isnan(own)
    if known.sum() < _FEWEST:
        return None
    error, other_error = own[known].mean(), np.nan if np.isnan(other[known]).all() else float(np.nanmean(other[known]))
    spread = np.abs(given[known] - np.median(given[known])).mean()
    return CompositionCheck(runs.composition, "totals", error, other_error, bool(error <= _MISMATCH * spread + 1e-12))
