"""A made-up treatment that does nothing: the same analysis, from scratch, should find no effect of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from compcate.analysis.trust.evidence.crossfit import CrossFit, cross_fit
from compcate.analysis.trust.evidence.doubly_robust import DoublyRobust
from compcate.analysis.trust.evidence.runs import Runs
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.questions.ranking import held_out_effects
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms, percent
from compcate.arrays import FloatArray
from compcate.models import MODELS
from compcate.units import Units

TOLERATED = 0.5  # the size of placebo effects over that of real ones
_SURE = 3.3  # standard errors: one chance in a thousand


@dataclass(frozen=True, eq=False)
class Placebo:
    model: str
    effects: FloatArray  # held out, of the placebo
    real_effects: FloatArray  # held out, of the treatment
    average: Mean  # doubly robust, of the placebo

    def verdict(self, terms: Terms) -> Verdict:
        size, real = np.abs(self.effects).mean(), np.abs(self.real_effects).mean()
        detail = (
            f"Refitted to a made-up treatment, the model “{MODELS[self.model].label}” finds effects of "
            f"{terms.amount(size)} in size on average, against {terms.amount(real)} for {terms.arm(1)}. "
            f"The placebo's average effect is {self.average.words(terms)}."
        )
        if size >= TOLERATED * real:
            advice = "Effects on single units may be noise: do not act on them one by one."
            return Verdict("warning", "A placebo shows effects much like the real ones.", f"{detail} {advice}")
        if abs(self.average.value) > max(_SURE * self.average.error, 0.1 * real):
            advice = "The analysis does not fully undo the differences between the arms."
            return Verdict("warning", "A placebo shows an average effect.", f"{detail} {advice}")
        return Verdict("pass", f"A placebo's effects are {percent(size / real)} of the real ones' size.", detail)


def placebo_units(runs: Runs) -> Units:
    """One run of each unit, with a label that favours the same units as the treatment does, and changes nothing.

    The real arm becomes a covariate. Otherwise the real effect would be noise, and make every placebo look large.
    """
    rng, units = np.random.default_rng([runs.seed, 9]), runs.units.take(runs.comparable)
    arm = np.argmax(runs.seen[runs.comparable] * rng.uniform(1, 2, (len(units), 2)), axis=1)
    ran = units.take_trees(units.tree_of[np.arange(len(units)), arm])
    label = rng.random(len(units)) < runs.chance[:, 1] / runs.chance.sum(axis=1)
    name = "unit_arm"
    while name in map(str.casefold, ran.covariates):
        name += "_"
    covariates = ran.covariates.assign(**{name: ran.arm.astype(float)})
    return replace(ran, covariates=covariates).with_tree_arms(label.astype(np.int64))


def run_placebo(runs: Runs, model: str, fit: CrossFit, progress: Callable[[float], None]) -> Placebo | Verdict:
    sham = Runs(placebo_units(runs), runs.composition, runs.seed)
    if not sham.can_compare:
        return Verdict("unknown", "There are too few units for a placebo test.")
    refit = cross_fit(sham, model, progress)
    effects, real = held_out_effects(sham, refit), held_out_effects(runs, fit)
    known = ~np.isnan(effects + real)
    if known.sum() < len(known) / 2:
        return Verdict("unknown", "Too many classes were seen under one arm only for a placebo test.")
    return Placebo(model, effects[known], real[known], Mean.of(DoublyRobust.of(sham, [refit]).effect))
