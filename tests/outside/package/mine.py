"""Someone else's package, with one estimator and one domain. Treatment saves half of a loaf's weight in minutes."""

import numpy as np
import pandas as pd
from econml.metalearners import TLearner
from sklearn.linear_model import Ridge

import compcate

ridge = TLearner(models=Ridge())


def loaves(count=200):
    rng = np.random.default_rng(0)
    one = pd.DataFrame({"unit_id": np.arange(count), "weight": rng.uniform(1, 9, count)})
    both = pd.concat([one.assign(treatment=arm) for arm in (0, 1)], ignore_index=True)
    return both.assign(outcome=both["weight"] * (2 - both["treatment"] / 2) + rng.normal(0, 0.1, len(both)))


BAKERY = compcate.read_domain(loaves(), label="Bakery", outcome="baking time", unit="min")
