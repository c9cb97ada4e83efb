"""Positivity: how much of an answer rests on combinations of states that the samples never show.

The learned network is run as it is and again under each intervention, with the same latents. Every variable that the
intervention affects is checked: do its parents' states occur in the samples, alone and together with each earlier
variable that shares a hidden cause with it? Where they do not, its table holds the prior's guess and nothing more.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray, TextArray
from compcate.diagrams.diagram import Names
from compcate.diagrams.query import Query
from compcate.em4ci.inference.network import Network
from compcate.em4ci.samples import Samples, group_rows
from compcate.errors import quoted

UNSUPPORTED_SHARE = 0.1
_DRAWS, _LEAST_DRAWS = 40_000, 8


@dataclass(frozen=True)
class Support:
    """Both have an axis for each do and given variable."""

    unseen: FloatArray  # the largest share of cases that meets one variable's table where it has no samples
    notes: TextArray  # "" where that share is small


def support(network: Network, samples: Samples, query: Query, rng: np.random.Generator) -> Support:
    diagram, graph = network.diagram, network.diagram.projection
    shape = [network.sizes[name] for name in query.conditions]
    settings = prod(shape[: len(query.do)])
    draws = settings * max(_LEAST_DRAWS, min(_DRAWS // settings, 2_000 * prod(shape) // settings))
    affected = diagram.descendants(query.do)
    natural = network.draw(draws, rng, {})
    fixed = {name: codes for name, codes in natural.items() if name not in affected}
    if query.do:
        fixed |= zip(query.do, np.unravel_index(np.arange(draws) % settings, shape[: len(query.do)]), strict=True)
    acted = network.draw(draws, rng, fixed)
    cell = np.ravel_multi_index([acted[name] for name in query.conditions], shape) if shape else np.zeros(draws, int)
    reached = np.bincount(cell, minlength=prod(shape))
    unseen, notes = np.zeros(prod(shape)), np.full(prod(shape), "", object)

    def check(codes: dict[str, IntArray], cell: IntArray, reached: IntArray) -> None:
        missing = np.flatnonzero(_never_seen(samples, codes))
        share = np.bincount(cell[missing], minlength=len(reached)) / np.maximum(reached, 1)
        for place, example in zip(*np.unique(cell[missing], return_index=True), strict=True):
            if share[place] > max(unseen[place], UNSUPPORTED_SHARE):
                states = (f"{name} = {quoted(samples.states[name][c[missing[example]]])}" for name, c in codes.items())
                notes[place] = (
                    f"unsupported: {share[place]:.0%} of it rests on states that no sample has, "
                    f"such as {' with '.join(states)}"
                )
        np.maximum(unseen, share, out=unseen)

    needed = diagram.ancestors(query.outcome + query.given, cut=query.do)
    if query.given:  # evidence that never occurs is drawn too seldom to be judged by draws
        every = np.arange(prod(shape))
        grid = dict(zip(query.conditions, np.unravel_index(every, shape), strict=True))
        check({name: grid[name] for name in query.given}, every, np.ones_like(every))
    earlier: set[str] = set()
    for name in diagram.observed:
        if name in needed and name in affected:
            parents = {parent: acted[parent] for parent in diagram.ordered(graph.parents[name])}
            check(parents, cell, reached)
            for sibling in diagram.ordered(graph.siblings[name] & earlier - parents.keys()):
                check(parents | {sibling: (acted if sibling in needed else natural)[sibling]}, cell, reached)
        earlier.add(name)
    return Support(unseen.reshape(shape), notes.reshape(shape))


def _never_seen(samples: Samples, codes: dict[str, IntArray]) -> BoolArray:
    names: Names = tuple(codes)
    rows = len(samples.counts)
    columns = [np.concatenate([samples.codes[name], codes[name]]) for name in names]
    first, group = group_rows(columns, len(columns[0]))
    return first[group[rows:]] >= rows
