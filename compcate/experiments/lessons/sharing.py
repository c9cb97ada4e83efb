"""Parts that share something: why treating the best ones one by one fails, and which runs cure it.

A shelf's sales are the sum over its products. With t = 1 for a discount,

    sales_i = 20 + 4 size_i + t_i lift_i size_i - (sum over the other products j of t_j pull_j size_j) + noise
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compcate.analysis.whatif import PartsUnknownError, WhatIf, best_parts
from compcate.analysis.wording import number
from compcate.arrays import FloatArray, IntArray
from compcate.domains.building import build_units
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, Values
from compcate.models.compositional import CompositionalModel
from compcate.progress import Progress
from compcate.units import Units

CLASSES = ("Cola", "Snack")
_LIFT, _PULL = np.array([6.0, 3.0]), np.array([1.5, 0.0])  # a cola's extra buyers come from its neighbours
PRODUCTS, BUDGET = 6, 2
_WHOLE_TRIALS, _NEW_SHELVES = 200, 20
_NOISE = 1.0
_MOST = 0.75  # of the best gain
ONE_BY_ONE, TOGETHER = "The best, one by one", "The model's advice"
NONE, SOME, MOST = "Nothing", "Part of the best gain", "Nearly the best gain"


@dataclass(frozen=True, eq=False)
class Advice:
    """`gains` has each way to choose, with its mean `promised` and `real` gain; NaN where it gives no advice."""

    mixed_trials: int
    gains: pd.DataFrame
    best: float


def _shelves(prefix: str, count: int, rng: np.random.Generator) -> Units:
    shelf, place = np.divmod(np.arange(count * PRODUCTS), PRODUCTS)
    return build_units(
        [f"{prefix}{number:04}" for number in range(count)],
        CLASSES,
        shelf,
        np.where(place, shelf * PRODUCTS, -1),
        rng.integers(len(CLASSES), size=len(shelf)),
        pd.DataFrame({"size": rng.uniform(0.5, 1.5, len(shelf)).round(2)}),
    )


def sales(shelves: Units, discount: IntArray) -> FloatArray:
    """(rows,) each product's expected sales."""
    size = shelves.covariates["size"].to_numpy()
    pulled = discount * _PULL[shelves.component] * size
    lost = np.bincount(shelves.tree, pulled)[shelves.tree] - pulled
    return 20 + 4 * size + discount * _LIFT[shelves.component] * size - lost


def _gain(shelves: Units, discount: IntArray) -> float:
    return float((sales(shelves, discount) - sales(shelves, 0 * discount)).sum() / len(shelves))


def _top(gain: FloatArray) -> IntArray:
    """(rows,) 1 for each shelf's best products within the budget, as far as they gain."""
    place = (-gain.reshape(-1, PRODUCTS)).argsort(axis=1).argsort(axis=1).ravel()
    return ((place < BUDGET) & (gain > 0)).astype(np.int64)


def trials(mixed: int, seed: int) -> Units:
    """Whole shelves discounted or not, then `mixed` shelves on which a coin decides for each product."""
    rng = np.random.default_rng([seed, 0])
    shelves = _shelves("s", _WHOLE_TRIALS + int(LESSON.control.values[-1]), rng)
    discount = np.where(shelves.tree < _WHOLE_TRIALS, shelves.tree % 2, rng.integers(2, size=len(shelves.tree)))
    sold = sales(shelves, discount) + rng.normal(0, _NOISE, len(discount))
    return replace(shelves, arm=discount, outcome=sold).take(slice(_WHOLE_TRIALS + mixed))


def _together(model: CompositionalModel, shelves: Units) -> tuple[float, float]:
    try:
        choices = [
            best_parts(WhatIf(model, shelves.take(slice(at, at + 1))), BUDGET, "more") for at in range(len(shelves))
        ]
    except PartsUnknownError:
        return np.nan, np.nan
    chosen = [name in choices[shelf].parts for name, shelf in zip(shelves.node_id, shelves.tree, strict=True)]
    return float(np.mean([choice.effect for choice in choices])), _gain(shelves, np.array(chosen, np.int64))


def _run(counts: Values, seed: int, progress: Progress) -> list[Advice]:
    def fitted(mixed: int) -> CompositionalModel:
        return CompositionalModel("additive", random_state=seed).fit(trials(mixed, seed), overlap=False)

    shelves, whole = _shelves("n", _NEW_SHELVES, np.random.default_rng([seed, 1])), fitted(0)
    own = whole.component_effects(shelves)["effect"].to_numpy()
    one_by_one = float(own @ _top(own)) / len(shelves), _gain(shelves, _top(own))
    net = (_LIFT - (PRODUCTS - 1) * _PULL)[shelves.component] * shelves.covariates["size"].to_numpy()
    found = []
    for done, mixed in enumerate(map(int, counts), 1):
        progress(done / (len(counts) + 1))
        ways = {ONE_BY_ONE: one_by_one, TOGETHER: _together(fitted(mixed) if mixed else whole, shelves)}
        found.append(Advice(mixed, pd.DataFrame(ways, ["promised", "real"]).T, _gain(shelves, _top(net))))
    return found


def _conclude(found: Advice) -> Conclusion:
    def kept(way: str) -> str:
        promised, real = (number(gain, signed=True) for gain in found.gains.loc[way])
        return f"promises **{promised}** and gives **{real}**"

    alone, real = found.gains["real"]
    best = f"The best possible is **{number(found.best, signed=True)}**."
    if np.isnan(real):
        return Conclusion(
            "Choosing one by one loses sales." if alone < 0 else "These trials cannot show what one discount does.",
            f"It {kept(ONE_BY_ONE)}. The model sees that products affect each other, and gives no advice from "
            f"whole shelves alone. {best}",
            NONE,
        )
    answer = MOST if real >= _MOST * found.best else SOME if real > 0 else NONE
    return Conclusion(
        f"The advice gives {answer.lower()}.",
        f"From {found.mixed_trials:,} mixed trials it {kept(TOGETHER)}. Choosing one by one {kept(ONE_BY_ONE)}. {best}",
        answer,
    )


LESSON: Lesson[Advice] = Lesson(
    name="Sharing",
    question="Should we just treat the parts that gain most?",
    story=(
        f"A shelf holds {PRODUCTS} products, and we may discount {BUDGET}. In {_WHOLE_TRIALS} trials a whole shelf was "
        "discounted or not, and colas gained most. But products share their customers: a cheap cola takes buyers from "
        "its neighbours, where a cheap snack finds new ones."
    ),
    guess="Now add trials in which a coin decides for each product. What will the model's advice give?",
    choices=(NONE, SOME, MOST),
    control=Control("Trials with only some products discounted", (0, 25, 100, 200)),
    idea=(
        "When parts share something, a part's own gain is not what it adds to the whole. Trials of whole units hide "
        "who took what from whom. Treating parts at random shows it."
    ),
    run=_run,
    conclude=_conclude,
)
