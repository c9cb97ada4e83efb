"""A class that was never seen in an arm: its outcome in the arm that it knows best, plus other classes' effect."""

from dataclasses import replace

import numpy as np

from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.stack import Stack, own_size

_ROWS = 40  # of each class, on which its effect is averaged


def with_borrowed_arms(stack: Stack, examples: Examples) -> Stack:
    """The effect is that of the class's group, or else of all classes, in proportion to what the class adds."""
    rows, arms, members = examples.rows, examples.n_arms, stack.shares.shape[3]
    count = np.bincount(rows.component * arms + rows.arm, minlength=examples.n_classes * arms).reshape(-1, arms)
    lacking = (count == 0) & count.any(axis=1, keepdims=True)
    if not lacking.any():
        return stack
    some, group = examples.thinned(_ROWS), np.zeros(len(count), np.int64)
    group[rows.component], component = rows.group, some.rows.component
    inputs, which = some.for_members(members), np.arange(len(component))
    means = np.stack([stack.prepare(some.rows.under(component * 0 + arm))(which, inputs)[0] for arm in range(arms)])
    averaging = (component == np.arange(len(count))[:, None]) / some.count.clip(min=1)[:, None]
    added, means = (averaging @ each[:, :, 0].swapaxes(1, 2) for each in (own_size(means, inputs), means))
    added = added.mean(axis=2) + 1e-300  # (arms, classes)

    stand_in, borrowed = np.where(lacking, count.argmax(axis=1)[:, None], stack.stand_in), stack.borrowed.copy()
    for code, arm in zip(*np.nonzero(lacking), strict=True):
        known = stand_in[code, arm]
        weight = np.sqrt(np.minimum(count[:, arm], count[:, known]))
        weight = weight * (group == group[code]) if weight[group == group[code]].any() else weight
        if weight.any():
            effects = means[arm] - means[known]
            relative = weight @ effects / (weight @ added[known])
            lent = effects[weight > 0] / added[known, code]
            borrowed[code, arm] = relative.clip(lent.min(initial=0), lent.max(initial=0))
    return replace(stack, stand_in=stand_in, borrowed=borrowed)
