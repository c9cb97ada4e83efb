"""Boosted trees over all classes at once, with the class as a category, so that rare classes borrow from the rest."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.learners.input_path import fit_path, off_path
from compcate.models.compositional.learners.power_law import PowerLaw
from compcate.models.compositional.learners.tabular import Wrapped, table_of
from compcate.models.estimator import Progress

if TYPE_CHECKING:
    import lightgbm

_ROUNDS = 150
_SETTINGS = {
    "learning_rate": 0.1,
    "num_leaves": 15,
    "min_data_in_leaf": 5,
    "min_data_per_group": 5,
    "cat_smooth": 5,
    "feature_fraction": 0.6,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Boosting(Wrapped):
    """Each member is LightGBM's text for one model, or for two where outcomes are multiplicative.

    Those two are a Poisson fit, which gets the large outcomes right, and a fit to the logarithm, which gets the
    small ones right. The prediction is their geometric mean.
    """

    offset: FloatArray  # (classes,)
    scale: FloatArray  # (classes,)
    start: PowerLaw | None  # None where outcomes are not multiplicative
    shift: float  # added before the logarithm

    @cached_property
    def _boosters(self) -> list[list["lightgbm.Booster"]]:
        import lightgbm

        return [[lightgbm.Booster(model_str=text.tobytes().decode()) for text in texts] for texts in self.members]

    def regress(self, member: int, component: IntArray, table: FloatArray) -> FloatArray:
        x = np.column_stack([component, table])
        raw = np.mean([np.asarray(b.predict(x, raw_score=True, num_threads=1)) for b in self._boosters[member]], axis=0)
        if self.start:
            raw = (np.exp(raw + self.start.predict(member, component, table)) - self.shift).clip(min=0)
        return self.offset[component] + self.scale[component] * raw


def fit_boosting(examples: Examples, rng: np.random.Generator, progress: Progress) -> Boosting:
    import lightgbm

    path, component = fit_path(examples), examples.rows.component
    rest = off_path(path, examples)
    offset, scale = np.full(examples.n_classes, rest.mean()), np.full(examples.n_classes, rest.std() or 1.0)
    start, shift = None, 0.0
    if examples.multiplicative:
        offset[:], scale[:] = 0, rest.mean()
        shift = examples.small_outcome / rest.mean()
        start = PowerLaw.fit(examples, np.log(examples.outcome / rest.mean() + shift))
    else:
        for code, own in enumerate(examples.by_class):
            if len(own) >= 20:
                offset[code], scale[code] = rest[:, own].mean(), rest[:, own].std() or 1e-6 * scale[code]
    x = np.column_stack([component, table_of(examples.rows, examples.pooled)])
    members = []
    for member, weight in enumerate(examples.weights):
        seen = weight > 0 if weight.any() else np.ones(len(weight), bool)
        y = ((rest[member] - offset[component]) / scale[component])[seen]
        targets = {"poisson": y + shift, "huber": np.log(y + shift)} if start else {"l2": y}
        first = start.predict(member, component, examples.rows.own)[seen] if start else None
        texts = []
        for objective, label in targets.items():
            progress(member / len(examples.weights))
            data = lightgbm.Dataset(
                x[seen], label, weight=weight[seen] + 1e-6, init_score=first, categorical_feature=[0]
            )
            settings = _SETTINGS | {"objective": objective, "seed": int(rng.integers(2**31))}
            texts.append(np.frombuffer(lightgbm.train(settings, data, _ROUNDS).model_to_string().encode(), np.uint8))
        members.append(texts)
    return Boosting(path, None, members, offset, scale, start, shift).with_noise(examples)
