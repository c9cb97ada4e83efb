"""A made-up treatment that does nothing: the same analysis, from scratch, should find no effect of it."""

from dataclasses import dataclass, replace

import numpy as np

from compcate.analysis.trust.evidence.crossfit import CrossFit, cross_fit, holds_enough_units
from compcate.analysis.trust.evidence.doubly_robust import doubly_robust, held_out_effects, noise_weights, over_control
from compcate.analysis.trust.evidence.runs import Runs, run_outcomes
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms, percent
from compcate.arrays import FloatArray
from compcate.errors import InputError
from compcate.models import ModelEntry
from compcate.progress import Progress
from compcate.units import NUMBERED_ARMS, Units

TOLERATED = 0.5  # the size of placebo effects over that of real ones
_SETTLED = 0.25  # the same, under which one fold is enough
_SURE = 3.3  # standard errors: one chance in a thousand


@dataclass(frozen=True, eq=False)
class Placebo:
    model: str  # its label
    effects: FloatArray  # held out, of the placebo
    real_effects: FloatArray  # held out, of the treatment
    average: Mean  # doubly robust, of the placebo
    confirmed: bool  # whether the outcomes bear out the real effects at all

    def verdict(self, terms: Terms) -> Verdict:
        size, real = np.abs(self.effects).mean(), np.abs(self.real_effects).mean()
        detail = (
            f"Refitted to a made-up treatment, the model “{self.model}” finds effects of "
            f"{terms.amount(size)} in size on average, against {terms.amount(real)} for {terms.arm(1)}. "
            f"The placebo's average effect is {self.average.words(terms)}."
        )
        advice = "Effects on single units may be noise: do not act on them one by one."
        if size >= TOLERATED * real:
            return Verdict("warning", "A placebo shows effects much like the real ones.", f"{detail} {advice}")
        if not self.confirmed:  # then both sizes are noise, and so is their ratio
            return Verdict(
                "warning", "The real effects fit the outcomes no better than a placebo's.", f"{detail} {advice}"
            )
        if abs(self.average.value) > max(_SURE * self.average.error, 0.1 * real):
            advice = "The analysis does not fully undo the differences between the arms."
            return Verdict("warning", "A placebo shows an average effect.", f"{detail} {advice}")
        return Verdict("pass", f"A placebo's effects are {percent(size / real)} of the real ones' size.", detail)


def placebo_units(runs: Runs) -> Units:
    """One run of each unit, with a label that favours the same units as the treatment does, and changes nothing.

    The real arm becomes a covariate. Otherwise the real effect would be noise, and make every placebo look large.
    """
    rng, units = np.random.default_rng([runs.seed, 9]), runs.units.take(runs.comparable)
    whole = rng.permutation(np.flatnonzero(~np.isnan(run_outcomes(units, runs.composition)) & (units.tree_arm >= 0)))
    ran = units.take_trees(whole[np.unique(units.tree_unit[whole], return_index=True)[1]])
    # With several arms the placebo follows the first, since any arm but the control would be nearly every unit.
    pair = runs.chance[:, [0, runs.compared[0]]].clip(min=1e-9)
    label = rng.random(len(units)) < pair[:, 1] / pair.sum(axis=1)
    name = "unit_arm"
    while any(column.casefold().startswith(name) for column in ran.covariates):
        name += "_"
    covariates = ran.covariates.assign(**{f"{name}{arm}": (ran.arm == arm) * 1.0 for arm in range(1, ran.n_arms)})
    sham = replace(ran, covariates=covariates, arm_labels=NUMBERED_ARMS, other_arm_unknown=np.zeros(len(ran), bool))
    return sham.with_tree_arms(label.astype(np.int64))


def run_placebo(runs: Runs, model: ModelEntry, fit: CrossFit, progress: Progress) -> dict[int, Placebo | Verdict]:
    """One placebo, beside the real effects of each arm that can be compared."""
    sham = replace(runs, units=placebo_units(runs), lost=np.zeros(2, np.int64))
    if not sham.compared:
        return dict.fromkeys(runs.compared, Verdict("unknown", "There are too few units for a placebo test."))
    least_real = np.abs(np.nan_to_num(held_out_effects(runs, fit)))[:, runs.compared].mean(axis=0).min()

    def settled(so_far: CrossFit) -> bool:
        size = np.abs(held_out_effects(sham, so_far)[so_far.done, 1])
        return holds_enough_units(so_far) and bool(np.nan_to_num(size).mean() < _SETTLED * least_real)

    try:
        refit = cross_fit(sham, model, progress, enough=settled, residuals=False)
    except InputError as error:
        return dict.fromkeys(runs.compared, Verdict("unknown", "The placebo could not be fitted.", str(error)))
    average = Mean.of(over_control(doubly_robust(sham, [refit], refit.done).scores)[:, 1])

    robust = doubly_robust(runs, [fit])
    weighted = over_control(robust.scores) * noise_weights(robust)[:, None]

    def beside(arm: int) -> Placebo | Verdict:
        effects, real = held_out_effects(sham, refit)[:, 1], held_out_effects(runs, fit)[:, arm]
        known = ~np.isnan(effects + real)
        if known.sum() < refit.done.sum() / 2:
            return Verdict("unknown", "Too many classes were seen under one arm only for a placebo test.")
        confirmed = Mean.of(np.sign(np.nan_to_num(real)) * weighted[:, arm]).lower > 0
        return Placebo(model.label, effects[known], real[known], average, confirmed)

    return {arm: beside(arm) for arm in runs.compared}
