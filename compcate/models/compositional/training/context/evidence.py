"""Residuals without a context, and how much of them some sums over the unit explain."""

from dataclasses import dataclass, replace

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.context import Context
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.features import Features
from compcate.models.compositional.data.rows import Rows
from compcate.models.compositional.training.link_choice import LinkChoice, linked, rough_means, working
from compcate.models.compositional.training.probe import quick_trees
from compcate.units import Units

_ROWS, _QUICK_ROWS = 12_000, 6_000  # searched
_FEWEST_JUDGED = 10  # units
FOLDS = 3
WILDEST = 4  # standard deviations at which a residual is held
_WILD = 0.98  # the quantile at which squared errors are held, so that one run does not decide


@dataclass(frozen=True)
class Evidence:
    """Residuals without a context, and the trees that they come from."""

    examples: Examples
    residual: FloatArray  # (n,) in standard deviations of the class
    rows: Rows  # all components of all trees
    size: IntArray  # (trees,)

    def sums(self, context: Context) -> FloatArray:
        return context.of_trees(self.rows, self.size)[self.examples.tree]

    def boosted(self, sums: FloatArray | None, held: BoolArray) -> tuple[FloatArray, FloatArray]:
        """The squared errors of the `held` rows, and what each of the sums gained."""
        rows = self.examples.rows
        own = np.column_stack([rows.component, rows.own, self.examples.pooled])
        predicted, use = quick_trees(own if sums is None else np.hstack([own, sums]), self.residual, held)
        return (self.residual[held] - predicted) ** 2, use[own.shape[1] :]

    def gain(self, errors: FloatArray, among: BoolArray) -> tuple[float, float]:
        """Of errors (2, n) without and with, the share that is saved, and that in standard errors over units."""
        errors = errors.clip(max=np.quantile(errors[:, among], _WILD) if among.any() else 0)
        saved = np.bincount(
            np.unique(self.examples.unit[among], return_inverse=True)[1], -np.diff(errors, axis=0)[0, among]
        )
        noise = np.sqrt(len(saved) * saved.var()) + 1e-300 if len(saved) >= _FEWEST_JUDGED else np.inf
        return float(saved.sum() / (errors[0, among].sum() + 1e-300)), float(saved.sum() / noise)


def evidence_of(
    units: Units, features: Features, examples: Examples, links: LinkChoice, rng: np.random.Generator
) -> Evidence:
    share = (_ROWS if len(examples.weights) > 1 else _QUICK_ROWS) / len(examples.outcome)
    chosen = rng.permutation(len(units)) < share * len(units)
    examples = examples.take(np.flatnonzero(chosen[examples.unit]))
    residual = residuals(examples, links)
    residual = (residual / spreads(examples, residual)).clip(-WILDEST, WILDEST)
    for link, some in linked(examples, links.best(), links.rough, across_classes=True):
        log = working(link, some).outcome  # trees will learn these classes from the start, so the twins do too
        residual[np.searchsorted(examples.source, some.source)] = (log - log.mean()) / (log.std() or 1)
    trees, tree = np.unique(examples.tree, return_inverse=True)
    some_units = units.take_trees(trees)
    rows = features.rows_alone(some_units, some_units.arm)
    return Evidence(replace(examples, tree=tree), residual, rows, some_units.tree_size)


def residuals(examples: Examples, links: LinkChoice) -> FloatArray:
    residual = np.zeros(len(examples.outcome))
    for link, some in linked(examples, links.best(), ~links.rough):
        residual[np.searchsorted(examples.source, some.source)] = rough_means(link, some)[1]
    return residual


def spreads(examples: Examples, residual: FloatArray) -> FloatArray:
    """(n,) the size of the residuals in each row's class."""
    component = examples.rows.component
    return np.sqrt(np.bincount(component, residual**2)[component] / examples.count[component]) + 1e-300
