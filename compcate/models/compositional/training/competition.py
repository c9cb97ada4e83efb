"""Which learners are tried for each class, each under the class's link, and how they do on held-out units."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples, evenly
from compcate.models.compositional.data.rows import Learner
from compcate.models.compositional.learners.boosting import Aim, fit_boosting
from compcate.models.compositional.learners.means import fit_means
from compcate.models.compositional.learners.network.training import fit_network
from compcate.models.compositional.learners.regressors import fit_regressors
from compcate.models.compositional.learners.spline.dense import fit_dense
from compcate.models.compositional.learners.spline.learner import fit_spline
from compcate.models.compositional.learners.spread import Spread
from compcate.models.compositional.links.anchors import Anchor
from compcate.models.compositional.links.link import LINKS, Link
from compcate.models.compositional.stack import Mechanism
from compcate.models.compositional.training.link_choice import SCALES, LinkChoice, linked, many_covariates, working
from compcate.models.compositional.training.probe import quick_trees
from compcate.models.compositional.training.shares import SIMPLE, HeldOut, choose_shares, mixed
from compcate.models.estimator import Progress, no_progress

LEARNERS = ("auto", "neural", "spline", "linear", "boosting", "forest")
_TRIAL_ROWS = 12_000
_SEARCHED_ROWS, _SEARCHED_CLASSES = 200, 16  # the slower learners go to a class with these rows, or among these largest
_CLOSE = 25  # nats
_PATTERN, _WILDEST = 3.0, 4.0  # standard errors that make a pattern, and deviations at which a residual is held
_OUTDONE = 0.3  # the share below which simple terms count as beaten
# Trees are slow under Monte Carlo draws, so in a hierarchy they must earn a larger share.
_EARNED, _EARNED_WITH_INPUTS = 0.35, 0.6
_ENOUGH_ROWS = 0.05  # the share of rows in whose classes they must earn it
_LOG_AIMS: tuple[Aim, ...] = ("logarithm of the mean", "typical logarithm")


def between(progress: Progress, start: float, end: float) -> Progress:
    return lambda fraction: progress(start + (end - start) * fraction)


@dataclass
class Competition:
    """The mechanisms that have been fitted so far, with their predictions for examples that they did not see."""

    examples: Examples
    links: LinkChoice
    rng: np.random.Generator
    mechanisms: list[Mechanism] = field(default_factory=list)
    held_out: list[HeldOut] = field(default_factory=list)

    def run(self, learner: Any, progress: Progress) -> None:
        """`learner` is one of `LEARNERS` or a scikit-learn regressor."""
        links = self.links
        if learner == "auto":
            (self._run_all if len(self.examples.weights) > 1 else self._run_one_each)(progress)
        elif learner == "boosting":
            self._enter(learner, links.best(["plain", "log", "ceiling"]), self._present, progress)
        else:
            chosen = links.best(["plain", "log", "logit"] if learner in ("spline", "linear") else SCALES)
            adds_to_inputs = np.isin(chosen, [list(LINKS).index(name) for name in ("sum-log", "largest-log")])
            self._enter(learner, np.where(adds_to_inputs, links.best(["plain"]), chosen), self._present, progress)

    def shares(self) -> FloatArray:
        """(mechanisms, classes)"""
        return choose_shares(self.examples, self.held_out, self._names)

    @property
    def _names(self) -> list[str]:
        return [mechanism.name for mechanism in self.mechanisms]

    @property
    def _present(self) -> BoolArray:
        return self.examples.count > 0

    @cached_property
    def _smooth(self) -> BoolArray:
        """(classes,) those with anything but the arm for a smooth learner to go by."""
        varies = np.delete(self.examples.scaling.gain > 0, self.examples.rows.arm_columns, axis=1)
        return varies.any(axis=1) & ~self.links.rough

    @cached_property
    def _searched(self) -> BoolArray:
        """(classes,) those that are worth the time of a spline's search or a network."""
        count = self.examples.count * self._smooth
        largest = np.argsort(np.argsort(-count, kind="stable")) < _SEARCHED_CLASSES
        return self._smooth & (largest | (count >= _SEARCHED_ROWS))

    @cached_property
    def _tailed(self) -> BoolArray:
        """(classes,) on the log scale, with a covariate whose tail has too few rows to hold a flexible exponent."""
        scaling = self.examples.scaling
        return (self.links.scale_of() == "log") & scaling.skewed[:, self.examples.rows.covariates].any(axis=1)

    def _run_one_each(self, progress: Progress) -> None:
        best, rough, searched = self.links.best(), self.links.rough, self._searched & ~self._tailed
        neural = searched & (many_covariates(self.examples) | (self.links.scale_of() == "ceiling"))
        self._enter("dense", best, self._smooth & ~searched, between(progress, 0, 0.1))
        self._enter("spline", best, searched & ~neural, between(progress, 0.1, 0.5))
        self._enter("neural", best, neural, between(progress, 0.5, 0.9))
        self._enter("means", self.links.best(["plain"]), self._present & ~self._smooth & ~rough, progress)
        self._enter("boosting", best, rough, between(progress, 0.9, 1))

    def _run_all(self, progress: Progress) -> None:
        links, present, searched = self.links, self._present, self._searched
        best, plain, log, ceiling = (
            links.best(),
            links.best(["plain"]),
            *(links.scale_of() == s for s in ("log", "ceiling")),
        )
        self._enter("dense", best, self._smooth, between(progress, 0, 0.1))
        self._enter("spline", best, searched & ~ceiling & ~self._tailed, between(progress, 0.1, 0.3))
        # The rough fit that chose a link may have been unfair to the plain scale, where a search finds more.
        rival = searched & (log | ceiling) & (links.scale_of(["plain"]) == "plain")
        self._enter("dense", plain, rival & log, between(progress, 0.3, 0.35))
        self._enter("spline", plain, rival & (log | (links.behind(["plain"]) < _CLOSE)), between(progress, 0.35, 0.45))
        neural = np.where(self._tailed, plain, best)
        self._enter(
            "neural",
            neural,
            searched & (ceiling | self._unexplained(searched & ~ceiling)),
            between(progress, 0.45, 0.8),
        )
        self._enter("means", plain, present & ~searched & ~links.rough, between(progress, 0.8, 0.8))
        if links.rough.any() or self._trees_help(best, present & log):
            can_log = present & (links.scale_of(["log"]) == "log")
            self._enter("boosting", links.best(["log"]), can_log, between(progress, 0.8, 0.95))
        if self._trees_help(others := links.best(["plain", "ceiling"]), present & ~log):
            self._enter("boosting", others, present & ~log, between(progress, 0.95, 1))

    def _enter(self, learner: Any, chosen: IntArray, classes: BoolArray, progress: Progress) -> None:
        """Fit the learner to these classes, under each one's `chosen` link."""
        if not classes.any():
            return
        fitted = self._present if learner == "means" else classes  # every class lends to its group
        fits = [
            (link, some, aim)
            for link, some in linked(self.examples, chosen, fitted, across_classes=learner == "boosting")
            for aim in _aims(learner, link)
        ]
        for done, (link, some, aim) in enumerate(fits):
            mechanism = self._fit(learner, link, some, aim, between(progress, done / len(fits), (done + 1) / len(fits)))
            mechanism, held_out = _judged(mechanism, some, self.examples, classes)
            self.mechanisms.append(mechanism)
            self.held_out.append(held_out)

    def _fit(self, learner: Any, link: Link, examples: Examples, aim: Aim, progress: Progress) -> Mechanism:
        target, rng, logged = working(link, examples), self.rng, link.scale.name == "log"
        fitted: Learner
        if learner in ("spline", "linear"):
            fitted = fit_spline(target, progress, curved=learner == "spline", logged=logged)
        elif learner == "dense":
            fitted = fit_dense(target, link.anchor == Anchor.NONE, rng, progress, logged=logged)
        elif learner == "neural":
            fitted = fit_network(target, rng, progress, share=link.scale.name == "ceiling")
        elif learner == "boosting":
            fitted = fit_boosting(target, rng, progress, aim)
        else:
            fitted = fit_means(target) if learner == "means" else fit_regressors(target, learner, rng, progress)
        return Mechanism(link, fitted)

    def _unexplained(self, classes: BoolArray) -> BoolArray:
        """Those of the classes in which a network may find more: a search clearly beats simple terms, and quick trees
        still find a pattern in what it leaves."""
        if not classes.any():
            return classes
        shares, examples = self.shares(), self.examples
        classes, component = classes & (np.isin(self._names, SIMPLE) @ shares < _OUTDONE), examples.rows.component
        own = evenly(np.flatnonzero(classes[component]), _TRIAL_ROWS)
        held = examples.unit[own] % 3 == 0
        if held.all() or not held.any():
            return classes
        mean, variance = mixed(self.held_out, shares, component)
        error = ((examples.outcome - mean) / np.sqrt(variance))[own].clip(-_WILDEST, _WILDEST)
        found = quick_trees(
            np.column_stack([component[own], examples.rows.own[own], examples.pooled[own]]), error, held
        )[0]
        agreement, noise = (
            np.bincount(component[own][held], (found * error[held]) ** power, len(classes)) for power in (1, 2)
        )
        return classes & (agreement > _PATTERN * np.sqrt(noise))

    def _trees_help(self, chosen: IntArray, classes: BoolArray) -> bool:
        """Whether one member of boosting, on a sample, earns a large share in enough of these classes."""
        examples, enough = self.examples, _ENOUGH_ROWS * len(self.examples.fold)
        if examples.count[classes].sum() < enough:
            return False
        examples = replace(examples, largest=examples.largest & False)
        sample = np.sort(self.rng.permutation(np.flatnonzero(classes[examples.rows.component]))[:_TRIAL_ROWS])
        trial, mean = (
            replace(examples, weights=(examples.fold != 0)[None] * 1.0).take(sample),
            np.full(len(examples.fold), np.nan),
        )
        for link, some in linked(trial, chosen, classes, across_classes=True):
            trees, unseen = (
                self._fit("boosting", link, some, _aims("boosting", link)[0], no_progress),
                np.flatnonzero(some.fold == 0),
            )
            mean[np.searchsorted(examples.source, some.source[unseen])] = some.predicted(trees, 0, unseen)[0]
        unseen = np.flatnonzero(~np.isnan(mean))
        if not len(unseen):
            return False
        rivals = [each.take(unseen) for each in self.held_out]
        rivals.append(HeldOut(mean[unseen], np.fmax.reduce([rival.variance for rival in rivals]), mean[unseen]))
        share = choose_shares(examples.take(unseen), rivals, [*self._names, "trial"])[-1]
        return bool(examples.count[share > (_EARNED_WITH_INPUTS if examples.pooled.any() else _EARNED)].sum() >= enough)


def _aims(learner: Any, link: Link) -> tuple[Aim, ...]:
    return _LOG_AIMS if learner == "boosting" and link.scale.name == "log" else ("mean",)


def _judged(mechanism: Mechanism, some: Examples, examples: Examples, classes: BoolArray) -> tuple[Mechanism, HeldOut]:
    """The mechanism aimed at the mean and given a variance, and its held-out predictions among all `examples`."""
    mean, variance = some.held_out(mechanism)
    if mechanism.link.scale.name == "log" and mechanism.name != "boosting":  # which has its own aim
        mechanism = replace(mechanism, link=mechanism.link.aimed(some, mean))
        mean, variance = some.held_out(mechanism)
    if not variance.any():
        spread = Spread.fit(some, mean, some.outcome - mean)
        mechanism, variance = replace(mechanism, spread=spread), spread.of_examples(some, mean)
    found: FloatArray = np.full((3, len(examples.fold)), np.nan)
    place, largest = np.searchsorted(examples.source, some.source), np.flatnonzero(some.largest)
    found[:2, place] = mean, variance
    found[2, place[largest]] = some.predicted(mechanism, len(some.weights) - 1, largest)[0]
    return mechanism, HeldOut(*np.where(classes[examples.rows.component], found, np.nan))
