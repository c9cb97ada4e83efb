"""WERM: weighted empirical risk minimisation (Jung, Tian and Bareinboim, 2020).

Weight the rows so that the effect becomes a conditional distribution; smooth the weights by regularised regression;
fit a weighted boosted logistic regression of the outcome, with its penalty chosen on held-out rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import lightgbm
import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Diagram, Names
from compcate.diagrams.identification import Estimand
from compcate.em4ci.samples import EMPTY, Samples, group_rows
from compcate.errors import InputError, LimitError

_PENALTIES = (0.1, 3.0, 30.0)
_SMOOTHING_ROUNDS = 200  # weights are products over many variables; too few rounds leave a bias at any sample size
_MAX_MODELS, _MAX_CLASSES, _MAX_ROWS = 12, 32, 500_000

Conditional = tuple[str, Names]  # a variable, and what it is conditioned on


class NotCoveredError(InputError):
    """No weighting is known here for this query."""


@dataclass(frozen=True)
class _Weighting:
    """Each row is copied for every setting of the do variables, and weighted by the product of these ratios."""

    balanced: Sequence[Conditional] = ()  # P(v) / P(v | given)
    # P(v | given, with the do variables at the copy's setting) / P(v | given)
    shifted: Sequence[Conditional] = ()
    matched: Names = ()  # do variables at which a copy must agree with its row


def _chain_rule(names: Names, given: Names) -> list[Conditional]:
    return [(name, given + names[:i]) for i, name in enumerate(names)]


def _weighting(diagram: Diagram, estimand: Estimand) -> _Weighting:
    query, graph = estimand.query, diagram.projection
    do, outcome = query.do, query.outcome
    if query.given or not do:
        raise NotCoveredError("WERM needs a query with do() and without evidence.")
    if estimand.kind == "no effect":
        return _Weighting()
    if estimand.kind == "back-door":
        return _Weighting(balanced=_chain_rule(do, estimand.through), matched=do)
    if estimand.kind == "front-door":
        return _Weighting(shifted=_chain_rule(estimand.through, do))
    order = diagram.observed
    blankets = {name: diagram.ordered(graph.blanket(name, set(order[:i]))) for i, name in enumerate(order)}
    districts = {name: graph.district(name, order) for name in order}
    # Tian's case: where no do variable has a child in its own c-component, only the other components change.
    if all(name not in graph.parents[other] for name in do for other in districts[name]):
        moved = [name for name in order if (set(do) - districts[name]).intersection(blankets[name])]
        return _Weighting(shifted=[(name, blankets[name]) for name in moved])
    # The napkin: once an unconfounded cause of the treatment is randomised, the treatment is unconfounded too.
    excluded = diagram.descendants(do) | diagram.ancestors(outcome, cut=do)
    for name in diagram.ordered(set(order) - excluded):
        if not graph.siblings[name] and diagram.separated(do, outcome, no_arrows_into=[name], no_arrows_from=do):
            return _Weighting(balanced=[(name, blankets[name])], matched=do)
    raise NotCoveredError(f"WERM has no weighting here for {query}: it covers back-door, front-door and like queries.")


def werm(diagram: Diagram, estimand: Estimand, samples: Samples, seed: int = 0) -> FloatArray:
    """The answer, with an axis for each of the query's variables. Rows with empty cells are left out."""
    query = estimand.query
    diagram = diagram.ancestral(query.variables)
    weighting, shape = _weighting(diagram, estimand), query.shape(samples.states)
    sizes = {name: len(samples.states[name]) for name in diagram.observed}
    complete = np.flatnonzero(np.all([samples.codes[name] != EMPTY for name in sizes], axis=0))
    if not len(complete):
        raise NotCoveredError("WERM needs rows without empty cells.")
    first, group = group_rows((samples.codes[name][complete] for name in sizes), len(complete))
    rows = {name: samples.codes[name][complete[first]].astype(int) for name in sizes}
    counts = np.bincount(group, samples.counts[complete]).astype(int)
    do_shape, outcome_shape = shape[: len(query.do)], shape[len(query.do) :]
    settings, classes = prod(do_shape), prod(outcome_shape)
    models = len(weighting.balanced) + len(weighting.shifted)
    if models > _MAX_MODELS or classes > _MAX_CLASSES or settings * len(counts) > _MAX_ROWS:
        raise LimitError(f"WERM is too large here: {models} weight models, {settings} settings, {classes} outcomes.")

    rng = np.random.default_rng(seed)
    held = rng.binomial(counts, 0.25)
    source, setting = np.divmod(np.arange(len(counts) * settings), settings)
    copies = {name: codes[source] for name, codes in rows.items()}
    target = dict(zip(query.do, np.unravel_index(setting, do_shape), strict=True))
    weights = np.ones(len(source))
    for name, given in (*weighting.balanced, *weighting.shifted):
        model = _Classifier(_matrix(rows, given), rows[name], sizes[name], counts, held)
        if (name, given) in weighting.balanced:
            weights *= (np.bincount(rows[name], counts) / counts.sum())[copies[name]]
        else:
            own = diagram.projection.district(name, sizes) if estimand.kind == "general" else set()
            moved = copies | {other: codes for other, codes in target.items() if other not in own}
            weights *= model.probability(_matrix(moved, given), copies[name])
        weights /= np.maximum(model.probability(_matrix(copies, given), copies[name]), 1e-4)
    kept = np.flatnonzero(np.all([weights >= 0, *(copies[name] == target[name] for name in weighting.matched)], axis=0))
    source, features = source[kept], _matrix(target, query.do)[kept]
    weights = _smoothed(np.hstack([_matrix(copies, tuple(sizes))[kept], features]), weights[kept], counts[source])
    labels = np.ravel_multi_index([rows[name][source] for name in query.outcome], outcome_shape)
    weights *= counts.sum() / (weights @ counts[source])
    model = _Classifier(features, labels, classes, weights * counts[source], weights * held[source])
    return model.predict(np.column_stack(np.unravel_index(np.arange(settings), do_shape))).reshape(shape)


