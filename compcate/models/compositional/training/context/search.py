"""Whether a class's outcomes depend on the rest of the unit, and on which sums over it.

The test is a pair of small boosted models of the residuals, one with the sums and one without, on held-out units.
"""

from dataclasses import replace

import numpy as np

from compcate.arrays import BoolArray, FloatArray
from compcate.models.compositional.data.context import Context
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.features import Features
from compcate.models.compositional.training.context.evidence import FOLDS, Evidence, evidence_of
from compcate.models.compositional.training.context.loads import (
    differs_within,
    gain_in_ridge,
    joined,
    learned_loads,
    sharpened_load,
    summed_over_arms,
    sums_by_arm,
)
from compcate.models.compositional.training.link_choice import LinkChoice
from compcate.units import MIXED, Units

_JUDGED_UNITS = 250
_FEWEST_UNITS = 30
_KEPT_FOR_TREES = 40  # trees are not misled by a sum that they do not need
_KEPT, _LEAST_USE = 12, 0.02  # plain sums that are kept, each with this share of what all of them gain
_SURE, _LIKELY, _PLAUSIBLE = 3.5, 2.0, 1.5  # standard errors
_LEAST_GAIN = 0.03  # of the squared error
_UNEXPLAINED = 0.01  # of its variance, for a covariate to count as a sum
_LARGEST = 0.2  # the share of trees that is held out to judge the reach to larger ones


def find_context(
    units: Units, features: Features, examples: Examples, links: LinkChoice, rng: np.random.Generator
) -> Context | None:
    if len(units) < _FEWEST_UNITS or (units.tree_size > 1).sum() < _FEWEST_UNITS:
        return None
    evidence = evidence_of(units, features, examples, links, rng)
    examples, mixed = evidence.examples, bool((units.tree_arm == MIXED).any())
    (by_arm, simple), fold = sums_by_arm(evidence), rng.permutation(len(units))[examples.unit] % FOLDS
    over_arms = summed_over_arms(by_arm)
    follows_arms = gain_in_ridge(evidence, over_arms, joined(over_arms, by_arm), fold, mixed) > _LIKELY
    basis = joined(over_arms, by_arm) if follows_arms else over_arms
    # With one arm in each run, a component's own arm tells which of the sums by arm it sees.
    plain = basis.only(np.flatnonzero(np.tile(simple, 1 + examples.n_arms * (mixed and follows_arms))))
    plain_sums, basis_sums = evidence.sums(plain), evidence.sums(basis)

    def twins(held: BoolArray) -> tuple[FloatArray, FloatArray]:
        sums = np.hstack([plain_sums, evidence.sums(learned_loads(evidence, basis, basis_sums, ~held))])
        (without, _), (within, use) = evidence.boosted(None, held), evidence.boosted(sums, held)
        return np.stack([without, within]), use

    errors, judged, use = np.zeros((2, len(fold))), np.zeros(len(fold), bool), np.zeros(1)
    for held in (fold == each for each in range(FOLDS)):
        if len(np.unique(examples.unit[judged])) < _JUDGED_UNITS and 0 < held.sum() < len(held):
            errors[:, held], gained = twins(held)
            judged, use = judged | held, use + gained
    used = _classes_that_gain(evidence, errors, judged, _PLAUSIBLE if links.rough.any() else _SURE)

    size = units.tree_size[examples.tree]
    largest = size > np.quantile(units.tree_size, 1 - _LARGEST)
    if used.any() and 0 < largest.sum() < len(size):
        errors[:, largest] = twins(largest)[0]
        used &= evidence.gain(errors, largest & used[examples.rows.component])[1] > -_LIKELY
    if not used.any():
        return None
    best = np.argsort(-use[: plain_sums.shape[1]], kind="stable")
    if links.rough[used].all():
        return replace(plain.only(np.sort(best[:_KEPT_FOR_TREES])), used=links.rough)
    kept = plain.only(np.sort(best[use[best] >= _LEAST_USE * use.sum()][:_KEPT]))
    learned = learned_loads(evidence, basis, basis_sums, np.ones(len(fold), bool))
    return replace(
        joined(kept, sharpened_load(evidence, basis, basis_sums, features, links), learned.only(np.array([1]))),
        used=used,
    )


def interact_through_totals(
    units: Units, features: Features, examples: Examples, links: LinkChoice, rng: np.random.Generator
) -> bool:
    """Whether a part's effect depends on a covariate of the unit that is itself a sum over the parts.

    Such a column, like the workers that a line needs, leaves the context nothing to add while runs are whole. It is
    a sign of something shared all the same.
    """
    values = features.rows_alone(units, units.arm).own[:, examples.rows.covariates]
    whole = ~differs_within(values, units.tree_size) & (np.ptp(values, axis=0) > 0)
    sums = np.column_stack(
        [np.ones(len(units.root)), units.tree_size, np.add.reduceat(values[:, ~whole], units.tree_start)]
    )
    if not whole.any() or len(units) < max(_FEWEST_UNITS, 3 * sums.shape[1]):
        return False
    given = values[units.root][:, whole]
    left = (given - sums @ np.linalg.lstsq(sums, given)[0]).var(axis=0) / given.var(axis=0)
    totals = examples.rows.covariates.start + np.flatnonzero(whole)[left < _UNEXPLAINED]
    if not len(totals):
        return False
    gain, own = examples.scaling.gain.copy(), examples.rows.own.copy()
    gain[:, totals], own[:, totals] = 0, 0
    blind = replace(examples, rows=replace(examples.rows, own=own), scaling=replace(examples.scaling, gain=gain))
    evidence = evidence_of(units, features, blind, links, rng)
    hidden, held = evidence.rows.own[np.cumsum(evidence.size) - 1][:, totals], evidence.examples.unit % FOLDS == 0
    errors = np.zeros((2, len(held)))
    errors[:, held] = [evidence.boosted(sums, held)[0] for sums in (None, hidden[evidence.examples.tree])]
    saved, sureness = evidence.gain(errors, held)
    return saved > _LEAST_GAIN and sureness > _LIKELY


def _classes_that_gain(evidence: Evidence, errors: FloatArray, judged: BoolArray, needed: float) -> BoolArray:
    """(classes,) those that clearly gain; and if all together do, every one that gains at all."""
    examples = evidence.examples
    classes = [judged & (examples.rows.component == code) for code in range(examples.n_classes)]
    gain, sureness = np.array([evidence.gain(errors, among) for among in (*classes, judged)]).T
    enough = gain > _LEAST_GAIN
    return (enough & (sureness > _SURE))[:-1] | (enough[-1] & (sureness[-1] > needed) & (sureness[:-1] > 0))
