"""A scenario as EM4CI can see it: a diagram, continuous values in bins, and the way back to the outcome's scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.overlap import propensity_of
from compcate.arrays import BoolArray, FloatArray
from compcate.diagrams import Diagram, Query
from compcate.diagrams.diagram import Edge
from compcate.em4ci import Samples
from compcate.em4ci.samples import Bins, bin_count
from compcate.errors import InputError
from compcate.experiments.em4ci.problem import Problem
from compcate.experiments.scenario import Scenario, Study
from compcate.units import CompositionLike, Units, composition_named

UNIT, TREATMENT, OUTCOME = "whole unit", "treatment", "outcome"
MOST_PARTS = 3  # each multiplies the size of the outcome's table
_PART_BINS = 2


@dataclass(frozen=True, eq=False)
class Binned:
    """The query is P(outcome | do(treatment), biasing variable). Nothing here comes from a hidden arm or the truth."""

    problem: Problem
    score_bins: Bins
    outcome_bins: Bins
    values: FloatArray  # (arm, outcome bin) the mean training outcome in the bin
    test_scores: FloatArray  # each test unit's biasing variable
    unsupported: float  # the share of test units in a bin that lacks an arm, or past the range of the training units

    def effect(self, answer: FloatArray, among: BoolArray | slice = slice(None)) -> FloatArray:
        """The test units' average effect, from an answer with axes (..., arm, score bin, outcome bin)."""
        shares = np.bincount(self.score_bins.of(self.test_scores[among]), minlength=len(self.score_bins))
        return np.einsum("...tzy,z,ty,t->...", answer, shares / shares.sum(), self.values, [-1, 1])


def bin_scenario(scenario: Scenario) -> Binned:
    """The unit itself is the latent: its tree and covariates cause the biasing variable and every outcome."""
    study, composition = scenario.study(), scenario.system.composition
    if study.train.n_arms > 2:
        raise InputError(f"EM4CI's average effect is for two arms, and this domain has {study.train.n_arms}.")
    name, scores, test_scores = _biasing_variable(scenario, study)
    arm = study.assignment["treatment"].to_numpy()
    runs = study.train.take_trees(study.train.tree_of[np.arange(len(arm)), arm])
    outcome = np.where(runs.tree_arm == arm, runs.tree_outcomes(composition), np.nan)
    measured = np.isfinite(outcome)
    runs, scores, arm, outcome = runs.take(measured), scores[measured], arm[measured], outcome[measured]
    if len(np.unique(arm)) < 2:
        raise InputError("EM4CI needs training units with a measured outcome under each arm.")

    count = bin_count(len(arm))
    score_bins, outcome_bins = Bins.equally_full(scores, count), Bins.narrow(outcome, count)
    parts, part_edges = _fixed_parts(runs, composition)
    frame = pd.DataFrame(
        {name: score_bins.of(scores), TREATMENT: arm, OUTCOME: outcome_bins.of(outcome)}
        | {part: Bins.narrow(values, _PART_BINS).of(values) for part, values in parts.items()}
    )
    edges = [(UNIT, name), (name, TREATMENT), *part_edges]
    # With parts, the latent's states are spent on what they share, so the biasing variable needs edges of its own.
    causes = (UNIT, TREATMENT, name) if parts else (UNIT, TREATMENT)
    edges += [(cause, result) for cause in causes for result in (*parts, OUTCOME)]
    diagram = Diagram.from_edges(edges, latents=[UNIT])
    problem = Problem.of(diagram, Query((OUTCOME,), (TREATMENT,), (name,)), Samples.from_frame(frame, diagram))

    means = pd.Series(outcome).groupby([frame[OUTCOME], arm]).mean().unstack()
    values = means.ffill(axis=1).bfill(axis=1).to_numpy().T  # a bin that one arm never reaches has the other's mean
    one_armed = problem.samples.tally([name, TREATMENT]).min(axis=1) == 0
    margin = np.ptp(scores) / 100
    beyond = (test_scores < scores.min() - margin) | (test_scores > scores.max() + margin)
    unsupported = float((one_armed[score_bins.of(test_scores)] | beyond).mean())
    return Binned(problem, score_bins, outcome_bins, values, test_scores, unsupported)


def _biasing_variable(scenario: Scenario, study: Study) -> tuple[str, FloatArray, FloatArray]:
    """Its name, and its value for the training and the test units."""
    domain, source = scenario.system, scenario.bias_source
    if domain.truth == "unknown":  # nobody knows what treatment followed, so its estimated chance stands in
        train, test = (propensity_of(units, study.train, seed=scenario.seed) for units in (study.train, study.test))
        return "propensity", train.to_numpy(), test.to_numpy()
    covariate = domain.bias_covariate
    name = "depth" if source == "structure" else covariate if covariate.startswith("unit_") else f"total {covariate}"
    return name, study.assignment["score"].to_numpy(), domain.bias_score(study.test, source)


def _fixed_parts(runs: Units, composition: CompositionLike) -> tuple[dict[str, FloatArray], list[Edge]]:
    """Where all units have one tree: the outcomes of the measured components nearest the root, and what they feed."""
    if np.ptp(runs.tree_size):
        return {}, []
    rows = np.lexsort((pd.factorize(runs.node_id, sort=True)[0], runs.tree)).reshape(len(runs), -1)
    parent_id = np.where(runs.parent >= 0, runs.node_id[runs.parent], "")
    if any((ids[rows] != ids[rows[0]]).any() for ids in (runs.node_id, parent_id)):
        return {}, []
    usable = np.isfinite(runs.outcome[rows]).all(axis=0)
    usable &= runs.parent[rows[0]] >= 0 if composition_named(composition).feeds_inputs else rows.shape[1] > 1
    kept = np.flatnonzero(usable)
    chosen = rows[:, kept[np.argsort(runs.depth[rows[0, kept]], kind="stable")][:MOST_PARTS]]
    names = {row: f"{runs.node_id[row]} outcome" for row in chosen[0]}
    feeds = names if composition_named(composition).feeds_inputs else {}
    edges = [(name, feeds.get(runs.parent[row], OUTCOME)) for row, name in names.items()]
    return dict(zip(names.values(), runs.outcome[chosen].T, strict=True)), edges


def binning_error(binned: Binned, scenario: Scenario) -> float:
    """How far the average effect would be off if the binned tables were known exactly. NaN without both arms.

    The test units' own runs stand for the population, each weighted by its true chance of being seen in that arm. Two
    things remain: outcomes are rounded to their bins' values, and treatment is still biased within a bin.
    """
    study = scenario.study()
    runs = study.truth.sample.runs.outcomes(scenario.system.composition).to_numpy()
    known, chances = np.isfinite(runs).all(axis=1), study.assignment.dropna().sort_values("score")
    if scenario.system.truth == "unknown" or not known.any() or chances.empty:
        return np.nan
    runs, scores = runs[known], binned.test_scores[known]
    treated = np.interp(scores, chances["score"], chances["probability"])
    stratum = np.unique(binned.score_bins.of(scores), return_inverse=True)[1]
    errors = []
    for arm, chance in enumerate((1 - treated, treated)):
        rounded = binned.values[arm, binned.outcome_bins.of(runs[:, arm])]
        means = np.bincount(stratum, chance * rounded) / np.bincount(stratum, chance)
        errors.append(means[stratum].mean() - runs[:, arm].mean())
    return float(errors[1] - errors[0])
