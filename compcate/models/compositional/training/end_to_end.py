"""Training the networks through whole trees, where components' outcomes are hidden."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.autograd import gradients, one_torch_thread
from compcate.models.compositional.data.examples import member_weights
from compcate.models.compositional.data.features import Features
from compcate.models.compositional.data.rows import MINIMUM, SUM, Rows
from compcate.models.compositional.data.scaling import Scaling, is_skewed
from compcate.models.compositional.inference.fitted import Fitted
from compcate.models.compositional.inference.propagation import levels_of, one_level
from compcate.models.compositional.learners.network.layers import add_prior, initial_weights, minimise
from compcate.models.compositional.learners.network.learner import Network
from compcate.models.compositional.learners.network.training import COVARIATE_MARGIN, for_all_classes
from compcate.models.compositional.links.link import Link
from compcate.models.compositional.links.plain import Scale
from compcate.models.compositional.stack import Mechanism, Stack
from compcate.models.compositional.support import ClassSupport
from compcate.models.compositional.training.tensor_trees import TensorTrees
from compcate.models.estimator import Progress
from compcate.units import Units

_STEPS = 500
_TRIAL_STEPS = 150
_BATCH_ROWS = 500
_RATE = 0.015
_INPUTS = 48  # past which the rate falls: a step of Adam moves every input's weight, and so a layer by their number
_HEADROOM = 2  # times the largest unit's outcome, which no part's exceeds
_POSITIVE_MARGIN = 1.2  # covariates are held near their range where the output is exponentiated


@dataclass(frozen=True)
class _Batch:
    trees: IntArray
    source: IntArray  # its rows among all
    parts: TensorTrees
    tree: Tensor
    root: Tensor


def likelihood_loss(mean: Tensor, log_sd: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The loss of `likelihood_gradient`, averaged over the last axis."""
    spread = log_sd.detach().exp()
    each = 0.5 * ((target - mean) * torch.exp(-log_sd)) ** 2 + log_sd
    return (each * (weight * spread / spread.mean(-1, keepdim=True))).mean(-1)


