"""The spline learner: for each class, a few smooth terms and their products, under a ridge prior."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows, Step
from compcate.models.compositional.learners.spline.basis import BEND, SPAN
from compcate.models.compositional.learners.spline.envelope import Envelope
from compcate.models.compositional.learners.spline.evaluation import ClassSpline, Coefficients, evaluator
from compcate.models.compositional.learners.spline.search import TermSearch
from compcate.models.compositional.learners.spread import Spread
from compcate.models.estimator import Progress

_SEARCHED_ROWS = 3_000  # of each class
_FITTED_ROWS = 15_000
_ROUNDS, _QUICK_ROUNDS = 12, 6  # at most: a search stops once its terms are settled


@dataclass(frozen=True)
class Spline:
    classes: list[ClassSpline | None]
    spread: Spread
    envelope: Envelope
    name: str

    def of_members(self, members: slice) -> "Spline":
        some = replace(self, classes=[fit and replace(fit, members=fit.members[members]) for fit in self.classes])
        vars(some)["_coefficients"] = [each and each.of_members(members) for each in self._coefficients]  # sorted once
        return some

    @cached_property
    def _coefficients(self) -> list[Coefficients | None]:
        return [
            Coefficients.of(fit, code, self.spread.scaling) if fit else None for code, fit in enumerate(self.classes)
        ]

    def prepare(self, rows: Rows) -> Step:
        value, variance = evaluator(self._coefficients, self.spread.scaling, rows), self.spread.prepare(rows)

        def step(which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
            mean = self.envelope.hold(value(which, pooled), rows, which, pooled)
            return mean, variance(which, mean, pooled)

        return step


def fit_spline(examples: Examples, progress: Progress, *, curved: bool, logged: bool) -> Spline:
    """Search for each class's terms on some of its rows, and fit each member's coefficients on many."""
    quick = len(examples.weights) == 1
    some = examples.thinned(_SEARCHED_ROWS // (1 + quick))
    searches, spread = _search(
        some, curved, logged, _QUICK_ROUNDS if quick else _ROUNDS, lambda done: progress(0.7 * done)
    )
    many = examples.thinned(_FITTED_ROWS)
    mean = np.zeros(len(many.outcome))
    for code, search in searches.items():
        mean[many.by_class[code]] = search.move_to(many.take(many.by_class[code]))
    weights = 1 / spread.of_examples(many, mean)
    classes: list[ClassSpline | None] = [None] * examples.n_classes
    for code, search in searches.items():
        progress(0.7 + 0.3 * code / examples.n_classes)
        own = many.by_class[code]
        members = search.coefficients(weights[own], many.weights.take(own, axis=1))
        classes[code] = ClassSpline(*search.split(), members)
    curves_inputs = [
        bool(fit and ((fit.input_factor[fit.input_factor > 0] - 1) % SPAN > BEND).any()) for fit in classes
    ]
    return Spline(classes, spread, Envelope.fit(many, np.array(curves_inputs)), "spline" if curved else "linear")


def _search(
    examples: Examples, curved: bool, logged: bool, rounds: int, progress: Progress
) -> tuple[dict[int, TermSearch], Spread]:
    """Alternate between growing each class's terms and re-estimating the variance that weights its rows."""
    searches = {
        code: TermSearch(examples.take(own), curved, logged) for code, own in enumerate(examples.by_class) if len(own)
    }
    mean, residual, weights = examples.outcome.copy(), examples.outcome.copy(), np.ones(len(examples.outcome))
    for done in range(rounds):
        for code, search in searches.items():
            progress((done + code / examples.n_classes) / rounds)
            own = examples.by_class[code]
            mean[own], residual[own] = search.grow(weights[own])
        spread = Spread.fit(examples, mean, residual)
        if all(search.settled for search in searches.values()):
            break
        weights = 1 / spread.of_examples(examples, mean)
    return searches, spread
