"""Each class's link, by the held-out error of the mean that a rough fit has under it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import LEAF, MAXIMUM, PRODUCT, SUM
from compcate.models.compositional.data.scaling import is_skewed, small_size
from compcate.models.compositional.links.anchors import Anchor
from compcate.models.compositional.links.ceiling import Ceiling
from compcate.models.compositional.links.link import LINKS, Link, anchored, rests
from compcate.models.compositional.links.log import Log
from compcate.models.compositional.links.logit import Logit
from compcate.models.compositional.links.plain import Scale
from compcate.models.compositional.training.probe import FITTED_ROWS, quick_trees, rough_fit

SCALES = ("plain", "log", "logit", "ceiling")
_ANCHORS, _SCALES = (np.array(part) for part in zip(*LINKS.values(), strict=True))
_NEEDS = {
    "plain": "inputs, and so a hierarchical composition",
    "log": "outcomes that are never negative, or never below their inputs'",
    "logit": "outcomes from 0 to 1",
    "ceiling": "a covariate or an input that its outcomes stay under and often nearly reach",
}
# Factors on a link's error. A rough fit cannot see far, so a link that goes on better is allowed to fit a little worse.
_ANCHORED = 0.98
_FOR_ANCHORS = 3.0  # nats, besides: with few rows a free slope on the inputs is poorly known, and its error compounds
_LOG_OF_LONG_TAIL, _LOG_OTHERWISE = 0.97, 1.1
_FAR_BEHIND = 1.0  # the logarithm of a ratio of errors, past which it no longer matters how far
_EXCEPTIONS = 0.01  # the share of a class's outcomes that may lie outside a scale
_FEWEST_PRODUCTS = 10
_NEWTON_STEPS = 3
_VOTES, _UNUSUAL = 5, 0.05  # rounds, and the classes' worth of belief in a link that none has
_LOG = list(LINKS).index("log")
_FEW_COVARIATES = 8
_TREES_ALLOWANCE = 1.5  # on the errors of a few quick trees that saw three quarters of the rows


@dataclass(frozen=True)
class LinkChoice:
    score: FloatArray  # (classes, links) in nats, the least being best; infinite where a link does not apply
    rough: BoolArray  # (classes,) left to trees on the log scale; see `_too_rough`
    hopeless: BoolArray  # (classes, links) so far behind that a context would not redeem them

    def best(self, scales: Collection[str] = SCALES) -> IntArray:
        """(classes,) positions in `LINKS`: the best link on one of these scales, or else the best of all."""
        score = np.where(np.isin(_SCALES, list(scales)), self.score, np.inf)
        return np.where(np.isfinite(score.min(axis=1)), score.argmin(axis=1), self.score.argmin(axis=1))

    def behind(self, scales: Collection[str]) -> FloatArray:
        """(classes,) by how many nats the best link on these scales lost."""
        return np.where(np.isin(_SCALES, list(scales)), self.score, np.inf).min(axis=1) - self.score.min(axis=1)

    def scale_of(self, scales: Collection[str] = SCALES) -> np.ndarray:
        return _SCALES[self.best(scales)]


def linked(
    examples: Examples, chosen: IntArray, classes: BoolArray, *, across_classes: bool = False
) -> Iterator[tuple[Link, Examples]]:
    """For each scale among these classes' `chosen` links, the link and the examples of the classes that have it."""
    for name in SCALES:
        on_scale = classes & (_SCALES[chosen] == name)
        own = np.flatnonzero(on_scale[examples.rows.component])
        if not len(own):
            continue
        anchor, some = _ANCHORS[chosen] * on_scale, examples.take(own) if len(own) < len(examples.fold) else examples
        scale = Logit() if name == "logit" else Scale()
        if name == "log":
            scale = Log.learn(rests(anchor, some, some.outcome)[1], across_classes=across_classes)
        elif name == "ceiling":
            scale = Ceiling.learn(some)
        yield Link(anchor, scale, examples.scaling.pools), some


def working(link: Link, examples: Examples) -> Examples:
    """What a learner fits under this link."""
    return link.working(examples, rough_means(link, examples)[0] if link.scale.name == "logit" else examples.outcome)