def _matrix(codes: Mapping[str, IntArray], names: Names) -> FloatArray:
    rows = len(next(iter(codes.values())))
    return np.column_stack([codes[name] for name in names] or [np.zeros(rows, int)]).astype(float)


def _boost(
    features: FloatArray, labels: np.ndarray, weights: np.ndarray, rounds: int = 40, **settings: Any
) -> lightgbm.Booster:
    # A row stands for many samples, so limits on the rows in a leaf or a bin do not apply.
    settings |= {"min_data_in_leaf": 1, "min_data_in_bin": 1, "feature_pre_filter": False, "learning_rate": 0.3}
    settings |= {"num_threads": 1, "deterministic": True, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(features, labels, weight=weights, params=settings), rounds)


def _smoothed(features: FloatArray, weights: FloatArray, counts: IntArray) -> np.ndarray:
    """The penalty pulls the weights of rare rows towards those of their neighbours."""
    model = _boost(features, np.maximum(weights, 1e-9), counts, _SMOOTHING_ROUNDS, objective="poisson", lambda_l2=10.0)
    return np.asarray(model.predict(features))


class _Classifier:
    """Boosted logistic regression, with the penalty that does best on the `held` part of the weights."""

    def __init__(self, features: FloatArray, labels: IntArray, classes: int, weights: np.ndarray, held: np.ndarray):
        self.classes = classes
        settings: dict[str, Any] = {"objective": "multiclass", "num_class": max(classes, 2)}
        scores = []
        for penalty in _PENALTIES:
            self.model = _boost(features, labels, weights - held + 1e-9, lambda_l2=penalty, **settings)
            scores.append(held @ np.log(self.probability(features, labels) + 1e-12))
        self.model = _boost(features, labels, weights, lambda_l2=_PENALTIES[np.argmax(scores)], **settings)

    def predict(self, features: FloatArray) -> FloatArray:
        probabilities = np.asarray(self.model.predict(features))[:, : self.classes]
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def probability(self, features: FloatArray, labels: IntArray) -> FloatArray:
        return self.predict(features)[np.arange(len(labels)), labels]
