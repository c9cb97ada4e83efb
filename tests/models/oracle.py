"""Compositional inference written plainly: one node and one member at a time, by recursion, in NumPy.

It reads a fitted model's numbers and shares none of its arithmetic. It knows splines and networks on the plain scale,
with every anchor and with continuous or skewed noise.
"""

import numpy as np
from scipy.special import ndtr

from compcate.models.compositional.inference.propagation import noise_patterns, pattern_of


def position(scaling, code, values):
    return (np.arcsinh((values - scaling.centre[code]) / scaling.width[code]) - scaling.middle[code]) * scaling.gain[
        code
    ]


def network_at(network, member, code, values, fed):
    x = position(network.scaling, code, values)
    x[:, :-4] = 2 * x[:, :-4].clip(-4, 4)
    x[:, -4:] = 2 * x[:, -4:].clip(-network.input_margin, network.input_margin) * fed
    layer = x
    for number in (0, 2, 4):
        layer = layer @ network.weights[number][member, code] + network.weights[number + 1][member, code]
        if number < 4:
            layer = layer / (1 + np.exp(-layer))
    raw_mean, log_sd = (layer[:, :2] + layer[:, 2:] * x[:, :1] / 4).T
    along = values[:, -4:] @ network.path[member, code, int(values[0, 0])]
    return along + network.offset[code] + network.scale[code] * raw_mean, (
        network.scale[code] * np.exp(log_sd.clip(-7, 4))
    ) ** 2


def spline_at(spline, member, code, values, fed):
    spread, fit, draws = spline.spread, spline.classes[code], len(values)
    low, high, placed = spread.scaling.low[code], spread.scaling.high[code], position(spread.scaling, code, values)

    def waves(column):
        angle = np.pi / 2 * (1 + (placed[:, column] / 1.25).clip(-1, 1))
        return [np.cos(k * angle) / k**1.5 for k in range(1, 15)]

    own_atoms, input_atoms = [np.ones(draws)], [np.ones(draws)]
    for column in fit.variables:
        span = high[column] - low[column] or 1
        origin = 0 if spread.scaling.skewed[code, column] or column == 2 else (low[column] + high[column]) / 2
        held = values[:, column].clip(low[column] - 4 * span, high[column] + 4 * span)
        own_atoms += [(held - origin) / span, placed[:, column] + 1, *waves(column)]
    for column in range(-4, 0):
        line = values[:, column] / (max(abs(low[column]), abs(high[column])) or 1)
        square = np.where(np.abs(line) > 4, 8 * np.abs(line) - 16, line**2)
        input_atoms += [atom * fed for atom in (line, square, *waves(column))]
    mean = sum(
        coefficient * np.prod([own_atoms[at] for at in factors], axis=0) * input_atoms[of_inputs]
        for coefficient, factors, of_inputs in zip(fit.members[member], fit.own_factors, fit.input_factor, strict=True)
    )
    least, most, least_beside, most_beside = spline.envelope.bounds[:, code]
    along = 1.5 * values[:, -4:] @ spline.envelope.path[0, code, int(values[0, 0])]
    mean = mean.clip(np.minimum(least, least_beside + along), np.maximum(most, most_beside + along))
    sizes = np.log(np.abs([mean, mean - values[:, -4]]) + spread.floor[code])
    log_variance = np.column_stack([np.ones(draws), placed[:, :-4].clip(-1, 1), *sizes]) @ spread.slopes[code]
    return mean, np.exp(log_variance.clip(*spread.bounds[code]))


def mechanism_at(mechanism, member, code, own, inputs):
    """One component's mean and variance for each draw, given its inputs' outcomes (inputs, draws)."""
    pooled = np.zeros((inputs.shape[1], 4))
    if len(inputs):
        pooled = np.column_stack([inputs.sum(axis=0), inputs.min(axis=0), inputs.max(axis=0), inputs.mean(axis=0)])
    values = np.column_stack([np.tile(own, (len(pooled), 1)), pooled])
    learner_at = network_at if mechanism.name == "neural" else spline_at
    mean, variance = learner_at(mechanism.learner, member, code, values, bool(len(inputs)))
    link = mechanism.link.name(code)
    if link == "product":
        return mean * inputs.prod(axis=0), variance * inputs.prod(axis=0) ** 2
    return mean + {"none": 0, "sum": pooled[:, 0], "smallest": pooled[:, 1], "largest": pooled[:, 2]}[link], variance


def expected_outcomes(model, units, arm):
    """(rows, members) each component's expected outcome when each row has its own arm."""
    fitted = model.fitted_
    stack, rows = fitted.stack, fitted.features.rows(units, arm)
    normal = np.zeros((len(arm), fitted.members, 1))
    if fitted.draws > 1:
        normal = noise_patterns(fitted.members, fitted.draws, fitted.seed).transpose(2, 0, 1)[pattern_of(units.node_id)]
    feeders = {row: [] for row in range(-1, len(arm))}
    for row, parent in enumerate(units.parent):
        feeders[parent if model.composition == "hierarchical" else -1].append(row)
    result = np.empty((len(arm), fitted.members))

    def run(row, member):
        inputs = np.array([run(feeder, member) for feeder in feeders[row]]).reshape(-1, fitted.draws)
        code, noise = rows.component[row], normal[row, member]
        mean, variance = sum(
            share * np.array(mechanism_at(mechanism, member, code, rows.own[row], inputs))
            for mechanism, share in zip(stack.mechanisms, stack.shares[:, code, arm[row], member], strict=True)
            if share
        )
        mean = np.maximum(mean + stack.offset[code, arm[row]], fitted.lowest)
        result[row, member] = mean.mean()
        if stack.noises[code].name == "skewed":
            noise = stack.noises[code].quantiles[(ndtr(noise) * len(stack.noises[code].quantiles)).astype(int)]
            noise = noise - noise.mean()
        return mean + np.sqrt(variance * stack.variance_factor[code]) * noise

    for root in feeders[-1]:
        for member in range(fitted.members):
            run(root, member)
    return result
