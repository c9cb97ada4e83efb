"""A spline that keeps all simple terms, and shrinks each towards what the other classes show.

A search drops a small term that one class cannot prove, and those add up along a tree. Here class c's coefficient of
term j is  normal(usual_j, spread_j^2),  and both are learned from all classes by EM, with each spread drawn towards
that of its family: lines, curves or products, shared or by arm.
"""

import itertools

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import COUNT, LEAF, POOLS
from compcate.models.compositional.learners.evidence import inverse, weighed
from compcate.models.compositional.learners.spline.basis import BEND, COARSE, LINE, Atom, Term
from compcate.models.compositional.learners.spline.envelope import Envelope
from compcate.models.compositional.learners.spline.evaluation import ClassSpline
from compcate.models.compositional.learners.spline.learner import Spline
from compcate.models.compositional.learners.spline.search import TermSearch, width
from compcate.models.compositional.learners.spread import Spread, row_weights
from compcate.models.estimator import Progress
from compcate.units.trees import groups

DENSE = "dense spline"
_ROWS = 6_000  # of each class
_LINES, _CURVES, _PRODUCTS = 240, 12, 6  # how many variables get each, the most promising first
_BY_ARM = 300  # columns that let arms differ
_FREE = 100  # the variance of a class's level, which is not shrunk
_FAMILY_SAY = 2  # coefficients' worth, in a term's spread
_SAY_OF_COLUMN = 0.05  # and more in a large family, where some terms stand out by chance
_ROUNDS = (5, 5)  # of EM, before and after the rows are weighted by their noise


class _Class:
    """One class's regression, in units of its outcome's scale.

    Within an arm, a column by arm is a multiple of a shared one. Products of columns are therefore formed for the
    shared ones alone, arm by arm, which is a quarter of the work with two arms.
    """

    def __init__(self, search: TermSearch, arm: IntArray, column: IntArray) -> None:
        self.search, self.column = search, column  # each column's place among those of all classes
        self.scale = self.noise = 1.0
        shared = {term: None for term in search.terms if not set(term) & set(search.treatments)}
        start = dict(zip(shared, itertools.accumulate(map(width, shared), initial=0), strict=False))
        source, factor = list[int](), list[int]()  # each column's shared one, and the table's row that multiplies it
        for term in search.terms:
            first = start[tuple(atom for atom in term if atom not in search.treatments)]
            source += range(first, first + width(term))
            factor += [next((search.span[atom][0] for atom in term if atom in search.treatments), 0)] * width(term)
        design, self.source = search.design(list(shared)), np.array(source)
        self.arms = [(own, design.take(own, axis=1), search.table[factor, own[0]]) for own in groups(arm) if len(own)]

    def weigh(self, weight: FloatArray) -> None:
        size, outcome = len(self.source), self.search.outcome / self.scale
        self.gram, self.moment, self.total = np.zeros((size, size)), np.zeros(size), 0.0
        for own, design, factor in self.arms:
            gram, moment, total = weighed(design, outcome[own], weight[own])
            self.gram += gram.take(self.source, axis=0).take(self.source, axis=1) * np.outer(factor, factor)
            self.moment += moment[self.source] * factor
            self.total += total

    def fitted(self, coefficients: FloatArray) -> FloatArray:
        """(2, rows) each one's mean, and its leverage under a weight of 1."""
        found = np.empty((2, len(self.search.outcome)))
        for own, design, factor in self.arms:
            gather = (self.source == np.arange(len(design))[:, None]) * factor
            found[0, own] = self.scale * (gather @ coefficients) @ design + self.search.offset
            found[1, own] = np.einsum("cn,cn->n", gather @ self.covariance @ gather.T @ design, design)
        return found

    def condition(self, variance: FloatArray) -> None:
        """Under these prior variances of all columns."""
        self.prior = self.noise / variance[self.column] + 1e-10 * self.gram.diagonal()
        self.covariance = inverse(self.gram, self.prior)
        self.determined = (1 - self.prior * self.covariance.diagonal()).clip(1e-9, 1)

    def coefficients(self, centre: FloatArray) -> FloatArray:
        return self.covariance @ (self.moment + self.prior * centre)

    def learn_noise(self, mean: FloatArray) -> None:
        misfit = self.total - 2 * mean @ self.moment + mean @ self.gram @ mean
        freedom = max(len(self.search.outcome) - float(self.determined.sum()), 1)
        self.noise = max(float(misfit + 1e-3 * self.noise) / freedom, 1e-12)


