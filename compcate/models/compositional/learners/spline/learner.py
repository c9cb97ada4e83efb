"""The spline learner: for each class, a few smooth terms and their products, under a ridge prior."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import LEAF, Rows, Step
from compcate.models.compositional.learners.spline.basis import BEND, SPAN, AtomTable, own_atoms, pooled_atoms
from compcate.models.compositional.learners.spline.envelope import Envelope
from compcate.models.compositional.learners.spline.search import TermSearch
from compcate.models.compositional.learners.spread import Spread
from compcate.models.estimator import Progress
from compcate.units.trees import groups

_SEARCHED_ROWS = 3_000  # of each class
_FITTED_ROWS = 15_000


@dataclass(frozen=True)
class ClassSpline:
    """A sum over columns of coefficient x product of the component's own atoms x one atom of its inputs."""

    variables: list[int]
    own_factors: IntArray  # (columns, factors)
    input_factor: IntArray  # (columns,) see `TermSearch.split`
    members: FloatArray  # (members, columns)


@dataclass(frozen=True)
class Spline:
    classes: list[ClassSpline | None]
    spread: Spread
    envelope: Envelope
    name: str

    def of_members(self, members: slice) -> "Spline":
        return replace(self, classes=[fit and replace(fit, members=fit.members[members]) for fit in self.classes])

    def prepare(self, rows: Rows) -> Step:
        scaling = self.spread.scaling
        used = np.zeros((len(self.classes), 1 + scaling.pools * SPAN), bool)
        for code, fit in enumerate(self.classes):
            if fit:
                used[code, fit.input_factor] = True
        # (classes, scaling.pools) how many of each pooled input's atom columns the class needs
        needs = (used[:, 1:].reshape(-1, scaling.pools, SPAN) * np.arange(1, SPAN + 1)).max(axis=2)
        counts = needs.max(axis=0)
        slots = np.flatnonzero(np.concatenate([[True], (np.arange(SPAN) < counts[:, None]).ravel()]))
        members = next(len(fit.members) for fit in self.classes if fit)
        slopes = torch.zeros(len(rows.component), members, len(slots), dtype=torch.float64)
        for fit, own in zip(self.classes, groups(rows.component, len(self.classes)), strict=True):
            if fit and len(own):
                atoms = own_atoms(rows.take(own), scaling, np.array(fit.variables, np.int64))
                products = AtomTable.of(fit.variables, atoms).products(fit.own_factors)
                by_slot = fit.members.T[:, :, None] * (fit.input_factor[:, None] == slots)[:, None]
                slopes[own] = (products.T @ torch.from_numpy(by_slot).flatten(1)).reshape(len(own), members, -1)
        variance = self.spread.prepare(rows)
        starts = 1 + np.cumsum(counts) - counts

        def step(which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
            component = rows.component[which]
            mean = slopes[which, :, :1].repeat(1, 1, pooled.shape[2])
            for pool, need in enumerate((needs[component] * (rows.own[which, LEAF] == 0)[:, None]).T):
                for part in (np.flatnonzero(need == 1), np.flatnonzero(need > 1)):  # straight lines are far cheaper
                    if len(part):
                        count, index = int(need[part].max()), torch.from_numpy(part)
                        atoms = pooled_atoms(pooled[..., pool][index], scaling, component[part], pool, count)
                        slope = slopes[which[part], :, None, starts[pool] : starts[pool] + count]
                        mean.index_add_(0, index, (atoms * slope).sum(-1))
            mean = self.envelope.hold(mean, rows, which, pooled)
            return mean, variance(which, mean, pooled)

        return step


def fit_spline(examples: Examples, progress: Progress, *, curved: bool, logged: bool) -> Spline:
    """Search for each class's terms on some of its rows, and fit each member's coefficients on many."""
    quick = len(examples.weights) == 1
    some = examples.thinned(_SEARCHED_ROWS // (1 + quick))
    searches, spread = _search(some, curved, logged, 6 if quick else 8, lambda done: progress(0.7 * done))
    many = examples.thinned(_FITTED_ROWS)
    mean = np.zeros(len(many.outcome))
    for code, search in searches.items():
        mean[many.by_class[code]] = search.move_to(many.take(many.by_class[code]))
    weights = 1 / spread.of_examples(many, mean)
    classes: list[ClassSpline | None] = [None] * examples.n_classes
    for code, search in searches.items():
        progress(0.7 + 0.3 * code / examples.n_classes)
        own = many.by_class[code]
        members = search.coefficients(weights[own], many.weights[:, own])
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
