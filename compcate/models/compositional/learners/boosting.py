"""Boosted trees over all classes at once, with the class as a category, so that rare classes borrow from the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from compcate.arrays import FloatArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows
from compcate.models.compositional.learners.input_path import fit_path, off_path
from compcate.models.compositional.learners.power_law import PowerLaw
from compcate.models.compositional.learners.tabular import Tabular, table_of
from compcate.models.estimator import Progress

if TYPE_CHECKING:
    import lightgbm

_ROUNDS = 150
_FEWEST = 20  # rows that a class needs for a scale of its own
SETTINGS = {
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
    "feature_pre_filter": False,
    "verbosity": -1,
}


Aim = Literal["mean", "typical logarithm", "logarithm of the mean"]
"""What the trees fit. The last two take outcomes that are logarithms: one gets small outcomes right, one large."""

_OBJECTIVES: dict[Aim, dict[str, object]] = {
    "mean": {"objective": "l2"},
    "typical logarithm": {"objective": "huber"},
    # Tweedie's Newton steps are at most 2. Poisson's have no bound, and reach e^50 on outcomes with a long tail.
    "logarithm of the mean": {"objective": "tweedie", "tweedie_variance_power": 1.5, "lambda_l2": 3},
}


@dataclass(frozen=True)
class Boosting(Tabular):
    """value = path + start + offset + scale x trees. Each member is LightGBM's text for models that are averaged."""

    offset: FloatArray  # (classes,)
    scale: FloatArray  # (classes,)
    start: PowerLaw | None
    grouped: bool  # whether the class's group is a last column

    name: ClassVar[str] = "boosting"

    @cached_property
    def _boosters(self) -> list[list["lightgbm.Booster"]]:
        import lightgbm

        return [[lightgbm.Booster(model_str=text.tobytes().decode()) for text in texts] for texts in self.members]

    def of_members(self, members: slice) -> "Boosting":
        some = replace(super().of_members(members), start=self.start and self.start.of_members(members))
        vars(some)["_boosters"] = self._boosters[members]  # parsed once
        return some

    def _columns(self, rows: Rows, table: FloatArray) -> FloatArray:
        return np.column_stack([rows.component, table, *[rows.group] * self.grouped])

    def regress(self, member: int, rows: Rows, table: FloatArray) -> FloatArray:
        x = self._columns(rows, table)
        raw = np.mean([np.asarray(b.predict(x, raw_score=True, num_threads=1)) for b in self._boosters[member]], axis=0)
        start = self.start.predict(member, rows) if self.start else 0
        return start + self.offset[rows.component] + self.scale[rows.component] * raw


def fit_boosting(examples: Examples, rng: np.random.Generator, progress: Progress, aim: Aim = "mean") -> Boosting:
    import lightgbm

    rows, path = examples.rows, fit_path(examples)
    rest, offset, scale = off_path(path, examples), np.zeros(examples.n_classes), np.ones(examples.n_classes)
    if aim == "mean":
        offset[:], scale[:] = rest.mean(), rest.std() or 1.0
        for code, own in enumerate(examples.by_class):
            if len(own) >= _FEWEST:
                offset[code], scale[code] = rest[:, own].mean(), rest[:, own].std() or 1e-6 * scale[code]
    start = None if aim == "mean" else PowerLaw.fit(replace(examples, outcome=rest.mean(axis=0)))
    model = Boosting(path, [], offset, scale, start, bool(np.ptp(rows.group)))
    x = model._columns(rows, table_of(rows, examples.pooled))
    settings = SETTINGS | _OBJECTIVES[aim]
    data = lightgbm.Dataset(x, categorical_feature=[0] + [x.shape[1] - 1] * model.grouped, params=SETTINGS).construct()
    centre = np.log(np.exp(rest - rest.max()).mean()) + rest.max()  # keeps the exponentials near 1
    for member, weight in enumerate(examples.weights):
        progress(member / len(examples.weights))
        seen = np.flatnonzero(weight if weight.any() else weight + 1)
        label = (rest[member] - offset[rows.component]) / scale[rows.component]
        some = data.subset(seen.tolist()).construct()
        if start:
            label = np.exp(label - centre) if aim == "logarithm of the mean" else label - centre
            some.set_init_score(start.predict(member, rows)[seen] - centre)
        some.set_label(label[seen]).set_weight(weight[seen] + 1e-6)
        trees = lightgbm.train(settings | {"seed": int(rng.integers(2**31))}, some, _ROUNDS, keep_training_booster=True)
        model.members.append([np.frombuffer(trees.model_to_string().encode(), np.uint8)])
    return model
