"""One score for all estimators, from outcomes alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.trust.evidence.crossfit import CrossFit
from compcate.analysis.trust.evidence.doubly_robust import DoublyRobust
from compcate.analysis.trust.evidence.runs import Runs
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms
from compcate.arrays import FloatArray
from compcate.models import MODELS


@dataclass(frozen=True, eq=False)
class Ranking:
    """`table` is by model, the best first: `family`, `score`, `clearly_worse`, `factual_error`, `declined`.

    A score is the root mean square distance of held-out effects from doubly robust ones, with noisy units counting
    less. Its square is the model's weighted PEHE plus a noise that is the same for all. Where no effect can be scored
    it is NaN, and factual error decides.
    """

    table: pd.DataFrame
    constant_score: float  # of one average effect for all units
    beats_constant: bool
    unranked: Mapping[str, str]  # model: why it could not be fitted

    @property
    def best(self) -> str:
        return str(self.table.index[0])

    def verdict(self, terms: Terms) -> Verdict:
        table, scored = self.table, bool(np.isfinite(self.constant_score))
        values = table["score" if scored else "factual_error"]
        rival = next((name for name in table.index if MODELS[name].family != MODELS[self.best].family), None)
        sentences = [
            f"On units that it never saw, its effects are {terms.amount(values[self.best])} from what the outcomes "
            "suggest, noise included"
            if scored
            else "Too few units have a known tree under both arms to score effects. On units that it never saw, it "
            f"misses {terms.outcome} by {terms.amount(values[self.best])}"
        ]
        if rival:
            sentences[0] += (
                f", against {terms.amount(values[rival])} for the best {MODELS[rival].family} model, {_name(rival)}"
            )
        if close := [_name(name) for name in table.index[1:][~table["clearly_worse"].iloc[1:]]]:
            sentences.append(f"Too close to tell from it: {', '.join(close)}")
        if scored:
            sentences.append(f"One average effect for all units scores {terms.amount(self.constant_score)}")
        sentences += [f"{_name(name)} could not be fitted: {why.rstrip('.')}" for name, why in self.unranked.items()]
        family = MODELS[self.best].family
        headline = f"Use the model {_name(self.best)}" + (
            ": a unitary model wins here." if family == "unitary" else "."
        )
        if scored and not self.beats_constant:
            headline += " It does not clearly beat one average effect for all units."
        return Verdict("pass" if self.beats_constant else "warning", headline, ". ".join(sentences) + ".")


def _name(model: str) -> str:
    return f"“{MODELS[model].label}”"


def _filled(values: FloatArray) -> FloatArray:
    """Declining a unit earns a model nothing: there it is scored on its average."""
    known = ~np.isnan(values)
    return np.where(known, values, values[known].mean() if known.any() else 0.0)


def held_out_effects(runs: Runs, fit: CrossFit) -> FloatArray:
    """(comparable,)"""
    return fit.outcome[runs.comparable] @ [-1.0, 1.0]


def rank_models(
    runs: Runs, fits: Mapping[str, CrossFit], robust: DoublyRobust | None, unranked: Mapping[str, str]
) -> Ranking:
    predicted = [fit.outcome[runs.seen] for fit in fits.values()]
    factual = np.array([(_filled(each) - runs.outcome[runs.seen]) ** 2 for each in predicted])
    losses = factual
    if robust:
        effects = np.array([_filled(held_out_effects(runs, fit)) for fit in fits.values()])
        losses = robust.weight * (effects - robust.effect) ** 2
    least = losses[losses.mean(axis=1).argmin()]
    columns = {
        "family": [MODELS[name].family for name in fits],
        "score": np.sqrt(losses.mean(axis=1)) if robust else np.nan,
        "clearly_worse": [_exceeds(loss, least) for loss in losses],
        "factual_error": np.sqrt(factual.mean(axis=1)),
        "declined": [int(np.isnan(each).sum()) for each in predicted],
    }
    table = pd.DataFrame(columns, pd.Index(list(fits), name="model")).iloc[losses.mean(axis=1).argsort(kind="stable")]
    if not robust:
        return Ranking(table, np.nan, False, unranked)
    constant = robust.weight * (robust.effect - np.average(robust.effect, weights=robust.weight)) ** 2
    return Ranking(table, float(np.sqrt(constant.mean())), _exceeds(constant, least), unranked)


def _exceeds(loss: FloatArray, least: FloatArray) -> bool:
    return Mean.of(loss - least).lower > 0
