"""The network's own arithmetic, against torch's."""

import numpy as np
import pytest
import torch
from torch.nn.functional import silu, softplus

from compcate.models.adam import Adam
from compcate.models.compositional.learners.network.layers import add_prior, backward, forward, initial_weights
from compcate.models.compositional.learners.network.training import likelihood_gradient

ARMS = [0, 4]


def plain_loss(weights, x, target, weight, head):
    w1, b1, w2, b2, w3, b3 = weights
    out = silu(silu(x @ w1 + b1) @ w2 + b2) @ w3 + b3
    raw = out[..., :2] + out[..., 2:4] * x[..., [ARMS[0]]] / 4 + out[..., 4:6] * x[..., [ARMS[1]]] / 4
    mean, sd = raw[..., 0], raw[..., 1].clamp(-7, 4).exp()
    if head == "share":
        mean, sd = torch.exp(-0.3 * softplus(-2 * mean)), 0.1 * raw[..., 1].clamp(-3, 4).exp()
    trust = (sd / sd.mean(-1, keepdim=True)).detach()
    misfit = -torch.distributions.Normal(mean, sd).log_prob(target) * weight * trust
    prior = 2 * ((w1**2).sum(-1) + 1e-6).sqrt().sum() + ((w2**2).sum() + (w3**2).sum()) / 2
    return misfit.mean(-1).sum() + 0.01 * prior


@pytest.mark.parametrize("head", ["plain", "share"])
def test_the_gradient_is_that_of_autograd(head):
    rng = np.random.default_rng(0)
    weights = [each.astype(float) for each in initial_weights(2, 3, 6, 3, seed=0)]
    weights[4] *= 60  # so that some spreads are held at their bounds
    x, (target, weight) = rng.normal(size=(3, 6, 40)), rng.random((2, 2, 3, 40))
    axes = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    raw, trace = forward(weights, axes.T @ x, x[:, ARMS])
    found = backward(weights, trace, x[:, ARMS], likelihood_gradient(raw, head, target, weight))[0]
    add_prior(found, weights, 0.01, axes)
    tensors = [torch.tensor(each, requires_grad=True) for each in weights]
    plain_loss(
        [torch.tensor(axes) @ tensors[0], *tensors[1:]], *map(torch.tensor, (x.mT, target, weight)), head
    ).backward()
    assert (raw[..., 1, :] > 4).any()
    for ours, theirs in zip(found, tensors, strict=True):
        np.testing.assert_allclose(ours, theirs.grad, rtol=1e-6, atol=1e-8)


def test_adam_takes_the_steps_of_its_paper():
    rng = np.random.default_rng(0)
    adam, weight, mean, square = Adam([np.ones((2, 3))], memory=0.98, decay=0.3), np.ones((2, 3)), 0, 0
    for step in range(1, 30):
        gradient = rng.normal(size=(2, 3))
        mean, square = 0.9 * mean + 0.1 * gradient, 0.98 * square + 0.02 * gradient**2
        weight = weight * (1 - 0.003) - 0.01 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.98**step))
        adam.step([gradient], 0.01)
    np.testing.assert_allclose(adam.weights[0], weight, rtol=1e-6)