def rough_means(link: Link, examples: Examples) -> tuple[FloatArray, FloatArray]:
    """Each example's held-out mean by a rough fit under the link, and its residual on the link's scale."""
    size, newton = len(examples.outcome), link.scale.name == "logit"
    factor, value, residual = anchored(link.anchor, examples)[1], np.zeros(size), np.zeros(size)
    mean: FloatArray = factor / 2
    shown = np.flatnonzero(factor)
    if link.scale.name == "ceiling":
        examples = replace(examples, scaling=examples.scaling.by_ratios())
    for _ in range(_NEWTON_STEPS if newton else 1):
        target = link.working(examples, mean)
        weight = 1 / (2 + 2 * np.cosh(value[shown].clip(-5, 5))) if newton else np.ones(len(shown))
        for code, own in enumerate(target.by_class):
            if len(own):
                one, free = target.take(own), link.anchor[code] == Anchor.NONE
                value[shown[own]] = rough_fit(one, one.outcome[:, None], with_inputs=free, weight=weight[own])[:, 0]
        residual[shown] = (target.outcome - value[shown]) * weight
        mean = _restored(link, examples, value)
    return _restored(link.aimed(examples, mean), examples, value), residual


def _restored(link: Link, examples: Examples, value: FloatArray) -> FloatArray:
    given = value[None, None]
    step = link.around(examples.rows, lambda which, pooled: (given, given * 0))
    return step(np.arange(len(value)), examples.inputs)[0].ravel()


def choose_links(
    examples: Examples, declared: Mapping[int, str], classes: list[str], hopeless: BoolArray | None = None
) -> LinkChoice:
    """`declared` has the names of links by class code. Those that an earlier choice found `hopeless` are not fitted."""
    examples = examples.thinned(FITTED_ROWS)
    applies, handicap = _applicable(examples)
    for code, name in declared.items():
        at = list(LINKS).index(name)
        if not applies[code, at]:
            raise InputError(
                f"Class {quoted(classes[code])} cannot have the link {name}, which needs {_NEEDS[_SCALES[at]]}. "
                "Declare another, or leave the choice to the fit."
            )
        applies[code] = np.arange(len(LINKS)) == at
    rough = _too_rough(examples, applies[:, _LOG] & np.isfinite(handicap[:, _LOG]))
    applies[rough] = np.arange(len(LINKS)) == _LOG
    contested = applies & (applies.sum(axis=1) > 1)[:, None] & np.isfinite(handicap)
    means = np.full((len(examples.outcome), len(LINKS)), np.nan)
    hopeful = contested if hopeless is None else contested & ~hopeless
    fitted = np.where(hopeful.any(axis=1, keepdims=True), hopeful, contested)
    for at, own in enumerate(fitted.T):
        for link, some in linked(examples, np.full(len(own), at), own):
            means[own[examples.rows.component], at] = rough_means(link, some)[0]

    behind, worth = np.where(contested & ~fitted, np.inf, 0), np.zeros(len(applies))
    for code in np.flatnonzero(contested.any(axis=1)).tolist():
        own, tried = examples.by_class[code], fitted[code]
        each = _deviance(examples.outcome[own], means[own][:, tried]) + 1e-300
        total = each.sum(axis=0) * handicap[code, tried]
        # Normal errors give the number of rows; a few large errors give far fewer.
        worth[code] = min(len(own), 3 / ((each[:, total.argmin()] / each[:, total.argmin()].sum()) ** 2).sum())
        behind[code, tried] = np.log(total / total.min())
    say = worth[:, None] / 2 * behind.clip(max=_FAR_BEHIND)
    allowed = np.where(contested.any(axis=1)[:, None], contested, applies)
    score = np.where(allowed, say - _FOR_ANCHORS * (_ANCHORS != Anchor.NONE), np.inf)
    # A class whose rows cannot tell has the link that is usual among those that can: a mixture's weights, by EM.
    usual, voters = np.ones(len(LINKS)), contested.sum(axis=1) > 1
    for _ in range(_VOTES):
        belief = softmax(np.log(usual) - score[voters], axis=1)
        usual = (belief.sum(axis=0) + _UNUSUAL) / (contested[voters].sum(axis=0) + 1)
    return LinkChoice(score - np.log(usual), rough, behind > _FAR_BEHIND)


def many_covariates(examples: Examples) -> BoolArray:
    """(classes,)"""
    filled = (examples.scaling.high != 0) | (examples.scaling.low != 0)
    return filled[:, examples.rows.covariates].sum(axis=1) > _FEW_COVARIATES


