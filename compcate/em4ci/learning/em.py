"""EM for many members at once, accelerated by SQUAREM (Varadhan and Roland, 2008)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from compcate.arrays import BoolArray, FloatArray

_CELLS_AT_ONCE = 3_000_000  # larger batches leave the processor's cache and gain nothing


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
        self, parameters: FloatArray, weights: FloatArray, prior: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The next parameters; and of the present ones, the log-likelihoods (row, member) and the log-prior."""

    def normalise(self, parameters: FloatArray, /) -> FloatArray:
        """Make probabilities of non-negative numbers, in place."""


def em_step(
    model: Model, parameters: FloatArray, weights: FloatArray, prior: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The next parameters; and of the present ones, the rows' log-likelihoods and the objective."""
    following, row_log_likelihood, log_prior = model.step(parameters, weights, prior)
    return following, row_log_likelihood, np.einsum("rm,rm->m", row_log_likelihood, weights) + log_prior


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
    reach = np.full(len(active), 4.0)
    was_slow = np.zeros(len(active), bool)
    steps = 0
    while True:
        if stop.pulse:
            stop.pulse()
        once, rows, objective = em_step(model, parameters, weights, prior)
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
            weights = weights[:, ~done]
        if steps + 3 > stop.max_iter:
            parameters = once
            continue
        twice, _, plain = em_step(model, once, weights, prior)
        leap, length = _extrapolate(parameters, once, twice, reach)
        parameters, _, bold = em_step(model, model.normalise(leap), weights, prior)
        steps += 2
        worse = ~(bold >= plain)
        parameters[worse] = twice[worse]
        reach = np.where(worse, np.maximum(length / 3, 1.5), np.where(length >= reach, 3 * reach, reach))
    run.traces.extend(np.array(trace) for trace in traces.values())


def _extrapolate(
    start: FloatArray, once: FloatArray, twice: FloatArray, reach: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """SQUAREM's leap, taken on square roots so that it stays non-negative. Overwrites `start` and `once`."""
    start, change, bend = np.sqrt(start, out=start), np.sqrt(once, out=once), np.sqrt(twice)
    bend -= change
    change -= start
    bend -= change
    length = np.clip(np.sqrt(np.vecdot(change, change) / (np.vecdot(bend, bend) + 1e-30)), 1, reach)
    factor = length[:, None].astype(start.dtype)
    change *= 2 * factor
    bend *= factor**2
    start += change
    start += bend
    return np.square(start, out=start), length
