"""A back-door estimand on continuous columns, by the doubly robust estimator."""

from dataclasses import replace
from math import prod

import numpy as np
from scipy.special import fdtrc

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.diagrams import Estimand
from compcate.diagrams.diagram import Names
from compcate.em4ci.answer import Answer
from compcate.em4ci.inference.support import UNSUPPORTED_SHARE
from compcate.em4ci.samples import EMPTY, MAX_ROWS, MAX_STATES, Column, Observations
from compcate.errors import InputError, LimitError, quoted
from compcate.models.propensity import ArmChances, DoublyRobust

_FEWEST_IN_ARM = 10  # two for each fold
_DRAWS = 2000  # from the means' normal distribution, which stand in for resamples
_SURELY_CODES = 0.001  # the p-value under which whole numbers are taken to name things, such as sites


def adjusted(estimand: Estimand, data: Observations, seed: int) -> Answer:
    """The mean of the rows' scores under each arm, within each stratum of the given variables."""
    query = estimand.query
    if data.size > MAX_ROWS:
        raise LimitError(f"{data.name}: with continuous columns, the limit is {MAX_ROWS:,} samples.")
    names = (*query.variables, *estimand.through)
    states = {name: data.columns[name].states for name in query.variables}
    outcome = data.columns[query.outcome[0]]
    (replace(query, outcome=()) if outcome.is_continuous else query).shape(states)
    # In a fixed order, so that the order of the file's rows does not matter.
    rows = np.lexsort([data.columns[name].codes for name in sorted(names)])
    rows = np.repeat(rows, data.counts[rows])
    arm, stratum = (_combined(data, part)[rows] for part in (query.do, query.given))
    shape = tuple(len(states[name]) for name in query.conditions)
    arms, strata = prod(shape[: len(query.do)]), prod(shape[len(query.do) :])
    measured = (arm != EMPTY) & (outcome.codes[rows] != EMPTY)
    _check_arms(data, query.do, np.bincount(arm[measured], minlength=arms))

    if outcome.is_continuous:
        targets = outcome.numbers[rows, None]
    else:  # the first state's chance is what the others leave
        targets = (outcome.codes[rows, None] == np.arange(1, len(outcome.states))).astype(float)
    signals = np.column_stack([arm[:, None] == np.arange(1, arms), np.nan_to_num(targets)])
    features = [_features(data.columns[name], rows, measured, signals) for name in (*estimand.through, *query.given)]
    covariates = np.hstack([np.empty((len(rows), 0)), *features])
    weight = _weights(covariates, measured, seed)
    covariates, arm, stratum, targets = (values[measured] for values in (covariates, arm, stratum, targets))
    if not targets.shape[1]:
        raise InputError(f"{data.name}: the outcome {quoted(query.outcome[0])} is the same in every sample.")
    fits = [DoublyRobust.cross_fit(covariates, arm, target, arms, seed=seed) for target in targets.T]
    scores = np.stack([fit.scores for fit in fits], axis=-1)
    if not outcome.is_continuous:
        scores = np.concatenate([1 - scores.sum(axis=-1, keepdims=True), scores], axis=-1)

    # Where a weight was capped, that part of the row rests on the outcome model alone.
    rng, on_model = np.random.default_rng(seed), 1 - fits[0].chance * fits[0].inverse_chance
    means, unknown = np.full((_DRAWS + 1, arms, strata, scores.shape[-1]), np.nan), np.ones((arms, strata))
    lacking = np.ones((arms, strata))
    for number in np.unique(stratum[stratum != EMPTY]):
        own = stratum == number
        means[:, :, number] = _mean_and_draws(scores[own], weight[own], rng)
        seen = np.bincount(arm[own], minlength=arms)
        unknown[:, number] = np.maximum(np.average(on_model[own], 0, weight[own]), 1 / (1 + seen) ** 2)
        lacking[:, number] = np.maximum(np.average(~fits[0].supported[own], 0, weight[own]), seen == 0)
    text = "unsupported: {:.0%} of it rests on samples with hardly any like them under this setting"
    notes = np.array([text.format(share) if share > UNSUPPORTED_SHARE else "" for share in lacking.flat], object)
    means, ends = means.reshape(_DRAWS + 1, *shape, -1), None
    if outcome.is_continuous:
        means, ends = means[..., 0], (float(np.quantile(targets, 0.01)), float(np.quantile(targets, 0.99)))
    else:
        means = means.clip(0, 1)
        means /= means.sum(axis=-1, keepdims=True)
    return Answer(query, states, means[:1], means[1:], unknown.reshape(shape), notes.reshape(shape), ends)


