"""Fitting where components' outcomes are measured: links, the context, learners and noise, in that order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from compcate.arrays import FloatArray
from compcate.models.compositional.data.examples import Examples, member_weights, usable_rows
from compcate.models.compositional.data.features import Features
from compcate.models.compositional.inference.fitted import Fitted
from compcate.models.compositional.links.anchors import Anchor
from compcate.models.compositional.stack import Stack
from compcate.models.compositional.support import ClassSupport
from compcate.models.compositional.training.borrowing import with_borrowed_arms
from compcate.models.compositional.training.competition import Competition, between
from compcate.models.compositional.training.context.search import find_context, interact_through_totals
from compcate.models.compositional.training.link_choice import choose_links
from compcate.models.compositional.training.misfit import common_share, disputed_share
from compcate.models.compositional.training.noise_choice import choose_noises
from compcate.models.compositional.training.shares import by_member, mixed
from compcate.models.contrast import Z_90
from compcate.models.estimator import Progress
from compcate.units import MIXED, Units

_OCCASIONAL = 50  # the kurtosis of errors that are huge in one row of 50
_LARGEST_RATIO = 100  # of one squared residual to its expected size


def fit_by_component(
    units: Units,
    features: Features,
    examples: Examples,
    learner: Any,
    links: Mapping[str, str],
    context: bool,
    members: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Fitted:
    """`examples` are those that `features` gathers from the units."""
    sharing = member_weights(len(units), members, rng)
    declared = {features.classes.index(name): link for name, link in links.items()}
    examples = examples.shared(*sharing)
    choice = choose_links(examples, declared, features.classes)
    progress(0.05)
    if context and (found := find_context(units, features, examples, choice, rng)):
        features = replace(features, context=found)
        examples = Examples.gather(units, features).shared(*sharing)
        if not choice.rough[found.used].all():
            choice = choose_links(examples, declared, features.classes, choice.hopeless)
    interact = bool(features.context and features.context.follows_arms)
    if context and not features.context:
        interact = interact_through_totals(units, features, examples, choice, rng)
    if learner == "auto" and members > 1:
        examples = examples.with_scout()
    competition = Competition(examples, choice, rng)
    competition.run(learner, between(progress, 0.1, 1))
    stack, error, variance = _stacked(competition, members)
    disputed = disputed_share(examples, competition.mechanisms, competition.held_out, variance, members, ~choice.rough)
    common = common_share(examples, error, variance) if features.context or interact else 0.0
    product = any((mechanism.link.anchor == Anchor.PRODUCT).any() for mechanism in stack.mechanisms)
    return Fitted(
        ClassSupport.learn(replace(features, product=product), units, usable_rows(units, features.composition)),
        with_borrowed_arms(stack, examples),
        members,
        draws=1,
        seed=int(rng.integers(2**31)),
        lowest=0.0 if examples.outcome.min() >= 0 else -np.inf,
        run_factor=1.0 if features.composition.feeds_inputs else _run_factor(examples, error, variance),
        misfit=min(disputed + common, 1),
        parts_interact=interact,
        parts_seen=bool((units.tree_arm == MIXED).any()),
    )


def _stacked(competition: Competition, members: int) -> tuple[Stack, FloatArray, FloatArray]:
    """The stack, and each example's held-out error under it with the variance that it expects."""
    examples, held_out, component = competition.examples, competition.held_out, competition.examples.rows.component
    if members > 1:
        shares = competition.shares()
    else:  # nothing is held out
        shares = np.array([np.bincount(component, ~np.isnan(h.mean), examples.n_classes) for h in held_out])
    # A class that was never seen has the usual shares of the learners that can tell it from others of its kind.
    lending = ("boosting", "means") if np.ptp(examples.rows.group) else ("boosting",)
    shares[:, -1] = shares @ examples.count * np.isin([each.name for each in competition.mechanisms], lending)
    shares /= shares.sum(axis=0).clip(min=1e-300)

    mean, variance = mixed(held_out, shares, component)
    error = examples.outcome - mean
    ratio = np.minimum(error**2 / variance, _LARGEST_RATIO)
    factor = (np.bincount(component, ratio, examples.n_classes) + 1) / (examples.count + 1)
    used = np.flatnonzero(shares.any(axis=1))
    mechanisms = [competition.mechanisms[at].of_members(slice(members)) for at in used]
    stack = Stack.of(mechanisms, by_member(shares[used], members, competition.rng), examples.n_arms)
    noises = choose_noises(examples, np.sign(error) * np.sqrt(ratio))
    offset = _missed_means(examples, error) * (competition.links.scale_of() == "plain")[:, None]
    return replace(stack, variance_factor=factor, noises=noises, offset=offset), error, variance * factor[component]


def _missed_means(examples: Examples, error: FloatArray) -> FloatArray:
    """(classes, arms) the mean error, in classes whose errors are now and then huge.

    A learner that also fits the variance gives such rows little weight, and so leaves a part of them out of the mean.
    """
    missed = np.zeros((examples.n_classes, examples.n_arms))
    for code, own in enumerate(examples.by_class):
        squared, arm = error[own] ** 2, examples.rows.arm[own]
        if len(own) * (squared**2).sum() > _OCCASIONAL * squared.sum() ** 2:
            missed[code] = np.bincount(arm, error[own], examples.n_arms) / (np.bincount(arm, None, examples.n_arms) + 1)
    return missed


def _run_factor(examples: Examples, error: FloatArray, variance: FloatArray) -> float:
    """The factor on the summed variances under which 90% of held-out runs fall within their 90% interval."""
    tree = np.unique(examples.tree, return_inverse=True)[1]
    return float(np.quantile(np.bincount(tree, error) ** 2 / np.bincount(tree, variance), 0.9) / Z_90**2)
