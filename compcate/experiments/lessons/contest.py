"""A compositional model against a unitary one, on the same units."""

from dataclasses import dataclass

import pandas as pd

from compcate.analysis.metrics import score_effects
from compcate.experiments.hidden_confounding import UNITARY
from compcate.experiments.lessons.lesson import Conclusion
from compcate.models import make_model
from compcate.progress import Progress
from compcate.units import CompositionLike, Units

WHO = ("Both", "Only the compositional model", "Only the unitary model", "Neither")


def who(compositional: bool, unitary: bool) -> str:
    return WHO[2 * (not compositional) + (not unitary)]


def r2_text(r2: float) -> str:
    return f"{r2:.2f}".replace("-", "−")


@dataclass(frozen=True, eq=False)
class Contest:
    """`effects` has a row per test unit: the `truth`, after a column for each of the two models."""

    value: int  # of the lesson's control
    effects: pd.DataFrame

    @property
    def models(self) -> list[str]:
        """The compositional model's name, and the unitary one's."""
        return list(self.effects.columns[:2])

    def predictions(self, model: str) -> pd.DataFrame:
        return self.effects[[model, "truth"]].rename(columns={model: "effect"})

    def r2(self, model: str) -> float:
        return score_effects(self.predictions(model), self.effects["truth"]).r2

    @property
    def void(self) -> Conclusion | None:
        """Where a model gave no estimates there was no contest, and nobody won it."""
        families = zip(("compositional", "unitary"), self.models, strict=True)
        silent = [family for family, model in families if self.effects[model].isna().all()]
        if not silent:
            return None
        subject = "Neither model gave any" if len(silent) > 1 else f"The {silent[0]} model gave no"
        return Conclusion("There is nothing to compare.", f"{subject} estimate for these units. Try another seed.", "")

    def __str__(self) -> str:
        compositional, unitary = (r2_text(self.r2(model)) for model in self.models)
        return f"R² is **{compositional}** for the compositional model and **{unitary}** for the unitary one"


def effects_of_both(
    train: Units,
    test: Units,
    composition: CompositionLike,
    seed: int,
    progress: Progress,
    *,
    unitary: str = UNITARY,
    quick: bool = True,
) -> pd.DataFrame:
    """By test unit, a column of predicted effects for the compositional model, and one for the unitary."""
    parts = make_model(composition=composition, random_state=seed, quick=quick)
    whole = make_model(unitary, composition=composition, random_state=seed)
    parts.fit(train, lambda done: progress(done / 2))
    whole.fit(train, lambda done: progress((1 + done) / 2))
    return pd.DataFrame({"compositional": parts.effect(test), unitary: whole.effect(test)})
