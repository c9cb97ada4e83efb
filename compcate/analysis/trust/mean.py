"""The mean of a value over units, with a 90% interval."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from compcate.analysis.wording import Terms, number
from compcate.arrays import FloatArray


@dataclass(frozen=True)
class Mean:
    value: float
    lower: float
    upper: float
    error: float  # the standard error

    @classmethod
    def of(cls, values: FloatArray) -> "Mean":
        """Student's interval, stretched towards a long tail by Hall's (1992) correction for skewness."""
        mean, size = float(values.mean()), len(values)
        error = float(values.std(ddof=1) / np.sqrt(size))
        if error <= 1e-12 * abs(mean):
            return cls(mean, mean, mean, 0.0)
        skew = np.mean(((values - mean) / values.std()) ** 3) / np.sqrt(size)
        ends = stdtrit(size - 1, np.array([0.05, 0.95]))
        corrected = 3 * (np.cbrt(1 + skew * (ends - skew / 6)) - 1) / skew if abs(skew) > 1e-9 else ends
        bounds = mean - error * np.concatenate([ends, corrected])
        return cls(mean, float(bounds.min()), float(bounds.max()), error)

    @property
    def excludes_zero(self) -> bool:
        return self.lower > 0 or self.upper < 0

    def words(self, terms: Terms) -> str:
        ends = f"{number(self.lower, signed=True)} to {number(self.upper, signed=True)}"
        return f"{terms.amount(self.value, signed=True)} (90% interval {ends})"
