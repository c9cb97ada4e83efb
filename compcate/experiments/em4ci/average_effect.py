"""The average effect over a scenario's test units: the one estimand that EM4CI shares with the other families."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compcate.diagrams import Diagram, Query
from compcate.em4ci import Settings
from compcate.em4ci.answer import margin
from compcate.em4ci.learning.em import Pulse
from compcate.errors import InputError
from compcate.experiments.em4ci.binned import OUTCOME, TREATMENT, bin_scenario, binning_error
from compcate.experiments.em4ci.problem import DEFAULT_KS, KPoint, k_point
from compcate.experiments.scenario import Scenario

QUERY = Query((OUTCOME,), (TREATMENT,))
NOT_PER_UNIT = (
    "EM4CI learns one distribution over a few binned variables. It never sees a unit's tree or its components' "
    "covariates, so it has no effect for a single unit."
)
_SETTINGS = Settings(restarts=4, max_iter=150, bootstrap=16)


@dataclass(frozen=True, eq=False)
class AverageEffect:
    """EM4CI's average effect, in the outcome's unit. What is not known, or not known yet, is NaN."""

    diagram: Diagram
    biasing_variable: str
    bins: dict[str, int]  # of each observed variable
    left_out: int  # training units without a measured outcome
    unsupported: float  # the share of test units that have no like among the training units of one arm
    naive: float  # the difference of the arms' mean training outcomes
    truth: float
    binning_error: float  # the signed part of `effect - truth` that exact tables would leave
    points: tuple[KPoint, ...] = ()
    effects: tuple[float, ...] = ()  # at each point
    chosen: int | None = None
    effect: float = np.nan
    margin: float = np.nan  # half the width of a 90% bootstrap interval, which leaves binning out

    @property
    def parts(self) -> list[str]:
        """The components' outcomes in the diagram."""
        return [name for name in self.bins if name not in (self.biasing_variable, *QUERY.variables)]

    @property
    def sweep(self) -> pd.DataFrame:
        """A row for each k_hyp so far."""
        columns = ("k_hyp", "log_likelihood", "held_out", "seconds")
        table = pd.DataFrame({column: [getattr(point, column) for point in self.points] for column in columns})
        table.insert(1, "average_effect", np.array(self.effects))
        return table.assign(error=table["average_effect"] - self.truth, chosen=table["k_hyp"] == self.chosen)


def average_effect_steps(scenario: Scenario, pulse: Pulse | None = None) -> Iterator[AverageEffect]:
    """The result so far: before the k_hyp sweep, after each point of it, and at last with the chosen answer."""
    study, binned = scenario.study(), bin_scenario(scenario)
    problem, truth = binned.problem, study.truth.units["effect"]
    among, means = _averaged(truth).to_numpy(), study.train.outcomes(scenario.system.composition).mean()
    result = AverageEffect(
        diagram=problem.diagram,
        biasing_variable=problem.query.given[0],
        bins={name: len(states) for name, states in problem.samples.states.items()},
        left_out=len(study.train) - problem.samples.size,
        unsupported=binned.unsupported,
        naive=float(means["y1"] - means["y0"]),
        truth=float(truth.mean()),
        binning_error=binning_error(binned, scenario),
    )
    yield result
    settings = replace(_SETTINGS, seed=scenario.seed)
    for k in DEFAULT_KS:
        point = k_point(problem, k, settings, pulse=pulse)
        effect = float(binned.effect(point.answer, among))
        yield (result := replace(result, points=(*result.points, point), effects=(*result.effects, effect)))
    # A state for each bin can carry all the confounding. Held-out likelihood settles for fewer, which leave some in.
    chosen = min(k for k in DEFAULT_KS if k >= len(binned.score_bins))
    replicates, effect = problem.learner(chosen, settings, pulse).replicates, result.effects[DEFAULT_KS.index(chosen)]
    assert replicates is not None
    half = margin(binned.effect(replicates.effects(problem.query), among), np.array(effect))
    yield replace(result, chosen=chosen, effect=effect, margin=float(half))


def average_effect(scenario: Scenario) -> AverageEffect:
    return deque(average_effect_steps(scenario), maxlen=1)[0]


def comparison_row(scenario: Scenario) -> dict[str, object]:
    """EM4CI's row in a table of models' scores."""
    started = time.perf_counter()
    try:
        result = average_effect(scenario)
    except InputError as refusal:
        return {"model": "em4ci", "trained_on": 0, "problem": str(refusal)}
    study, error = scenario.study(), result.effect - result.truth
    scored = int(study.truth.units["effect"].count())
    notes = [f"Of the signed error {error:+.4g}, binning alone causes {result.binning_error:+.4g}."]
    if result.unsupported:
        notes.append(f"No overlap for {result.unsupported:.1%} of the test units.")
    return {
        "model": "em4ci",
        "ate_error": abs(error),
        "scored": scored,
        "without_truth": len(study.test) - scored,
        "missing": 0,
        "trained_on": len(study.train) - result.left_out,
        "fit_seconds": time.perf_counter() - started,
        "problem": " ".join([f"Per-unit effects: not applicable. {NOT_PER_UNIT}", *notes]),
    }


def average_of(predictions: pd.DataFrame) -> float:
    """Another model's average effect over the same units, from a `Result`'s predictions."""
    return float(predictions["effect"][_averaged(predictions["truth"])].mean())


def _averaged(truth: pd.Series) -> pd.Series:
    """The test units that have a true effect to be held to; all of them where none has."""
    return truth.notna() | truth.isna().all()
