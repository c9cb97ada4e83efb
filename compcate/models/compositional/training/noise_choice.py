"""Each class's noise, from the values that its outcomes take and the shape of its held-out residuals."""

import numpy as np

from compcate.arrays import FloatArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.noises.binary import Binary
from compcate.models.compositional.noises.continuous import Noise
from compcate.models.compositional.noises.count import Count
from compcate.models.compositional.noises.skewed import Skewed

_TO_TELL_KIND, _TO_TELL_SHAPE = 20, 100  # rows; with fewer a class has the kind of all outcomes, and normal noise
_SKEWNESS, _KURTOSIS = 1.0, 6.0  # a normal has 0 and 3
_EXCEPTIONS = 0.005  # the share of outcomes that may be no counts
_SMALL_COUNTS = 50  # whole numbers beyond this with skewed noise, like milliseconds with time-outs, are just skewed


def choose_noises(examples: Examples, residual: FloatArray) -> list[Noise]:
    """By class. `residual` (n,) is in the standard deviations that were expected."""
    return [
        _noise(examples.outcome[own] if len(own) >= _TO_TELL_KIND else examples.outcome, residual[own])
        for own in examples.by_class
    ]


def _noise(outcome: FloatArray, residual: FloatArray) -> Noise:
    whole = outcome.min() < outcome.max() and np.mean((outcome < 0) | (outcome % 1 > 0)) < _EXCEPTIONS
    if whole and outcome.max() == 1:
        return Binary()
    skewed = False
    if len(residual) >= _TO_TELL_SHAPE and residual.std() > 0:
        shape = (residual - residual.mean()) / residual.std()
        skewed = abs(np.mean(shape**3)) > _SKEWNESS or np.mean(shape**4) > _KURTOSIS
    if whole and (not skewed or np.quantile(outcome, 0.99) <= _SMALL_COUNTS):
        return Count()
    return Skewed.learn(residual) if skewed else Noise()