def _too_rough(examples: Examples, can_log: BoolArray) -> BoolArray:
    """(classes,) those with many covariates, if their outcomes have a long tail and trees fit the logarithm as well
    as a smooth fit does.

    Trees learn these classes together, so they are judged together. A smooth learner would be slow on them, and its
    mistakes huge and too rare to show in held-out rows.
    """
    classes = can_log & many_covariates(examples)
    for link, some in linked(examples, np.full(len(classes), _LOG), classes, across_classes=True):
        held, log = some.unit % 4 == 0, working(link, some).outcome
        if is_skewed(some.outcome.clip(min=0)) and 0 < held.sum() < len(held):
            trees = quick_trees(np.column_stack([some.rows.component, some.rows.own]), log, held)[0]
            closer = np.abs(trees - log[held]) < np.abs(rough_means(link, some)[1][held]) * _TREES_ALLOWANCE
            return classes & (closer.mean() >= 0.5)
    return classes & False


def _applicable(examples: Examples) -> tuple[BoolArray, FloatArray]:
    """(classes, links) which can be, and the factor on their errors: infinite for one that only a user can choose."""
    applies, handicap = np.zeros((examples.n_classes, len(LINKS)), bool), np.ones((examples.n_classes, len(LINKS)))
    applies[:, 0], has_ceiling = True, Ceiling.learn(examples).found
    every_rest = {}
    for anchor in Anchor:
        base, factor = anchored(np.full(examples.n_classes, anchor * examples.pooled.any()), examples)
        every_rest[anchor] = np.divide(examples.outcome - base, factor, out=np.zeros(len(base)), where=factor != 0)
    for code, own in enumerate(examples.by_class):
        if not len(own):
            continue
        fed, pooled = own[examples.rows.own[own, LEAF] == 0], examples.pooled[own]
        several = bool((pooled[:, SUM] != pooled[:, MAXIMUM]).any())
        for at, (anchor, scale) in enumerate(LINKS.values()):
            if anchor != Anchor.NONE and not len(fed):
                continue
            rest = every_rest[anchor][own]
            outside: dict[str, ArrayLike] = {
                "plain": 0,
                "log": rest < 0,
                "logit": (rest < 0) | (rest > 1),
                "ceiling": not has_ceiling[code],
            }
            applies[code, at] = np.asarray(outside[scale]).mean() <= _EXCEPTIONS
            handicap[code, at] = 1 if anchor == Anchor.NONE else _ANCHORED
            if scale == "log":
                handicap[code, at] *= _LOG_OF_LONG_TAIL if is_skewed(rest.clip(min=0)) else _LOG_OTHERWISE
            same_as_sum = anchor in (Anchor.LARGEST, Anchor.SMALLEST) and not several
            cannot_follow_inputs = scale == "log" and anchor == Anchor.NONE and len(fed) > 0  # its exponent is bounded
            below_one_by_accident = scale == "logit" and not (np.isin(rest, (0, 1)).all() and rest.any())
            no_product = anchor == Anchor.PRODUCT and not _follows_product(
                examples.outcome[fed], examples.pooled[fed, PRODUCT]
            )
            if same_as_sum or cannot_follow_inputs or below_one_by_accident or no_product:
                handicap[code, at] = np.inf
    return applies, handicap


def _follows_product(outcome: FloatArray, product: FloatArray) -> bool:
    """Whether outcomes vanish with the product of their inputs, and vary less by ratio once it is taken out.

    A product that wins only because nothing fits would run away up the tree.
    """
    both = (outcome != 0) & (product != 0)
    if both.sum() < _FEWEST_PRODUCTS or np.abs(outcome[product == 0]).sum() > _EXCEPTIONS * np.abs(outcome).sum():
        return False
    return bool(np.log(np.abs(outcome[both] / product[both])).std() <= np.log(np.abs(outcome[both])).std())


def _deviance(outcome: FloatArray, means: FloatArray) -> FloatArray:
    """(rows, links) a loss that the mean minimises: for sizes Tweedie's at 1.5, between differences and ratios."""
    if np.mean(outcome < 0) > _EXCEPTIONS:
        return (means - outcome[:, None]) ** 2
    small = small_size(outcome)
    root = np.sqrt(means.clip(min=0) + small)
    return (np.sqrt(outcome.clip(min=0) + small)[:, None] - root) ** 2 / root