def _combined(data: Observations, names: Names) -> IntArray:
    """A number for each row's states of these variables; EMPTY if any is."""
    number = np.zeros(len(data.counts), np.int64)
    for column in (data.columns[name] for name in names):
        number = np.where(
            (number == EMPTY) | (column.codes == EMPTY), EMPTY, number * len(column.states) + column.codes
        )
    return number


def _check_arms(data: Observations, do: Names, sizes: IntArray) -> None:
    if sizes.min() < _FEWEST_IN_ARM:
        place = np.unravel_index(sizes.argmin(), [len(data.columns[name].states) for name in do])
        setting = " with ".join(f"{n} = {quoted(data.columns[n].states[i])}" for n, i in zip(do, place, strict=True))
        raise InputError(
            f"{data.name}: {setting} has an outcome in {sizes.min()} of the samples. With continuous columns, each "
            f"setting needs at least {_FEWEST_IN_ARM}."
        )


def _features(column: Column, rows: IntArray, measured: BoolArray, signals: FloatArray) -> FloatArray:
    """A measurement as it is; states as indicators. An empty cell is NaN."""
    codes = column.codes[rows]
    as_numbers = [column.numbers[rows, None]] if column.is_continuous else []
    usable = measured & (codes != EMPTY)
    if column.is_continuous and not _names_things(column, codes[usable], signals[usable]):
        return as_numbers[0]
    indicators = codes[:, None] == np.arange(len(column.states) == 2, len(column.states))
    return np.hstack([*as_numbers, np.where(codes[:, None] == EMPTY, np.nan, indicators)])


def _names_things(column: Column, codes: IntArray, signals: FloatArray) -> bool:
    """Whether the arm or the outcome jumps from one whole number to the next, by an F test against a smooth curve."""
    degree, values = 5, column.values
    if values is None or len(values) > MAX_STATES or (values % 1).any() or len(codes) < 2 * len(values):
        return False
    curve = np.polynomial.legendre.legvander(2 * codes / len(values) - 1, degree)
    smooth = ((signals - curve @ np.linalg.lstsq(curve, signals)[0]) ** 2).sum(axis=0)
    sizes = np.bincount(codes).clip(min=1)
    within = np.array([((signal - (np.bincount(codes, signal) / sizes)[codes]) ** 2).sum() for signal in signals.T])
    extra, left = len(values) - degree - 1, len(codes) - len(values)
    return bool((fdtrc(extra, left, (smooth - within) / extra / (within / left + 1e-300)) < _SURELY_CODES).any())


def _weights(covariates: FloatArray, measured: BoolArray, seed: int) -> FloatArray:
    """The measured rows stand in for those like them that lack the arm or the outcome."""
    if (~measured).sum() < _FEWEST_IN_ARM:
        return np.ones(measured.sum())
    chance = ArmChances.cross_fit(covariates, np.column_stack([~measured, measured]), seed=seed)[1][measured, 1]
    return 1 / np.maximum(chance, measured.mean() / 10)


def _mean_and_draws(scores: FloatArray, weight: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(rows, ...) -> (1 + draws, ...)"""
    flat, share = scores.reshape(len(scores), -1), weight / weight.sum()
    mean = share @ flat
    influence = share[:, None] * (flat - mean)
    draws = rng.multivariate_normal(mean, influence.T @ influence, _DRAWS, check_valid="ignore")
    return np.vstack([mean, draws]).reshape(-1, *scores.shape[1:])