def fit_dense(
    examples: Examples, free: BoolArray, rng: np.random.Generator, progress: Progress, *, logged: bool
) -> Spline:
    """Only the classes marked `free` see their inputs; the others' link has said how those enter."""
    examples, place = examples.thinned(_ROWS), dict[tuple[Term, int], int]()
    classes = {}
    for code, own in enumerate(examples.by_class):
        if len(own):
            search = TermSearch(examples.take(own), True, logged)
            search.terms = _terms(search, bool(free[code]))
            keys = [(term, at) for term in search.terms for at in range(width(term))]
            column = np.array([place.setdefault(key, len(place)) for key in keys])
            classes[code] = _Class(search, examples.rows.arm[own], column)
    overall = float(np.median([each.search.outcome.std() for each in classes.values()])) or 1.0
    for each in classes.values():
        each.scale = float(np.sqrt(float(each.search.outcome.var()) + 1e-3 * overall**2))
    prior = _Prior(list(place), list(classes.values()), examples)

    weights: dict[int, FloatArray] = {code: np.ones(examples.count[code]) for code in classes}
    mean, residual = examples.outcome.copy(), examples.outcome.copy()
    for stage, rounds in enumerate(_ROUNDS):
        progress(stage / 3)
        for code, each in classes.items():
            each.weigh(weights[code])
        for _ in range(rounds):
            prior.update()
        for (code, each), coefficients in zip(classes.items(), prior.solve()[0], strict=True):
            own = examples.by_class[code]
            mean[own], leverage = each.fitted(coefficients)
            residual[own] = (examples.outcome[own] - mean[own]) / (1 - leverage * weights[code]).clip(min=0.2)
        spread = Spread.fit(examples, mean, residual)
        precision = 1 / spread.of_examples(examples, mean)
        weights = {code: row_weights(precision[examples.by_class[code]]) for code in classes}

    members: list[list[FloatArray]] = []
    for own_weight, own_draws in zip(examples.weights, prior.draws(len(examples.weights), rng), strict=True):
        progress((2 + len(members) / len(examples.weights)) / 3)
        for code, each in classes.items():
            each.weigh(weights[code] * own_weight[examples.by_class[code]])
        members.append(prior.solve(own_draws)[0])
    splines: list[ClassSpline | None] = [None] * examples.n_classes
    for (code, each), by_member in zip(classes.items(), zip(*members, strict=True), strict=True):
        whole = each.scale * np.array(by_member) + each.search.offset * prior.level[each.column]
        splines[code] = ClassSpline(*each.search.split(), whole)
    return Spline(splines, spread, Envelope.fit(examples, np.zeros(examples.n_classes, bool)), DENSE)


