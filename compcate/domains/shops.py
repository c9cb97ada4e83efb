"""Shops with a hidden confounder, and exact truth.

A shop is a chain: the Door counts visitors, the Shelves turn visitors into baskets, and the Till turns baskets into
sales. The treatment is an advert, which brings visitors. Nobody records the manager's skill, but a skilled manager is
likelier to advertise and also sells more for each basket. With `discount`, the advert also acts at the Till directly.
"""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from scipy.special import expit

from compcate.arrays import FloatArray
from compcate.domains.building import build_units, under_both_arms
from compcate.errors import InputError
from compcate.units import Units

DOOR, SHELVES, TILL = "Door", "Shelves", "Till"
OUTCOMES = {DOOR: "visitors", SHELVES: "baskets", TILL: "sales"}
MAX_STRENGTH, MAX_STATES = 10, 8

_LOG_ODDS = 0.3  # of advertising, for each step of strength and each standard deviation of skill
_SALES_SHARE = 0.03  # the same for sales
_DISCOUNT_SALES = 100.0
_NOISE = np.array([20.0, 5.0, 40.0])


@dataclass(frozen=True)
class Shops:
    """`strength` is how much the manager's skill matters, from 0 to 10. Skill has `states` equally likely levels."""

    strength: float = 5
    states: int = 2
    discount: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= MAX_STRENGTH:
            raise InputError(f"strength is {self.strength}; it must be from 0 to {MAX_STRENGTH}.")
        if not isinstance(self.states, Integral) or not 2 <= self.states <= MAX_STATES:
            raise InputError(f"states is {self.states}; it must be a whole number from 2 to {MAX_STATES}.")

    def observe(self, size: int, seed: int) -> Units:
        """One day of each shop, under the arm that its manager chose. The skill is left out."""
        rng = np.random.default_rng([seed, 0])
        units, levels = _shops("u", size, rng), np.arange(self.states)
        skill = ((levels - levels.mean()) / levels.std())[(rng.random(size) * self.states).astype(int)]
        treated = rng.random(size) < expit(_LOG_ODDS * self.strength * skill)
        noise = _NOISE * rng.normal(size=(size, 3))
        (both,) = under_both_arms(units, np.column_stack([self._day(units, arm, skill, noise) for arm in (0, 1)]))
        return both.take_trees(both.tree_of[np.arange(size), treated.astype(int)])

    def new_shops(self, size: int, seed: int) -> tuple[Units, pd.Series]:
        """Other shops, without outcomes, and the true effect on each one's sales, averaged over managers.

        Sales are linear in the skill and in each noise, all of which have mean 0, so their mean day is exact.
        """
        units = _shops("t", size, np.random.default_rng([seed, 1]))
        without, with_advert = (self._day(units, arm, np.zeros(size), np.zeros((size, 3))) for arm in (0, 1))
        return units, pd.Series((with_advert - without)[units.root], units.ids, name="truth")

    def _day(self, units: Units, advert: int, skill: FloatArray, noise: FloatArray) -> FloatArray:
        """(rows,) each component's outcome."""
        street, choice, price = (units.covariates[name].dropna().to_numpy() for name in ("street", "choice", "price"))
        visitors = 60 + 20 * street + advert * 2 * street**2 + noise[:, 0]
        baskets = visitors * (0.3 + 0.4 * choice / (choice + 5)) + noise[:, 1]
        sales = baskets * price * (1 + _SALES_SHARE * self.strength * skill) + noise[:, 2]
        return np.column_stack([visitors, baskets, sales + advert * self.discount * _DISCOUNT_SALES]).ravel()


def _shops(prefix: str, size: int, rng: np.random.Generator) -> Units:
    """Covariates: how busy the `street` is, how wide the `choice`, and the `price` of a basket."""
    stage = np.tile(np.arange(3), size)
    values = np.where(np.eye(3, dtype=bool)[stage], rng.uniform((1, 2, 8), (5, 10, 16), (3 * size, 3)).round(2), np.nan)
    return build_units(
        [f"{prefix}{number:05}" for number in range(1, size + 1)],
        list(OUTCOMES),
        np.repeat(np.arange(size), 3),
        np.where(stage == 2, -1, np.arange(3 * size) + 1),
        stage,
        pd.DataFrame(values, columns=["street", "choice", "price"]),
    )


def records(units: Units) -> pd.DataFrame:
    """A row per observed shop: `advert`, `visitors`, `baskets` and `sales`."""
    outcomes = {name: units.outcome[units.component == units.classes.index(part)] for part, name in OUTCOMES.items()}
    return pd.DataFrame({"advert": units.tree_arm} | outcomes, index=units.ids)
