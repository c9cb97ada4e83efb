"""EM for many members at once, accelerated by SQUAREM (Varadhan and Roland, 2008)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from compcate.arrays import BoolArray, FloatArray

_CELLS_AT_ONCE = 3_000_000  # larger batches leave the processor's cache and gain nothing
_COLUMNS_AT_ONCE = 2**16  # of one array, so that what is made of them on the way stays in the cache


Pulse = Callable[[], None]


@dataclass(frozen=True)
class Stop:
    """A member stops after `max_iter` E-steps, or when two cycles in a row each gain less than `tol` nats."""

    max_iter: int
    tol: float
    pulse: Pulse | None = None  # called in every cycle, so that a caller can end the run by raising


@dataclass(frozen=True)
class Run:
    """Where each member ended. The objective is the log-likelihood plus the log-prior."""

    parameters: FloatArray  # (member, parameter)
    row_log_likelihood: FloatArray  # (row, member), also for rows of weight zero
    objective: FloatArray
    converged: BoolArray
    # For each member, a row of (E-steps so far, log-likelihood, objective) for each cycle.
    traces: list[FloatArray]


class Model(Protocol):
    """Parameters are probabilities, with axes (member, parameter). A prior is pseudo-counts with the same axes."""

    footprint: int  # the cells that one member's step holds in memory

    def step(
        self, parameters: FloatArray, weights: FloatArray, prior: FloatArray, following: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Fill `following`, and give the present parameters' log-likelihoods (row, member) and log-prior."""

    def normalise(self, parameters: FloatArray, /) -> FloatArray:
        """Make probabilities of non-negative numbers, in place."""


def stretches(columns: int) -> list[slice]:
    """Memory that is new to a process costs more than arithmetic, so a very large table is worked on in stretches."""
    return [slice(start, start + _COLUMNS_AT_ONCE) for start in range(0, columns, _COLUMNS_AT_ONCE)]


def em_step(
    model: Model, parameters: FloatArray, weights: FloatArray, prior: FloatArray, following: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Write the next parameters to `following`; give the present ones' log-likelihoods and objective."""
    row_log_likelihood, log_prior = model.step(parameters, weights, prior, following)
    return row_log_likelihood, np.einsum("rm,rm->m", row_log_likelihood, weights) + log_prior


def run_em(model: Model, start: FloatArray, weights: FloatArray, prior: FloatArray, stop: Stop) -> Run:
    """Member m starts at `start[m]`, which is overwritten, with `weights[:, m]` and `prior[m]`."""
    members = len(start)
    run = Run(start, np.empty(weights.shape), np.full(members, -np.inf), np.zeros(members, bool), [])
    step = max(1, _CELLS_AT_ONCE // model.footprint)
    for batch in np.array_split(np.arange(members), -(-members // step)):
        _advance(model, run, batch, weights, prior, stop)
    return run


def _advance(model: Model, run: Run, active: np.ndarray, weights: FloatArray, prior: FloatArray, stop: Stop) -> None:
    traces: dict[int, list[tuple[int, float, float]]] = {member: [] for member in active}
    parameters, weights, prior = run.parameters[active], weights[:, active], prior[active]
    once, twice = np.empty_like(parameters), np.empty_like(parameters)  # these three arrays take turns
    reach = np.full(len(active), 4.0)
    was_slow = np.zeros(len(active), bool)
    steps = 0
    while True:
        if stop.pulse:
            stop.pulse()
        rows, objective = em_step(model, parameters, weights, prior, once)
        steps += 1
        for member, fit, total in zip(active, np.einsum("rm,rm->m", rows, weights), objective, strict=True):
            traces[member].append((steps, fit, total))
        slow = objective - run.objective[active] < stop.tol
        run.objective[active], run.converged[active] = objective, slow & was_slow
        done = run.converged[active] | (steps >= stop.max_iter)
        was_slow = slow
        if done.any():
            run.parameters[active[done]], run.row_log_likelihood[:, active[done]] = parameters[done], rows[:, done]
            if done.all():
                break
            active, parameters, once, prior, reach, was_slow = (
                values[~done] for values in (active, parameters, once, prior, reach, was_slow)
            )
            weights, twice = weights[:, ~done], twice[: len(active)]
        if steps + 3 > stop.max_iter:
            parameters, once = once, parameters
            continue
        _, plain = em_step(model, once, weights, prior, twice)
        leap, length = _extrapolate(parameters, once, twice, reach)
        _, bold = em_step(model, model.normalise(leap), weights, prior, once)
        parameters, once = once, leap
        steps += 2
        worse = ~(bold >= plain)
        if worse.any():
            np.copyto(parameters, twice, where=worse[:, None])
        reach = np.where(worse, np.maximum(length / 3, 1.5), np.where(length >= reach, 3 * reach, reach))
    run.traces.extend(np.array(trace) for trace in traces.values())


def _extrapolate(
    start: FloatArray, once: FloatArray, twice: FloatArray, reach: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """SQUAREM's leap, taken on square roots so that it stays non-negative. Overwrites `start` and `once`."""
    parts = [(start[:, some], once[:, some], twice[:, some]) for some in stretches(start.shape[1])]
    changed, bent = np.zeros((2, len(start)), start.dtype)
    for first, second, third in parts:
        np.sqrt(first, out=first)
        np.sqrt(second, out=second)
        change, bend = _differences(first, second, third)
        changed += np.vecdot(change, change)
        bent += np.vecdot(bend, bend)
    length = np.clip(np.sqrt(changed / (bent + 1e-30)), 1, reach)
    factor = length[:, None].astype(start.dtype)
    for first, second, third in parts:
        change, bend = _differences(first, second, third)
        first += 2 * factor * change
        first += factor**2 * bend
        np.square(first, out=first)
    return start, length


def _differences(first: FloatArray, second: FloatArray, third_squared: FloatArray) -> tuple[FloatArray, FloatArray]:
    change = second - first
    return change, np.sqrt(third_squared) - second - change