def _terms(search: TermSearch, free: bool) -> list[Term]:
    def promise(atom: Atom) -> float:
        line = search.design([(atom,)])[0]
        return -abs(float((line - line.mean()) @ search.outcome / (line.std(ddof=len(line) > 1) + 1e-300)))

    lines = [atom for atom in search.lines if atom not in search.treatments]
    own = sorted((atom for atom in lines if atom[0] < search.first_pool), key=promise)[:_LINES]
    own = [atom for atom in own if free or atom[0] not in (COUNT, LEAF)]
    inputs = _inputs(search, [atom for atom in lines if free and atom[0] >= search.first_pool])
    curved = [atom for atom in own if (atom[0], COARSE) in search.atoms][:_CURVES]
    shared: list[Term] = [(), *((atom,) for atom in inputs + own)]
    for column, kind in curved:  # a size bends by its logarithm, since its square would run away in the tail
        bend = (column, BEND) in search.atoms and kind == LINE
        shared += [((column, BEND),) if bend else ((column, kind), (column, kind)), ((column, COARSE),)]
    shared += [tuple(sorted(pair)) for pair in itertools.combinations(own[:_PRODUCTS], 2)]
    shared += [(atom, pool) for atom in own[:_PRODUCTS] if atom[0] > LEAF for pool in inputs]
    count = np.searchsorted(np.cumsum([width(term) for term in shared]), _BY_ARM // max(len(search.treatments), 1))
    return shared + [tuple(sorted((arm, *term))) for arm in search.treatments for term in shared[: count + 1]]


def _inputs(search: TermSearch, pools: list[Atom]) -> list[Atom]:
    """The one pool of all inputs that fits best, and those of the roles.

    The pools are nearly alike on shallow trees, so slopes on several would cancel there and not on deep ones.
    """
    leaf: list[Term] = [(), *(((LEAF, LINE),) for _ in range((LEAF, LINE) in search.atoms))]

    def misfit(pool: Atom) -> float:
        x, y = search.design([*leaf, (pool,)]).T, search.outcome
        return float(((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum())

    of_roles = [pool for pool in pools if pool[0] >= search.first_pool + POOLS]
    return sorted((pool for pool in pools if pool not in of_roles), key=misfit)[:1] + of_roles


class _Prior:
    """The usual value and the variance of each column's coefficient."""

    def __init__(self, keys: list[tuple[Term, int]], classes: list[_Class], examples: Examples) -> None:
        arms, first_pool = examples.rows.arm_columns, examples.scaling.own.stop

        def family(term: Term) -> tuple[object, ...]:
            rest = [(column >= first_pool, kind) for column, kind in term if column not in arms]
            return len(rest) < len(term), *rest

        self.term, self.family = (_codes([name(term) for term, _ in keys]) for name in (tuple, family))
        self.classes, self.column = classes, np.concatenate([each.column for each in classes])
        self.shared = np.flatnonzero(np.bincount(self.column) > 1)
        self.variance, self.usual_variance = np.full((2, len(keys)), 0.1)
        self.level = np.array([not term for term, _ in keys])
        self.variance[self.level] = _FREE

    def draws(self, members: int, rng: np.random.Generator) -> FloatArray:
        """(members, all classes' columns) from the prior. Centred on these, the members' spread also shows what the
        data leave open."""
        own, usual = (rng.normal(size=(members, size)) for size in (len(self.column), len(self.level)))
        usual *= np.sqrt(self.usual_variance) * np.isin(np.arange(len(self.level)), self.shared)
        drawn = (own * np.sqrt(self.variance[self.column]) + usual[:, self.column]) * ~self.level[self.column]
        return drawn - drawn.mean(axis=0)

    def solve(self, drawn: FloatArray | None = None) -> tuple[list[FloatArray], FloatArray, FloatArray]:
        """Each class's coefficients; and the usual ones, with how far the data determine each, from 0 to 1."""
        size, shared = len(self.level), self.shared
        ends = np.cumsum([len(each.column) for each in self.classes])
        centres = np.split(np.zeros(ends[-1]) if drawn is None else drawn, ends[:-1])
        precision, pull = np.zeros((size, size)), np.zeros(size)
        for each, centre in zip(self.classes, centres, strict=True):  # with its own coefficients integrated out
            each.condition(self.variance)
            own = (each.prior[:, None] * each.covariance) @ each.gram / each.noise
            np.add.at(precision.reshape(-1), (size * each.column[:, None] + each.column).ravel(), own.ravel())
            pull[each.column] += each.prior * (each.coefficients(centre) - centre) / each.noise
        covariance = inverse(precision.take(shared, axis=0).take(shared, axis=1), 1 / self.usual_variance[shared])
        usual, determined = np.zeros((2, size))
        usual[shared], determined[shared] = (
            covariance @ pull[shared],
            1 - covariance.diagonal() / self.usual_variance[shared],
        )
        own_means = [each.coefficients(usual[each.column] + at) for each, at in zip(self.classes, centres, strict=True)]
        return own_means, usual, determined.clip(0, 1)

    def update(self) -> None:
        """One step of MacKay's updates, on both levels."""
        means, usual, sure = self.solve()
        for each, mean in zip(self.classes, means, strict=True):
            each.learn_noise(mean)
        known = np.bincount(self.column, np.concatenate([each.determined for each in self.classes]))
        away = np.bincount(self.column, (np.concatenate(means) - usual[self.column]) ** 2).astype(float)
        self.usual_variance = self._pooled(usual**2, sure)
        self.variance = self._pooled(away, known * (1 - sure / np.bincount(self.column)))
        self.variance[self.level] = _FREE

    def _pooled(self, square: FloatArray, freedom: FloatArray) -> FloatArray:
        of_family = (np.bincount(self.family, square) / (np.bincount(self.family, freedom) + 1e-9))[self.family]
        squares, freedoms = (np.bincount(self.term, each)[self.term] for each in (square, freedom))
        say = _FAMILY_SAY + _SAY_OF_COLUMN * np.bincount(self.family)[self.family]
        return ((squares + say * of_family) / (freedoms + say)).clip(1e-12, 1e3)


def _codes(keys: list[object]) -> IntArray:
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys])
