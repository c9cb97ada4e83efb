"""Each class's variables on a scale of its own."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.rows import FIRST_COVARIATE, LEAF, Rows
from compcate.units.trees import groups

LONG_TAIL = 7
_LONE, _FEWEST = 0.005, 20  # the share of values at each end that may stand alone, among at least this many
_REACH_OF_SIZES = 50  # times the range of the rest
_SMALL = 0.2  # the share of positive values that are small


def is_skewed(values: FloatArray, tail: float = LONG_TAIL) -> bool:
    """Whether these are sizes, of which the largest are more than `tail` times the median."""
    positive = np.sort(values[values > 0])
    sizes = len(positive) > 1 and np.count_nonzero(values < 0) <= _LONE * len(values)
    return bool(sizes and _quantile(positive, 0.99) > tail * _quantile(positive, 0.5))


def small_size(values: FloatArray) -> float:
    """Of sizes with a long tail, the one below which all are alike."""
    positive = np.sort(values[values > 0])
    return _quantile(positive, _SMALL) if len(positive) else 1.0


def _quantile(ordered: FloatArray, share: float) -> float:
    """NumPy's own takes many times as long, and this runs for every column of every class."""
    return float(ordered[round(share * (len(ordered) - 1))])


def core_range(ordered: FloatArray) -> tuple[float, float]:
    """The least and the greatest of these sorted values, but for the very few that lie far from all others."""
    lone = 1 + int(len(ordered) * _LONE)
    if len(ordered) < _FEWEST or ordered[lone] == ordered[-1 - lone]:
        return ordered[0], ordered[-1]
    low, high = ordered[lone], ordered[-1 - lone]
    reach = (high - low) * (_REACH_OF_SIZES if is_skewed(ordered[lone:-lone]) else 1)
    first, last = (
        np.searchsorted(ordered, low - min(reach, high - low)),
        np.searchsorted(ordered, high + reach, "right"),
    )
    return ordered[first], ordered[last - 1]


@dataclass(frozen=True)
class Scaling:
    """A variable's position is asinh((value - centre) / width), shifted and scaled to be -1 to 1 in training.

    That is nearly linear for most variables, and logarithmic for sizes with a long tail.
    Every array is (classes, own columns + pools).
    """

    centre: FloatArray
    width: FloatArray
    middle: FloatArray
    gain: FloatArray  # 0 for a variable that tells the class nothing
    low: FloatArray
    high: FloatArray
    levels: IntArray  # distinct values
    skewed: BoolArray
    pools: int

    @property
    def own(self) -> slice:
        return slice(self.gain.shape[1] - self.pools)

    @property
    def pooled(self) -> slice:
        return slice(self.own.stop, None)

    @classmethod
    def learn(cls, rows: Rows, pooled: FloatArray, n_classes: int, tail: float = LONG_TAIL) -> "Scaling":
        """`tail` is that of `is_skewed`, for covariates and inputs."""
        shape = (n_classes, rows.own.shape[1] + pooled.shape[1])
        centre, width, low, high = np.zeros(shape), np.ones(shape), np.zeros(shape), np.zeros(shape)
        levels, skewed = np.zeros(shape, np.int64), np.zeros(shape, bool)
        for code, own in enumerate(groups(rows.component, n_classes)):
            if not len(own):
                continue
            seen, fed = set(), own[rows.own[own, LEAF] == 0]
            blocks = rows.own[own], pooled[fed] if len(fed) else np.zeros((1, pooled.shape[1]))
            low[code], high[code] = (np.concatenate([end(each, axis=0) for each in blocks]) for end in (np.min, np.max))
            columns = [*blocks[0].T, *blocks[1].T]
            for column in np.flatnonzero(high[code] - low[code] > 1e-12 * np.abs(high[code])):
                at, values = (code, column), columns[column]
                if values.tobytes() in seen:
                    continue
                seen.add(values.tobytes())
                values = np.sort(values)
                low[at], high[at] = core_range(values)
                values = values[(low[at] <= values) & (values <= high[at])]
                levels[at] = 1 + np.count_nonzero(np.diff(values))
                skewed[at] = levels[at] > 2 and is_skewed(values, tail if column >= FIRST_COVARIATE else LONG_TAIL)
                if skewed[at]:
                    width[at] = small_size(values)
                else:
                    centre[at], width[at] = _quantile(values, 0.5), 3 * values.std()
        return cls(centre, width, np.empty(0), np.empty(0), low, high, levels, skewed, pooled.shape[1])._spanning()

    def by_ratios(self) -> "Scaling":
        """With every covariate that is always positive on a log scale, where products and quotients are straight."""
        positive = (self.low > 0) & (self.levels > 1)
        positive[:, :FIRST_COVARIATE] = positive[:, self.pooled] = False
        width = np.minimum(0.02 * self.high, np.where(self.skewed, self.width, np.inf))
        centre, width = np.where(positive, 0, self.centre), np.where(positive, width, self.width)
        return replace(self, centre=centre, width=width)._spanning()

    def _spanning(self) -> "Scaling":
        bottom, top = (np.arcsinh((end - self.centre) / self.width) for end in (self.low, self.high))
        gain = np.divide(2, top - bottom, out=np.zeros(top.shape), where=self.levels > 1)
        return replace(self, middle=(top + bottom) / 2, gain=gain)

    def position(self, values: Tensor, component: IntArray, columns: IntArray | slice | int) -> Tensor:
        """`values` is (rows, ..., columns), or (rows, ...) for one column."""
        centre, width, middle, gain = (
            per_row(array[:, columns].take(component, axis=0), values)
            for array in (self.centre, self.width, self.middle, self.gain)
        )
        scaled = ((values - centre) / width).clamp(-1e15, 1e15).float()
        # asinh, written out: torch's own is several times slower.
        size = scaled.abs()
        warped = torch.where(scaled < 0, -1.0, 1.0) * torch.log(size + torch.sqrt(size * size + 1))
        return (warped - middle.float()) * gain.float()

    def own_positions(self, rows: Rows) -> Tensor:
        """A class uses few of the table's columns, and the others are 0."""
        present = np.flatnonzero(np.bincount(rows.component))
        component, used = present if len(present) == 1 else rows.component, self.gain[present, self.own].any(axis=0)
        positions = np.zeros(rows.own.shape, np.float32)
        positions[:, used] = self.position(torch.from_numpy(rows.own[:, used]), component, np.flatnonzero(used)).numpy()
        return torch.from_numpy(positions)


def waves(position: Tensor, count: int) -> Tensor:
    """(...) -> (..., count) cosines that shrink with frequency, and level off a little outside the training range."""
    frequency = torch.arange(1.0, count + 1)
    angle = torch.pi / 2 * (1 + (position / 1.25).clamp(-1, 1))
    return torch.cos(angle[..., None] * frequency) * frequency**-1.5


def per_row(array: FloatArray, like: Tensor) -> Tensor:
    """(rows,) or (rows, columns), with axes put in after the first so that it broadcasts against `like`."""
    return torch.from_numpy(array).reshape(len(array), *[1] * (like.ndim - array.ndim), *array.shape[1:])
