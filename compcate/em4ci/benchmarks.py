"""The poster's benchmarks: nine small models and three families, with tables drawn from a seed."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import isqrt, prod

import numpy as np

from compcate.arrays import FloatArray
from compcate.diagrams.diagram import MAX_VARIABLES, Diagram, Edge, Names
from compcate.diagrams.formats.dagitty import parse_dagitty
from compcate.diagrams.query import Query
from compcate.em4ci.inference.network import Network
from compcate.em4ci.samples import MAX_ROWS, MAX_STATES, Samples
from compcate.errors import InputError, LimitError, quoted

_MAX_TRUE_CELLS = 50_000_000
_EDGE_STRENGTH = 0.65  # between binary variables, an odds ratio of 13

# Each is its edges and its do variables; the outcome is Y.
_MODELS = {
    "model-1": ("W -> R -> X -> Y; W <-> X; W <-> Y", "X"),
    "model-2": ("X1 -> {R Z X2}; Z -> X2; {R X2} -> Y; X1 <-> Y; X1 <-> Z; Z <-> Y", "X1 X2"),
    "model-3": ("W -> {X Y Z}; {X Y} -> Z; W <-> X; W <-> Y; X <-> Y", "X"),
    "model-4": (
        "X1 -> {R Z X2}; Z -> {X2 X3}; X2 -> X3 -> S; {R X2 S} -> Y; X1 <-> Y; X1 <-> Z; Z <-> X3; X3 <-> Y",
        "X1 X2 X3",
    ),
    "model-5": ("Z2 -> {X Z1 Z3}; X -> Z1; {Z1 Z3} -> Y; Z2 <-> X; Z2 <-> Y; X <-> Y; X <-> Z3", "X"),
    "model-6": ("Z3 -> {X2 Z2}; X2 -> X1 -> Z1; {Z1 Z2 X2} -> Y; X2 <-> X1; X2 <-> Z2", "X1 X2"),
    "model-7": ("Z3 -> {X2 Z2}; X2 -> X1 -> Z1; {Z1 Z2 X2} -> Y; X2 <-> X1; X2 <-> Z2; Z3 <-> Z1", "X1 X2"),
    "model-8": ("W -> {X Z R}; X -> Z; {Z R} -> Y; W <-> X; W <-> Y; X <-> Y", "X"),
    "model-9": ("W -> {X R Z}; X -> Z; {R Z} -> Y; W <-> X; W <-> Y; X <-> Y; R <-> Z", "X R"),
    "back-door": ("Z -> {X Y}; X -> Y", "X"),
    "front-door": ("X -> M -> Y; X <-> Y", "X"),
    "bow": ("X -> Y; X <-> Y", "X"),
    "instrument": ("Z -> X -> Y; X <-> Y", "X"),
}


def _family(edges: list[Edge], confounded: list[Edge], do: str, outcome: str) -> tuple[Diagram, Query]:
    latents = [f"U{i}" for i in range(1, len(confounded) + 1)]
    hidden = [(latent, name) for latent, pair in zip(latents, confounded, strict=True) for name in pair]
    return Diagram.from_edges(edges + hidden, latents=latents), Query((outcome,), (do,))


def _chain(n: int) -> tuple[Diagram, Query]:
    if n < 3:
        raise InputError(f"A chain has at least 3 variables, not {n}.")
    names = [f"V{i}" for i in range(n)]
    return _family(list(pairwise(names)), list(pairwise(names[::2])), names[0], names[-1])


def _diamond(n: int) -> tuple[Diagram, Query]:
    """Four chains leave V0, and the ends of three feed the end of the fourth."""
    if n < 9 or n % 4 != 1:
        raise InputError(f"A diamond has 9, 13, 17, ... variables (four equal chains and V0), not {n}.")
    length = n // 4
    chains = [["V0", *(f"V{c * length + i + 1}" for i in range(length))] for c in range(4)]
    edges = [edge for chain in chains for edge in pairwise(chain)] + [(c[-1], f"V{n - 1}") for c in chains[:3]]
    return _family(edges, [pair for chain in chains for pair in pairwise(chain[::2])], "V0", f"V{n - 1}")


def _cone_cloud(n: int) -> tuple[Diagram, Query]:
    """A triangle with apex V0, where latents join neighbours along the base and every second variable up the sides."""
    height = isqrt(2 * n)
    if n < 6 or height * (height + 1) // 2 != n:
        raise InputError(f"A cone cloud has 6, 10, 15, 21, ... variables (a triangle), not {n}.")
    rows = [[f"V{r * (r + 1) // 2 + i}" for i in range(r + 1)] for r in range(height)]
    edges = [(below[i + side], name) for row, below in pairwise(rows) for i, name in enumerate(row) for side in (0, 1)]
    sides = [pair for side in (0, -1) for pair in pairwise(row[side] for row in rows[::-2])]
    return _family(edges, [*pairwise(rows[-1]), *sides], rows[-1][-1], "V0")


_FAMILIES: dict[str, Callable[[int], tuple[Diagram, Query]]] = {
    "chain": _chain,
    "diamond": _diamond,
    "cone-cloud": _cone_cloud,
}
MODELS: Names = tuple(_MODELS)
FAMILIES: Names = tuple(_FAMILIES)


def benchmark(name: str) -> tuple[Diagram, Query]:
    """The diagram and its query: one of MODELS, or one of FAMILIES with its size, such as `diamond-65`."""
    if name in _MODELS:
        text, do = _MODELS[name]
        return parse_dagitty(text), Query(("Y",), tuple(do.split()))
    sized = re.fullmatch(r"(.+)-([0-9]{1,9})", name)
    if not sized or sized[1] not in _FAMILIES:
        known = ", ".join([*MODELS, *(f"{family}-N" for family in FAMILIES)])
        raise InputError(f"There is no benchmark {quoted(name)}. There are {known}.")
    if int(sized[2]) > MAX_VARIABLES:
        raise LimitError(f"{name} is past the limit of {MAX_VARIABLES:,} variables.")
    return _FAMILIES[sized[1]](int(sized[2]))


def random_network(diagram: Diagram, d: int = 2, k: int = 2, seed: int = 0) -> Network:
    """A true model with d states for each observed variable and k for each latent.

    A table's log-odds are an equally strong effect of each parent, plus a random interaction. Independent random rows
    would average out over a latent's states, and leave almost no confounding at large k.
    """
    if not 2 <= d <= MAX_STATES or k < 1 or seed < 0:
        raise InputError(f"d must be from 2 to {MAX_STATES}, k at least 1 and the seed at least 0.")
    sizes = {name: k if name in diagram.latents else d for name in diagram.parents}
    shapes = {name: [sizes[axis] for axis in (*parents, name)] for name, parents in diagram.parents.items()}
    if sum(map(prod, shapes.values())) > _MAX_TRUE_CELLS:
        raise LimitError(f"At d = {d} and k = {k} the true tables have more than {_MAX_TRUE_CELLS:,} cells.")
    rng = np.random.default_rng(seed)
    tables = {name: _random_table(shape, rng)[None] for name, shape in shapes.items()}
    return Network(diagram, {name: tuple(map(str, range(size))) for name, size in sizes.items()}, tables)


def _random_table(shape: list[int], rng: np.random.Generator) -> FloatArray:
    scores = 0.4 * rng.standard_normal(shape)
    for axis in range(len(shape) - 1):
        effect = rng.standard_normal([size if i in (axis, len(shape) - 1) else 1 for i, size in enumerate(shape)])
        effect -= effect.mean(axis=axis, keepdims=True)
        effect -= effect.mean(axis=-1, keepdims=True)
        scores += _EDGE_STRENGTH * effect / (effect.std() or 1)
    weights = np.exp(scores)
    return weights / weights.sum(axis=-1, keepdims=True)


def draw_samples(network: Network, rows: int, seed: int = 0) -> Samples:
    """Samples that know all of the network's states, so that answers line up with its truth."""
    if not 1 <= rows <= MAX_ROWS:
        raise LimitError(f"The number of rows must be from 1 to {MAX_ROWS:,}, not {rows}.")
    return Samples.from_frame(network.sample(rows, seed + 1), network.diagram, network.states)


@dataclass(frozen=True)
class Deviation:
    """Mean absolute and mean relative deviation from the truth, over the cells of an answer."""

    mad: float
    mrd: float

    @classmethod
    def of(cls, estimate: FloatArray, truth: FloatArray) -> "Deviation":
        gap = np.abs(estimate - truth)
        possible = truth > 1e-12
        return cls(float(gap.mean()), float((gap[possible] / truth[possible]).mean()))
