"""From measured components to a fitted `Stack`: which learners are tried, and what is checked on held-out units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from compcate.arrays import FloatArray
from compcate.models.compositional.bottleneck import fit_bottleneck
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import LEAF, Learner
from compcate.models.compositional.data.scaling import OWN
from compcate.models.compositional.learners.boosting import fit_boosting
from compcate.models.compositional.learners.network.training import fit_network
from compcate.models.compositional.learners.regressors import fit_regressors
from compcate.models.compositional.learners.spline.learner import fit_spline
from compcate.models.compositional.links.ceiling import Ceilings
from compcate.models.compositional.links.log import Logged
from compcate.models.compositional.stack import HeldOut, Stack, choose_shares
from compcate.models.estimator import Progress

LEARNERS = ("auto", "neural", "spline", "linear", "boosting", "forest")
_TRIAL_ROWS = 12_000
_FEW_COVARIATES = 8


@dataclass(frozen=True)
class Learned:
    stack: Stack
    mean: FloatArray  # (examples,) held out, unless there is only one member
    variance: FloatArray


def between(progress: Progress, start: float, end: float) -> Progress:
    return lambda fraction: progress(start + (end - start) * fraction)


def learn(examples: Examples, learner: Any, rng: np.random.Generator, progress: Progress) -> Learned:
    """`learner` is one of `LEARNERS` or a scikit-learn regressor."""
    members = len(examples.weights)
    many_covariates = (examples.scaling.gain[:, OWN] > 0).sum(axis=1).max() > _FEW_COVARIATES
    if learner == "auto" and many_covariates and examples.multiplicative:
        # On a log scale and among many covariates, a smooth model's mistakes are huge, and too rare to show held out.
        learner = "boosting"
    if learner == "auto" and members > 1:
        examples = examples.with_probe()
        fits = {
            "spline": _fit_one(examples, "spline", rng, between(progress, 0, 0.35)),
            "neural": _fit_one(examples, "neural", rng, between(progress, 0.35, 0.8)),
        }
        held_out = [HeldOut.of(fit, examples) for fit in fits.values()]
        if _boosting_helps(examples, held_out, rng, between(progress, 0.8, 0.85)):
            fits["boosting"] = fit_boosting(examples, rng, between(progress, 0.85, 1))
            held_out.append(HeldOut.of(fits["boosting"], examples))
    else:
        if learner == "auto":
            learner = "neural" if many_covariates else "spline"
        fit = _fit_one(examples, learner, rng, progress)
        fits, held_out = {learner if isinstance(learner, str) else "regressor": fit}, [HeldOut.of(fit, examples)]

    shares = choose_shares(examples, held_out)
    component = examples.rows.component
    mean = (shares[:, component] * [h.mean for h in held_out]).sum(axis=0)
    variance = (shares[:, component] * [h.variance for h in held_out]).sum(axis=0) + 1e-300
    ratio = np.minimum((examples.outcome - mean) ** 2 / variance, 100)
    factor = (np.bincount(component, ratio, examples.n_classes) + 1) / (
        np.bincount(component, None, examples.n_classes) + 1
    )

    seen = np.zeros((examples.n_classes, 2), bool)
    seen[component, examples.rows.arm] = True
    # Only boosting shares what it learns between classes, so only it can stand in for an unseen one.
    stand_in = np.array([name == "boosting" for name in fits], float)[:, None, None]
    stack = Stack(fits, np.where(seen, shares[:, :, None], stand_in), factor)
    return Learned(stack.first_members(members), mean, variance * factor[component])


def _fit_one(examples: Examples, learner: Any, rng: np.random.Generator, progress: Progress) -> Learner:
    if learner in ("spline", "neural") and examples.multiplicative:
        return Logged.fit(examples, lambda logged: _fit_plainly(logged, learner, rng, progress))
    if learner == "neural" and (ceilings := Ceilings.find(examples)):
        return fit_bottleneck(examples, ceilings, rng, progress)
    return _fit_plainly(examples, learner, rng, progress)


def _fit_plainly(examples: Examples, learner: Any, rng: np.random.Generator, progress: Progress) -> Learner:
    if learner in ("spline", "linear"):
        return fit_spline(examples, progress, curved=learner == "spline")
    if learner == "neural":
        return fit_network(examples, rng, progress)
    if learner == "boosting":
        return fit_boosting(examples, rng, progress)
    return fit_regressors(examples, learner, rng, progress)


def _boosting_helps(examples: Examples, held_out: list[HeldOut], rng: np.random.Generator, progress: Progress) -> bool:
    """Try one member. Trees are slow under Monte Carlo draws, so in a hierarchy they must earn a larger share."""
    sample = np.sort(rng.permutation(len(examples.outcome))[:_TRIAL_ROWS])
    trial = replace(examples, weights=examples.weights[:1], fold=examples.fold * 0, largest=examples.largest & False)
    unseen = np.flatnonzero(examples.fold == 0)
    if not len(unseen):
        return False
    boosting = HeldOut.of(fit_boosting(trial.take(sample), rng, progress), trial.take(unseen))
    share = choose_shares(trial.take(unseen), [*(h.take(unseen) for h in held_out), boosting])[-1, :-1]
    return bool(share.max() > (0.35 if examples.rows.own[:, LEAF].all() else 0.6))
