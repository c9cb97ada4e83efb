"""Independent truth for the tests: random diagrams, and whole joint distributions."""

import itertools

import numpy as np

from compcate.em4ci import Diagram, Network


def random_diagram(rng, size=None):
    """Up to six observed variables, with `<->` edges and sometimes a named latent that has parents."""
    names = [f"V{i}" for i in rng.permutation(size or rng.integers(3, 7))]
    pairs = list(itertools.combinations(names, 2))
    edges = [pair for pair in pairs if rng.random() < 0.45]
    confounded = [pair for pair in pairs if rng.random() < 0.25][:4]
    latents = [names[rng.integers(len(names))]] if rng.random() < 0.3 else []
    return Diagram.from_edges(edges, confounded, latents, names)


def dirichlet_network(diagram, rng):
    sizes = {name: int(rng.integers(2, 4)) for name in diagram.parents}
    tables = {
        name: rng.dirichlet(np.full(sizes[name], 0.8), [1, *(sizes[parent] for parent in parents)])
        for name, parents in diagram.parents.items()
    }
    return Network(diagram, {name: tuple("abc"[:size]) for name, size in sizes.items()}, tables)


def margin(network, names, do=()):
    """The whole joint without the tables of `do`, summed down to `names`."""
    axis = {name: i for i, name in enumerate(network.diagram.parents)}
    operands = []
    for name, parents in network.diagram.parents.items():
        table = network.tables[name][0].astype(float)
        operands += [np.ones_like(table) if name in do else table, [axis[v] for v in (*parents, name)]]
    return np.einsum(*operands, [axis[name] for name in names])


def true_effect(network, query):
    joint = margin(network, query.variables, query.do)
    return joint / joint.sum(axis=tuple(range(len(query.conditions), joint.ndim)), keepdims=True)
