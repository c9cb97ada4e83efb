"""Do the bounds hold, and how much of them does EM reach? On the exact distributions of random models."""

import argparse
import time
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from compcate.analysis.bounds import bounds
from compcate.arrays import FloatArray
from compcate.diagrams import Diagram, NotIdentifiableError, identify, parse_diagram
from compcate.em4ci import Samples
from compcate.em4ci.bounds import QUANTITIES, Question, inner_ranges, outer_ranges, restarts

QUESTION = Question("X", "Y", control=0, treated=1, event=1)
SHARP = ("X -> Y; X <-> Y", "Z -> X -> Y; X <-> Y", "W -> {X Y}; X -> Y; X <-> Y", "W -> {X Y}; Z -> X -> Y; X <-> Y")
_EXACT = 10**11  # samples, as counts
_LATENT_STATES = 4


def random_model(diagram: Diagram, rng: np.random.Generator) -> tuple[Samples, FloatArray]:
    """The exact distribution of a structural model with binary variables, and its true quantities.

    Every variable is a function of its parents and of a noise of its own, and all the noises are enumerated.
    """
    sizes = [_LATENT_STATES if name in diagram.latents else 3 for name in diagram.parents]
    noise = dict(zip(diagram.parents, np.indices(sizes).reshape(len(sizes), -1), strict=True))
    chance = np.prod([rng.dirichlet(np.ones(n))[own] for n, own in zip(sizes, noise.values(), strict=True)], axis=0)
    functions = {
        name: rng.integers(2, size=[3, *(_LATENT_STATES if p in diagram.latents else 2 for p in diagram.parents[name])])
        for name in diagram.observed
    }

    def world(**fixed: int) -> dict[str, np.ndarray]:
        values = dict(noise)
        for name, function in functions.items():
            natural = function[noise[name], *(values[parent] for parent in diagram.parents[name])]
            values[name] = np.full_like(natural, fixed[name]) if name in fixed else natural
        return {name: values[name] for name in diagram.observed}

    seen, y0, y1 = world(), world(X=0)["Y"], world(X=1)["Y"]
    groups = (1, 1, 1, seen["X"] * seen["Y"], (1 - seen["X"]) * (1 - seen["Y"]))
    values = (y1 - y0, y1 > y0, y1 < y0, y1 > y0, y1 > y0)
    with np.errstate(invalid="ignore"):
        truth = [(chance * group) @ value / (chance * group).sum() for group, value in zip(groups, values, strict=True)]
    return Samples.of(dict.fromkeys(seen, ("0", "1")), seen, chance * _EXACT), np.array(truth)


def unidentifiable(rng: np.random.Generator) -> Iterator[Diagram]:
    """Random diagrams of 3 to 5 observed variables and up to 3 latents."""
    while True:
        names = [str(name) for name in rng.permutation(["X", "Y", *"ABC"[: rng.integers(1, 4)]])]
        pairs = list(combinations(names, 2))
        edges, confounded = ([pair for pair in pairs if rng.random() < chance] for chance in (0.5, 0.25))
        diagram = Diagram.from_edges(edges, confounded[:3], variables=names)
        try:
            identify(diagram, "Y", "X")
        except NotIdentifiableError:
            yield diagram


def holds(diagram: Diagram, rng: np.random.Generator) -> bool:
    samples, truth = random_model(diagram, rng)
    lower, upper = outer_ranges(diagram, samples, QUESTION).ranges.T
    return bool((((lower - 1e-5 <= truth) & (truth <= upper + 1e-5)) | np.isnan(truth)).all())


def reached(diagram: Diagram, rng: np.random.Generator) -> FloatArray:
    """The share of each sharp range that the inner one spans; NaN where that is narrower than .01."""
    samples = random_model(diagram, rng)[0]
    outer = outer_ranges(diagram, samples, QUESTION)
    assert outer.is_sharp
    inner = inner_ranges(restarts(diagram, samples, QUESTION)).clip(outer.ranges[:, :1], outer.ranges[:, 1:])
    sharp = np.ptp(outer.ranges, axis=1)
    return np.nan_to_num(np.ptp(inner, axis=1)) / np.where(sharp > 0.01, sharp, np.nan)


def main(models: int, each: int) -> None:
    rng = np.random.default_rng(0)
    held = sum(holds(diagram, rng) for diagram, _ in zip(unidentifiable(rng), range(models), strict=False))
    print(f"All five true quantities lie within the outer ranges in {held} of {models} models.")
    for text in SHARP:
        shares = pd.DataFrame([reached(parse_diagram(text), rng) for _ in range(each)], columns=QUANTITIES)
        print(f"{text}: the inner range's share, over {each} models\n{shares.agg(['mean', 'min']).round(3)}")
    instrument = parse_diagram(SHARP[1])
    samples, started = random_model(instrument, rng)[0], time.process_time()
    bounds(instrument, samples, "Y", "X")
    print(f"An instrument's bounds, with their intervals: {time.process_time() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--each", type=int, default=10, help="models for each diagram with sharp bounds")
    main(**vars(parser.parse_args()))
