"""Which learners are tried for each class, each under the class's link, and how they do on held-out units."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Learner
from compcate.models.compositional.learners.boosting import Aim, fit_boosting
from compcate.models.compositional.learners.means import fit_means
from compcate.models.compositional.learners.network.training import fit_network
from compcate.models.compositional.learners.regressors import fit_regressors
from compcate.models.compositional.learners.spline.dense import fit_dense
from compcate.models.compositional.learners.spline.learner import fit_spline
from compcate.models.compositional.learners.spread import Spread
from compcate.models.compositional.links.anchors import Anchor
from compcate.models.compositional.links.link import Link
from compcate.models.compositional.stack import Mechanism
from compcate.models.compositional.training.link_choice import SCALES, LinkChoice, linked, many_covariates, working
from compcate.models.compositional.training.shares import HeldOut, choose_shares
from compcate.models.estimator import Progress

LEARNERS = ("auto", "neural", "spline", "linear", "boosting", "forest")
_TRIAL_ROWS = 12_000
_SEARCHED_ROWS, _SEARCHED_CLASSES = 200, 16  # the slower learners go to a class with these rows, or among these largest
_CLOSE = 25  # nats
_OUTDONE = 0.3  # the share below which simple terms count as beaten
# Trees are slow under Monte Carlo draws, so in a hierarchy they must earn a larger share.
_EARNED, _EARNED_WITH_INPUTS = 0.35, 0.6
_ENOUGH_ROWS = 0.05  # the share of rows in whose classes they must earn it
_LOG_AIMS: tuple[Aim, ...] = ("logarithm of the mean", "typical logarithm")
_SPLINE_SCALES = ("plain", "log", "logit")  # a spline has the terms to do without a ceiling, and so checks that link
_TREE_SCALES = ("plain", "log", "ceiling")

Fit = Callable[[Examples, Link, Progress], Learner]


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
        if learner == "auto":
            self._run_all(progress)
        else:
            self._enter(learner, self.examples.count > 0, progress)

    def _run_all(self, progress: Progress) -> None:
        examples, scale, quick = self.examples, self.links.scale_of(), len(self.examples.weights) == 1
        present, varies = examples.count > 0, examples.scaling.gain > 0
        varies[:, examples.rows.arm_columns] = False
        many, rough = many_covariates(examples), self.links.rough
        can_log = present & (self.links.scale_of(["log"]) == "log")
        smooth = varies.any(axis=1) & ~rough
        largest = np.argsort(np.argsort(-examples.count * smooth, kind="stable")) < _SEARCHED_CLASSES
        searched = smooth & (largest | (examples.count >= _SEARCHED_ROWS))
        if quick:
            neural = searched & (many | (scale == "ceiling"))
            entries = {
                "spline": searched & ~neural,
                "neural": neural,
                "dense": smooth & ~searched,
                "means": present & ~smooth & ~rough,
            }
            for learner, classes in entries.items():
                self._enter(learner, classes, progress)
            self._enter("boosting", rough, progress, ("log",))
            return
        self._enter("dense", smooth, between(progress, 0, 0.1))
        self._enter("spline", searched & (scale != "ceiling"), between(progress, 0.1, 0.3))
        # The rough fit that chose a link may have been unfair to the plain scale, where a search finds more.
        close = np.isin(scale, ["log", "ceiling"]) & (self.links.behind(["plain"]) < _CLOSE)
        self._enter("spline", searched & close, between(progress, 0.3, 0.45), ("plain",))
        self._enter(
            "neural", searched & ((scale == "ceiling") | self._intricate(searched)), between(progress, 0.45, 0.8)
        )
        self._enter("means", present & ~searched & ~rough, progress)
        if rough.any() or self._trees_help(present & (scale == "log"), progress):
            self._enter("boosting", can_log, between(progress, 0.8, 0.95), ("log",))
        if self._trees_help(present & (scale != "log") & ~rough, progress):
            self._enter("boosting", present & (scale != "log") & ~rough, between(progress, 0.95, 1))

    def _intricate(self, classes: BoolArray) -> BoolArray:
        """Those of the classes in which the search clearly beats simple terms, so that a network may find yet more."""
        if not classes.any():
            return classes
        shares = choose_shares(self.examples, self.held_out)
        return classes & (shares[[each.name == "dense spline" for each in self.mechanisms]].sum(axis=0) < _OUTDONE)

    def _enter(self, learner: Any, classes: BoolArray, progress: Progress, scales: tuple[str, ...] = ()) -> None:
        if not classes.any():
            return
        fits = self._fits(learner, self.examples, classes, scales)
        for done, (link, some, fit) in enumerate(fits):
            mechanism = Mechanism(
                link, fit(working(link, some), link, between(progress, done / len(fits), (done + 1) / len(fits)))
            )
            mechanism, held_out = _judged(mechanism, some, self.examples, classes)
            self.mechanisms.append(mechanism)
            self.held_out.append(held_out)

    def _fits(
        self, learner: Any, examples: Examples, classes: BoolArray, scales: tuple[str, ...] = ()
    ) -> list[tuple[Link, Examples, Fit]]:
        """What is to be fitted for these classes: a learner for each scale that they have, or two."""
        rng, links = self.rng, self.links
        if learner == "boosting":
            return [
                (link, some, lambda some, link, progress, aim=aim: fit_boosting(some, rng, progress, aim))  # type: ignore[misc]
                for link, some in linked(examples, links.best(scales or _TREE_SCALES), classes, across_classes=True)
                for aim in (_LOG_AIMS if link.scale.name == "log" else ("mean",))
            ]

        def fit(some: Examples, link: Link, progress: Progress) -> Learner:
            if learner in ("spline", "linear"):
                return fit_spline(some, progress, curved=learner == "spline", logged=link.scale.name == "log")
            if learner == "neural":
                return fit_network(some, rng, progress, share=link.scale.name == "ceiling")
            if learner == "dense":
                return fit_dense(some, link.anchor == Anchor.NONE, rng, progress, logged=link.scale.name == "log")
            return fit_means(some) if learner == "means" else fit_regressors(some, learner, rng, progress)

        if learner == "means":  # every class lends to its group
            chosen, classes = links.best(["plain"]), examples.count > 0
        else:
            chosen = links.best(scales or (_SPLINE_SCALES if learner in ("spline", "linear") else SCALES))
        return [(link, some, fit) for link, some in linked(examples, chosen, classes)]

    def _trial(self, classes: BoolArray, progress: Progress) -> tuple[IntArray, HeldOut]:
        """One member of boosting on a sample: the rows that it left out, and its predictions for them."""
        examples = self.examples
        own = np.flatnonzero(classes[examples.rows.component])
        own = np.sort(self.rng.permutation(own)[:_TRIAL_ROWS])
        fold = examples.fold if examples.fold.any() else examples.unit % 8
        weights = (fold != 0)[None] * 1.0
        trial = replace(examples, weights=weights, fold=fold * 0, largest=examples.largest & False).take(own)
        mean = np.full(len(fold), np.nan)
        for link, some, fit in {
            link.scale.name: (link, some, fit) for link, some, fit in self._fits("boosting", trial, classes)[::-1]
        }.values():
            unseen = np.flatnonzero(some.weights[0] == 0)
            predicted = some.predicted(Mechanism(link, fit(working(link, some), link, progress)), 0, unseen)[0]
            mean[np.searchsorted(examples.source, some.source[unseen])] = predicted
        unseen = np.flatnonzero(~np.isnan(mean))
        return unseen, HeldOut(mean, mean * np.nan, mean).take(unseen)

    def _trees_help(self, classes: BoolArray, progress: Progress) -> bool:
        examples = self.examples
        if examples.count[classes].sum() < _ENOUGH_ROWS * len(examples.fold):
            return False
        unseen, trees = self._trial(classes, lambda done: progress(0.8))
        if not len(unseen):
            return False
        rivals = [each.take(unseen) for each in self.held_out]
        trees = replace(trees, variance=np.fmax.reduce([rival.variance for rival in rivals]))
        judged = replace(examples, largest=examples.largest & False).take(unseen)
        earned = choose_shares(judged, [*rivals, trees])[-1] > (
            _EARNED_WITH_INPUTS if examples.pooled.any() else _EARNED
        )
        return bool(examples.count[earned].sum() >= _ENOUGH_ROWS * len(examples.fold))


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
    found[:2, place], found[2, place[largest]] = (
        (mean, variance),
        some.predicted(mechanism, len(some.weights) - 1, largest)[0],
    )
    return mechanism, HeldOut(*np.where(classes[examples.rows.component], found, np.nan))
