"""Positivity: how much of an answer rests on combinations of states that the samples never or hardly show.

The learned network is run as it is and again under each intervention, with the same latents. Every variable that the
intervention affects is checked: do its parents' states occur in the samples, alone and together with each earlier
variable that shares a hidden cause with it? Where they do not, its table holds the prior's guess and nothing more.
A combination with n samples counts as lacking by 1 / (1 + n)², so thin support widens an interval by degrees.
"""

from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np

from compcate.arrays import FloatArray, IntArray, TextArray
from compcate.diagrams.query import Query
from compcate.em4ci.inference.network import Network
from compcate.em4ci.samples import Samples, group_rows
from compcate.errors import quoted

UNSUPPORTED_SHARE = 0.1
# A combination matters if this share of the cases has it, or if so many samples would. The gaps that chance leaves in a
# large table are many and small, and their errors cancel; the interval allows for those through the prior.
_LARGE_SHARE, _MANY_ROWS, _ENOUGH_DRAWS = 0.05, 50, 10
_DRAWS, _LEAST_DRAWS = 40_000, 8


@dataclass(frozen=True)
class Support:
    """Both have an axis for each do and given variable."""

    unknown: FloatArray  # the largest share of cases that meets one variable's table where it lacks samples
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
    unknown, notes = np.zeros(prod(shape)), np.full(prod(shape), "", object)

    def check(codes: dict[str, IntArray], cell: IntArray, reached: IntArray) -> None:
        first, group = group_rows([cell, *codes.values()], len(cell))
        place, seen = cell[first], _times_seen(samples, {name: column[first] for name, column in codes.items()})
        drawn = np.bincount(group)
        weight = drawn / reached[place]
        matters = (weight >= _LARGE_SHARE) | ((weight * samples.size >= _MANY_ROWS) & (drawn >= _ENOUGH_DRAWS))
        lacking = weight * matters / (1 + seen) ** 2
        share = np.bincount(place, lacking, len(reached))
        for i in np.flatnonzero(share > np.maximum(unknown, UNSUPPORTED_SHARE)):
            worst = (lacking * (place == i)).argmax()
            states = (f"{name} = {quoted(samples.states[name][c[first[worst]]])}" for name, c in codes.items())
            thin = weight[(place == i) & matters & (seen <= seen[worst])].sum()
            few = f"{seen[worst]:.0f} or fewer samples have" if seen[worst] else "no sample has"
            notes[i] = f"unsupported: {thin:.0%} of it rests on states that {few}, such as {' with '.join(states)}"
        np.maximum(unknown, share, out=unknown)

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
            if len(parents) > 2:  # a gap that runs through many small combinations shows in a pair
                for pair in combinations(parents, 2):
                    if not affected.isdisjoint(pair):
                        check({parent: parents[parent] for parent in pair}, cell, reached)
            for sibling in diagram.ordered(graph.siblings[name] & earlier - parents.keys()):
                check(parents | {sibling: (acted if sibling in needed else natural)[sibling]}, cell, reached)
        earlier.add(name)
    return Support(unknown.reshape(shape), notes.reshape(shape))


def _times_seen(samples: Samples, codes: dict[str, IntArray]) -> np.ndarray:
    rows = len(samples.counts)
    columns = [np.concatenate([samples.codes[name], column]) for name, column in codes.items()]
    first, group = group_rows(columns, len(columns[0]))
    return np.bincount(group[:rows], samples.counts, len(first))[group[rows:]]
