"""How much choosing settings for each query gains, on queries that the model has not seen."""

import json

import numpy as np
import pandas as pd

from compcate import make_model
from compcate.analysis.metrics import gap_closed
from compcate.domains.queries import QUERY_SETTINGS, SETTINGS_FOLDER
from compcate.experiments.arm_choice import choose_arms, judge_choices
from compcate.experiments.scenario import Truth
from compcate.io.files import read_bytes

FOLDS = 4


def held_out_choices(one_arm: bool) -> pd.DataFrame:
    """Each query's settings, by a model of the other folds: of all their arms, or of a random one of each query's."""
    units, rng = QUERY_SETTINGS.sample.runs, np.random.default_rng(0)
    fold = rng.permutation(len(units)) % FOLDS
    seen = units.observe(rng.integers(units.n_arms, size=len(units))) if one_arm else units
    choices = []
    for held in range(FOLDS):
        model = make_model(composition="additive").fit(seen.take(fold != held))
        choices.append(choose_arms(QUERY_SETTINGS, model, units.take(fold == held).without_outcomes()))
    return pd.concat(choices)


def by_trying_each_arm() -> float:
    """The gap that a first run under each arm closes, judged by the later runs. What it misses is noise."""
    labels = list(QUERY_SETTINGS.arm_labels)
    lines = [read_bytes(SETTINGS_FOLDER / f"{label}.jsonl.gz").splitlines() for label in labels]
    runs = np.array([[json.loads(line)["runs_ms"] for line in arm] for arm in lines], float).T  # (runs, queries, arms)
    first, later = (pd.DataFrame(ms, columns=labels) for ms in (runs[0], runs[1:].min(axis=0)))
    return gap_closed(-later, first.idxmin(axis=1))


def main() -> None:
    truth = Truth(QUERY_SETTINGS.sample, QUERY_SETTINGS.composition)
    for one_arm in (False, True):
        print(f"Trained on {'one arm' if one_arm else 'every arm'} of each query")
        print(judge_choices(QUERY_SETTINGS, held_out_choices(one_arm), truth).round(3), end="\n\n", flush=True)
    print(f"Gap closed by running each query once under each arm: {by_trying_each_arm():.3f}")


if __name__ == "__main__":
    main()
