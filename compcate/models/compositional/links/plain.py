"""The plain scale, and with it the interface of every scale."""

from dataclasses import dataclass
from typing import ClassVar, Self

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows


@dataclass(frozen=True)
class Scale:
    """The scale on which a learner works. Here the rest of the outcome is learned as it is."""

    name: ClassVar[str] = "plain"

    def working(self, examples: Examples, guess: FloatArray) -> Examples:
        """The examples with the target on this scale. `guess` (n,) is a rough fit of their means."""
        return examples

    def seen(self, rows: Rows, which: IntArray, pooled: FloatArray) -> FloatArray:
        """The pooled inputs that the learner sees, and after them any columns that this scale adds."""
        return pooled

    def restore(
        self, rows: Rows, which: IntArray, pooled: FloatArray, value: FloatArray, variance: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """From a learner's mean and variance to those of the rest of the outcome."""
        return value, variance

    def aimed(self, component: IntArray, rest: FloatArray, held_out: FloatArray) -> Self:
        """The scale under which `held_out` predictions of the `rest` are right on average."""
        return self
