"""Each class's variables on a scale of its own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.rows import FIRST_COVARIATE, LEAF, Rows
from compcate.units.trees import groups

LONG_TAIL = 7
_LONE, _FEWEST = 0.005, 20  # the share of values at each end that may stand alone, among at least this many
_REACH_OF_SIZES = 50  # times the range of the rest
_CELLS = 16_000  # positioned at a time, which keeps the work in the cache
_SMALL = 0.2  # the share of positive values that are small


def is_skewed(values: FloatArray) -> bool:
    """Whether these are sizes, of which the largest are more than `LONG_TAIL` times the median."""
    return _has_tail(np.sort(values[~np.isnan(values)]), LONG_TAIL)


def _has_tail(ordered: FloatArray, tail: float) -> bool:
    positive = ordered[ordered.searchsorted(0, "right") :]
    sizes = len(positive) > 1 and ordered.searchsorted(0) <= _LONE * len(ordered)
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
    reach = (high - low) * (_REACH_OF_SIZES if _has_tail(ordered[lone:-lone], LONG_TAIL) else 1)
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
        """`tail` takes the place of `LONG_TAIL` for covariates and inputs."""
        shape = (n_classes, rows.own.shape[1] + pooled.shape[1])
        centre, width, low, high = np.zeros(shape), np.ones(shape), np.zeros(shape), np.zeros(shape)
        levels, skewed = np.zeros(shape, np.int64), np.zeros(shape, bool)
        for code, own in enumerate(groups(rows.component, n_classes)):
            if not len(own):
                continue
            some = rows.own.take(own, axis=0).T.copy()
            seen, fed = set(), own[some[LEAF] == 0]
            blocks = some, pooled.take(fed, axis=0).T.copy() if len(fed) else np.zeros((pooled.shape[1], 1))
            low[code], high[code] = (np.concatenate([end(each, axis=1) for each in blocks]) for end in (np.min, np.max))
            columns = [*blocks[0], *blocks[1]]
            for column in np.flatnonzero(high[code] - low[code] > 1e-12 * np.abs(high[code])):
                at, values = (code, column), columns[column]
                if values.tobytes() in seen:
                    continue
                seen.add(values.tobytes())
                values = np.sort(values)
                low[at], high[at] = core_range(values)
                values = values[values.searchsorted(low[at]) : values.searchsorted(high[at], "right")]
                levels[at] = 1 + np.count_nonzero(values[1:] != values[:-1])
                skewed[at] = levels[at] > 2 and _has_tail(values, tail if column >= FIRST_COVARIATE else LONG_TAIL)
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

    @cached_property
    def _table(self) -> FloatArray:
        """(4, columns, classes)"""
        return np.array([self.centre.T, self.width.T, self.middle.T, self.gain.T])

    @cached_property
    def size(self) -> FloatArray:
        """(columns, classes) the largest magnitude in training, or 1 for a column of zeros."""
        size = np.maximum(np.abs(self.low), np.abs(self.high)).T
        return np.where(size > 0, size, 1)

    def position(self, values: FloatArray, component: IntArray, columns: IntArray | slice | int) -> FloatArray:
        """In single precision. `values` is (columns, ..., rows), or (..., rows) for one column."""
        table = self._table[:, columns].take(component, axis=-1)
        table = table.reshape(*table.shape[:-1], *[1] * (values.ndim + 1 - table.ndim), len(component))
        scaled = ((values - table[0]) / table[1]).clip(-1e15, 1e15).astype(np.float32)
        # asinh, written out: NumPy's own is several times slower on most processors.
        warped = np.copysign(np.log(np.abs(scaled) + np.sqrt(scaled * scaled + 1)), scaled)
        middle, gain = table[2:].astype(np.float32)
        return (warped - middle) * gain

    def own_positions(self, rows: Rows) -> FloatArray:
        """(own columns, rows). A class uses few of the table's columns, and the others are 0."""
        present = np.bincount(rows.component).nonzero()[0]
        used = np.flatnonzero(self.gain[present, self.own].any(axis=0))
        positions = np.zeros(rows.own.shape[::-1], np.float32)
        step = _CELLS // max(len(used), 1) + 1
        for part in (slice(start, start + step) for start in range(0, len(rows.arm), step)):
            values = np.ascontiguousarray(rows.own[part].T[used])
            positions[used, part] = self.position(values, present if len(present) == 1 else rows.component[part], used)
        return positions


def angles(position: FloatArray) -> FloatArray:
    """From 0 to pi, which they reach a little outside the training range."""
    return np.pi / 2 * (1 + (position / 1.25).clip(-1, 1))


def waves(angle: FloatArray, frequency: IntArray) -> FloatArray:
    """Cosines that shrink with their frequency."""
    pace = frequency.astype(np.float32)
    found = angle * pace
    return np.multiply(np.cos(found, out=found), pace**-1.5, out=found)
