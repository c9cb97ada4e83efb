"""One score for all estimators, from outcomes alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.trust.evidence.crossfit import CrossFit
from compcate.analysis.trust.evidence.doubly_robust import doubly_robust, noise_weights, over_control
from compcate.analysis.trust.evidence.runs import Runs
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.questions.overlap import MOSTLY
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms
from compcate.arrays import FloatArray, IntArray
from compcate.models import ModelEntry
from compcate.models.propensity import DoublyRobust

_FEWEST_TO_DROP = 30  # held-out units, on which a model may be found clearly behind


@dataclass(frozen=True, eq=False)
class Ranking:
    """`table` is by model, the best first: `family`, `score`, `clearly_worse`, `factual_error`, `declined`, `units`.

    A score is the root mean square distance of held-out effects from doubly robust ones, with noisy units counting
    less. Its square is the model's weighted PEHE plus a noise that is the same for all. Where no effect can be scored
    it is NaN, and factual error decides. A model that fell clearly behind was tried on fewer `units`, and its
    figures are the best model's plus the difference between the two on those units.
    """

    table: pd.DataFrame
    constant_score: float  # of one average effect for all units
    beats_constant: bool
    unsupported: float  # the share of the scored effects that lack overlap
    unranked: Mapping[str, str]  # model: why it could not be fitted
    labels: Mapping[str, str]  # by model, the unranked too

    def _name(self, model: str) -> str:
        return f"“{self.labels[model]}”"

    @property
    def best(self) -> str:
        return str(self.table.index[0])

    def verdict(self, terms: Terms) -> Verdict:
        table, scored = self.table, bool(np.isfinite(self.constant_score))
        values = table["score" if scored else "factual_error"]
        families, family = table["family"], table["family"].iloc[0]
        rival = next((name for name in table.index if families[name] != family), None)
        sentences = [
            f"On units that it never saw, its effects are {terms.amount(values[self.best])} from what the outcomes "
            "suggest, noise included"
            if scored
            else "Too few units have a known tree under both arms to score effects. On units that it never saw, it "
            f"misses {terms.outcome} by {terms.amount(values[self.best])}"
        ]
        if rival:
            sentences[0] += (
                f", against {terms.amount(values[rival])} for the best {families[rival]} model, {self._name(rival)}"
            )
        if close := [self._name(name) for name in table.index[1:][~table["clearly_worse"].iloc[1:]]]:
            sentences.append(f"Too close to tell from it: {', '.join(close)}")
        if scored:
            sentences.append(f"One average effect for all units scores {terms.amount(self.constant_score)}")
        sentences += [
            f"{self._name(name)} could not be fitted: {why.rstrip('.')}" for name, why in self.unranked.items()
        ]
        headline = f"Use the model {self._name(self.best)}" + (
            ": a unitary model wins here." if family == "unitary" else "."
        )
        if self.unsupported > MOSTLY:
            sentences.append("Without overlap a score mostly shows how far a model agrees with the others")
            doubt = (
                f"Most units lack overlap, so no model can be shown to be best. {self._name(self.best)} scores least."
            )
            return Verdict("unknown", doubt, ". ".join(sentences) + ".")
        if scored and not self.beats_constant:
            headline += " It does not clearly beat one average effect for all units."
        return Verdict("pass" if self.beats_constant else "warning", headline, ". ".join(sentences) + ".")


def _filled(values: FloatArray) -> FloatArray:
    """Declining a unit earns a model nothing: there it is scored on its average."""
    known = ~np.isnan(values)
    return np.where(known, values, values[known].mean() if known.any() else 0.0)


def _effect_losses(runs: Runs, robust: DoublyRobust, predicted: Sequence[FloatArray]) -> FloatArray:
    """(models, units) from each model's outcomes for the units of `robust`, over the arms that can be compared."""
    target, weight = over_control(robust.scores)[:, runs.compared], noise_weights(robust)
    effects = [np.apply_along_axis(_filled, 0, over_control(each)[:, runs.compared]) for each in predicted]
    return weight * ((np.array(effects) - target) ** 2).mean(axis=2)


def _factual_losses(runs: Runs, units: IntArray, predicted: Sequence[FloatArray]) -> FloatArray:
    """(models, units)"""
    seen, outcome = runs.seen[units], runs.outcome[units]
    errors = [np.bincount(np.nonzero(seen)[0], (_filled(each[seen]) - outcome[seen]) ** 2) for each in predicted]
    return np.array(errors) / seen.sum(axis=1)


def is_behind(runs: Runs, rivals: Sequence[CrossFit], fit: CrossFit) -> bool:
    """Whether, on its folds so far, the model is clearly worse than the best of the `rivals` that ran every fold."""
    fits, among = [*(rival for rival in rivals if rival.done.all()), fit], fit.done[runs.comparable]
    if len(fits) == 1 or not runs.compared or among.sum() < _FEWEST_TO_DROP:
        return False
    predicted = [each.outcome[runs.comparable[among]] for each in fits]
    losses = _effect_losses(runs, doubly_robust(runs, fits, among), predicted)
    return _exceeds(losses[-1], losses[losses.mean(axis=1).argmin()])


def rank_models(
    runs: Runs,
    fits: Mapping[str, CrossFit],
    robust: DoublyRobust | None,
    unranked: Mapping[str, str],
    entries: Mapping[str, ModelEntry],
) -> Ranking:
    labels = {name: entry.label for name, entry in entries.items()}
    units = runs.comparable if robust else np.flatnonzero(runs.seen.any(axis=1))
    predicted, done = [fit.outcome[units] for fit in fits.values()], np.array([f.done[units] for f in fits.values()])
    factual = _factual_losses(runs, units, predicted)
    losses, complete = _effect_losses(runs, robust, predicted) if robust else factual, done.all(axis=1)
    best = np.where(complete, losses.mean(axis=1), np.inf).argmin()
    behind = (losses - losses[best]).mean(axis=1, where=done).clip(min=0)
    columns = {
        "family": [entries[name].family for name in fits],
        "score": np.sqrt(losses[best].mean() + behind) if robust else np.nan,
        "clearly_worse": ~complete | np.array([_exceeds(loss, losses[best]) for loss in losses]),
        "factual_error": np.sqrt((factual[best].mean() + (factual - factual[best]).mean(axis=1, where=done)).clip(0)),
        "declined": [(np.isnan(each) & runs.seen[units])[own].sum() for each, own in zip(predicted, done, strict=True)],
        "units": done.sum(axis=1),
    }
    table = pd.DataFrame(columns, pd.Index(list(fits), name="model")).iloc[np.lexsort((~complete, behind))]
    if not robust:
        return Ranking(table, np.nan, False, 0.0, unranked, labels)
    usual = np.average(robust.scores, axis=0, weights=noise_weights(robust))
    (constant,) = _effect_losses(runs, robust, [np.tile(usual, (len(units), 1))])
    unsupported = 1 - float(np.mean([runs.supported(arm) for arm in runs.compared]))
    return Ranking(
        table, float(np.sqrt(constant.mean())), _exceeds(constant, losses[best]), unsupported, unranked, labels
    )


def _exceeds(loss: FloatArray, least: FloatArray) -> bool:
    return Mean.of(loss - least).lower > 0