class _Problem:
    """Measured trees, cut into batches, and their loss under some weights."""

    def __init__(self, units: Units, features: Features, rng: np.random.Generator) -> None:
        self.units, self.features, self.n_classes, self.rng = units, features, len(features.classes) + 1, rng
        self.hierarchical, pools = features.composition.feeds_inputs, features.pooling.width
        self.paths = np.vstack([np.zeros(pools), np.eye(pools)[[SUM, MINIMUM]]])
        rows, total = features.rows(units, units.arm), units.tree_outcomes(features.composition)
        self.censored = np.isnan(total)
        self.total = np.where(self.censored, units.at_least, total)
        known = np.flatnonzero(~np.isnan(self.total))
        self.network = self._untrained(rows, known)
        count = max(1, min(len(known), round(units.tree_size[known].sum() / _BATCH_ROWS)))
        self.batches = [
            self._batch(rows, np.sort(part)) for part in np.array_split(rng.permutation(known), count)[:_STEPS]
        ]
        self.size = len(known)

    def _untrained(self, rows: Rows, known: IntArray) -> Network:
        """Hidden outcomes have no scale of their own, so all classes get the units' outcomes'."""
        total = self.total[known]
        scaling = Scaling.learn(rows, np.zeros((len(rows.component), self.paths.shape[1])), self.n_classes)
        positive = not self.hierarchical and is_skewed(total)
        size = 1 if self.hierarchical else self.units.tree_size[known].mean()
        spread = total.std() or abs(total.mean()) or 1.0
        if self.hierarchical:
            scaling.centre[:, scaling.pooled], scaling.width[:, scaling.pooled] = total.mean(), 10 * spread
            scaling.middle[:, scaling.pooled], scaling.gain[:, scaling.pooled] = 0, 2.5
        offset, scale = (
            (0, np.median(total[total > 0]) / size) if positive else (total.mean() / size, spread / size**0.5)
        )
        classes = np.ones(self.n_classes)
        network = Network(
            scaling, np.zeros(0), offset * classes, scale * classes, "plain", 0, COVARIATE_MARGIN, np.inf, []
        )
        if not positive:
            return network
        bound = float(np.log(_HEADROOM * total.max() / scale))
        return replace(network, head="positive", log_bound=bound, covariate_margin=_POSITIVE_MARGIN)

    def _batch(self, rows: Rows, trees: IntArray) -> _Batch:
        part, source = self.units.take_trees(trees), self.units.rows_of(trees)
        levels = levels_of(part.parent, part.height) if self.hierarchical else one_level(len(source))
        parts = TensorTrees(self.network, rows.take(source), levels, self.features.pooling)
        return _Batch(trees, source, parts, torch.tensor(part.tree), torch.tensor(part.root))

    def with_paths(self, paths: FloatArray) -> Network:
        """A member for each fixed path (members, pools). A learned path fits shallow trees and fails on deep ones."""
        network = replace(self.network, path=np.tile(paths[:, None, None], (1, self.n_classes, self.features.arms, 1)))
        return replace(network, offset=network.offset * 0) if paths.any() and self.hierarchical else network

    def predict(self, network: Network, weights: list[Tensor], batch: _Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Each tree's mean and variance (members, trees), and each row's mean (members, rows)."""
        mean, variance = batch.parts.outcomes(network, weights)
        if self.hierarchical:
            return mean[:, batch.root], variance[:, batch.root], mean
        empty = mean.new_zeros(len(mean), len(batch.trees))
        return empty.index_add(1, batch.tree, mean), empty.index_add(1, batch.tree, variance), mean

    def train(self, network: Network, unit_weights: FloatArray, steps: int, progress: Progress) -> list[FloatArray]:
        weight = torch.from_numpy(unit_weights[:, self.units.tree_unit])
        total, censored, outcome = (
            torch.tensor(self.total),
            torch.tensor(self.censored),
            torch.tensor(self.units.outcome),
        )
        some_measured = bool((~np.isnan(self.units.outcome)).any())

        def loss(weights: list[Tensor], step: int) -> Tensor:
            batch = self.batches[step % len(self.batches)]
            mean, variance, parts = self.predict(network, weights, batch)
            # A run that was cut short only pulls a prediction up to its bound.
            target = torch.where(censored[batch.trees], total[batch.trees].maximum(mean.detach()), total[batch.trees])
            misfit = likelihood_loss(mean, variance.log() / 2, target, weight[:, batch.trees])
            if some_measured:
                error = torch.where(outcome[batch.source].isnan(), 0, outcome[batch.source].nan_to_num() - parts)
                own_weight = weight[:, batch.trees][:, batch.tree] / variance.detach().mean(1, keepdim=True)
                misfit = misfit + (own_weight * error**2).sum(1) / (2 * len(batch.trees))
            return misfit.sum()

        def with_prior(weights: list[FloatArray], step: int) -> list[FloatArray]:
            found = gradients(lambda tensors: loss(tensors, step), weights)
            add_prior(found, weights, 1 / self.size, np.eye(inputs, dtype=np.float32))
            return found

        inputs, seed = network.scaling.gain.shape[1], int(self.rng.integers(2**62))
        start = initial_weights(len(weight), self.n_classes - 1, inputs, self.features.arms, seed)
        return minimise(start, with_prior, steps, _RATE * min(1, _INPUTS / inputs), progress)

    def best_path(self, progress: Progress) -> FloatArray:
        """Whether outcomes are built afresh, add up or are bounded by the least input, judged on the deepest units."""
        order = np.lexsort((self.rng.random(len(self.units)), self.units.unit_depth))
        unseen = np.isin(np.arange(len(self.units)), order[-max(1, len(order) // 5) :])
        network = self.with_paths(self.paths)
        weights = self.train(network, np.tile(~unseen, (len(self.paths), 1)).astype(float), _TRIAL_STEPS, progress)
        error, tensors = np.zeros(len(self.paths)), [torch.from_numpy(weight) for weight in weights]
        for batch in self.batches[:40]:
            judged = unseen[self.units.tree_unit[batch.trees]] & ~self.censored[batch.trees]
            error += ((self.predict(network, tensors, batch)[0].numpy() - self.total[batch.trees]) ** 2) @ judged
        return self.paths[np.nan_to_num(error, nan=np.inf).argmin()]


@one_torch_thread()
def fit_end_to_end(
    units: Units, features: Features, members: int, rng: np.random.Generator, progress: Progress
) -> Fitted:
    """Maximise the likelihood of units' outcomes. Components' outcomes count too, where there are any."""
    problem = _Problem(units, features, rng)
    path = problem.best_path(lambda done: progress(0.15 * done)) if problem.hierarchical else problem.paths[0]
    network = problem.with_paths(np.tile(path, (members, 1)))
    weights = member_weights(len(units), members, rng)[0]
    trained = problem.train(network, weights, _STEPS, lambda done: progress(0.15 + 0.85 * done))
    n_classes = problem.n_classes
    network = replace(network, weights=for_all_classes(trained, np.arange(n_classes - 1), n_classes))
    support = ClassSupport.learn(features, units, ~np.isnan(problem.total)[units.tree])
    mechanism = Mechanism(Link(np.zeros(n_classes, np.int64), Scale(), features.pooling.seen), network)
    stack = Stack.of(
        [mechanism], np.tile(support.count.sum(axis=1, keepdims=True).clip(max=1) * 1.0, (1, 1, members)), features.arms
    )
    # A class that was never seen in an arm has the outcome that it has in the arm that it knows best.
    stand_in = np.where(support.count > 0, stack.stand_in, support.count.argmax(axis=1)[:, None])
    return Fitted(support, replace(stack, stand_in=stand_in), members, draws=1, seed=0, lowest=-np.inf, run_factor=1.0)
