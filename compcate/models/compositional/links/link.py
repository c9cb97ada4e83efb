"""A link: an anchor for each class, and a scale."""

from dataclasses import dataclass, replace

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import LEAF, Rows, Step
from compcate.models.compositional.links.anchors import Anchor, base_and_factor
from compcate.models.compositional.links.plain import Scale

LINKS = {
    "none": (Anchor.NONE, "plain"),
    "sum": (Anchor.SUM, "plain"),
    "largest": (Anchor.LARGEST, "plain"),
    "smallest": (Anchor.SMALLEST, "plain"),
    "product": (Anchor.PRODUCT, "plain"),
    "log": (Anchor.NONE, "log"),
    "sum-log": (Anchor.SUM, "log"),
    "largest-log": (Anchor.LARGEST, "log"),
    "logit": (Anchor.NONE, "logit"),
    "product-logit": (Anchor.PRODUCT, "logit"),
    "ceiling": (Anchor.NONE, "ceiling"),
}
"""By the name that users declare and are shown."""


@dataclass(frozen=True)
class Link:
    """mean = base(inputs) + factor(inputs) x scale(the learner's value)."""

    anchor: IntArray  # (classes,)
    scale: Scale
    pools: int  # that the learner sees

    def name(self, code: int) -> str:
        return next(name for name, parts in LINKS.items() if parts == (self.anchor[code], self.scale.name))

    def working(self, examples: Examples, guess: FloatArray) -> Examples:
        """What the learner is to fit, given a rough `guess` (n,) of the outcomes' means."""
        which, rest, guess = rests(self.anchor, examples, guess)
        pooled = self.scale.seen(rest.rows, np.arange(len(which)), rest.inputs[: self.pools])
        return replace(self.scale.working(rest, guess), pooled=pooled[:, 0, 0].T.copy())

    def aimed(self, examples: Examples, held_out: FloatArray) -> "Link":
        _, rest, held_out = rests(self.anchor, examples, held_out)
        return replace(self, scale=self.scale.aimed(rest.rows.component, rest.outcome, held_out))

    def around(self, rows: Rows, learner: Step) -> Step:
        """The step of the outcome, from that of the learner."""
        anchor, leaf = self.anchor[rows.component], rows.own[:, LEAF] > 0

        def step(which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
            value, variance = learner(which, self.scale.seen(rows, which, pooled[: self.pools]))
            rest, variance = self.scale.restore(rows, which, pooled, value, variance)
            base, factor = base_and_factor(anchor[which], leaf[which], pooled)
            return (
                (base + rest, variance) if isinstance(factor, float) else (base + factor * rest, factor**2 * variance)
            )

        return step


def anchored(anchor: IntArray, examples: Examples) -> tuple[FloatArray, FloatArray]:
    """Each example's base and factor, under its class's anchor (classes,)."""
    found = base_and_factor(anchor[examples.rows.component], examples.rows.own[:, LEAF] > 0, examples.inputs)
    base, factor = (np.broadcast_to(np.asarray(each).reshape(-1), len(examples.outcome)) for each in found)
    return base, factor


def rests(anchor: IntArray, examples: Examples, mean: FloatArray) -> tuple[IntArray, Examples, FloatArray]:
    """The rows that show what the anchor leaves of the outcome, those examples with that rest, and that of `mean`."""
    base, factor = anchored(anchor, examples)
    which = np.flatnonzero(factor)
    outcome, mean = ((each - base)[which] / factor[which] for each in (examples.outcome, mean))
    return which, replace(examples.take(which) if len(which) < len(base) else examples, outcome=outcome), mean
