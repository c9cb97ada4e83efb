"""Compositional inference written plainly: one node and one member at a time, by recursion, in NumPy.

It reads a fitted neural model's numbers and shares none of its arithmetic.
"""

import numpy as np

from compcate.models.compositional.inference.propagation import noise_patterns, pattern_of


def network_at(network, member, code, own, inputs):
    """One component's mean and variance for each draw, given its inputs' outcomes (inputs, draws)."""
    pooled = np.zeros((inputs.shape[1], 4))
    if len(inputs):
        pooled = np.column_stack([inputs.sum(axis=0), inputs.min(axis=0), inputs.max(axis=0), inputs.mean(axis=0)])
    scaling = network.scaling
    values = np.column_stack([np.tile(own, (len(pooled), 1)), pooled])
    x = (np.arcsinh((values - scaling.centre[code]) / scaling.width[code]) - scaling.middle[code]) * scaling.gain[code]
    x[:, :-4] = 2 * x[:, :-4].clip(-4, 4)
    x[:, -4:] = 2 * x[:, -4:].clip(-network.input_margin, network.input_margin) * bool(len(inputs))
    layer = x
    for number in (0, 2, 4):
        layer = layer @ network.weights[number][member, code] + network.weights[number + 1][member, code]
        if number < 4:
            layer = layer / (1 + np.exp(-layer))
    raw_mean, log_sd = (layer[:, :2] + layer[:, 2:] * x[:, :1] / 4).T
    mean = pooled @ network.path[member, code, int(own[0])] + network.offset[code] + network.scale[code] * raw_mean
    return mean, (network.scale[code] * np.exp(log_sd.clip(-7, 4))) ** 2


def expected_outcomes(model, units, arm):
    """(rows, members) each component's expected outcome when each row has its own arm."""
    fitted = model.fitted_
    network, rows = fitted.stack.learners["neural"], fitted.features.rows(units, arm)
    noise = np.zeros((len(arm), fitted.members, 1))
    if fitted.draws > 1:
        noise = noise_patterns(fitted.members, fitted.draws, fitted.seed).numpy()[pattern_of(units.node_id)]
    feeders = {row: [] for row in range(-1, len(arm))}
    for row, parent in enumerate(units.parent):
        feeders[parent if model.composition == "hierarchical" else -1].append(row)
    result = np.empty((len(arm), fitted.members))

    def run(row, member):
        inputs = np.array([run(feeder, member) for feeder in feeders[row]]).reshape(-1, fitted.draws)
        code = rows.component[row]
        mean, variance = network_at(network, member, code, rows.own[row], inputs)
        mean = np.maximum(mean, fitted.lowest)
        result[row, member] = mean.mean()
        return mean + np.sqrt(variance * fitted.stack.variance_factor[code]) * noise[row, member]

    for root in feeders[-1]:
        for member in range(fitted.members):
            run(root, member)
    return result
