"""Every model that is offered for a domain gives finite estimates there, of the size that its outcomes have.

All pairs take two minutes, and run with EVERY_PAIR=1. Otherwise the default and the linear model meet every domain,
and every model meets the queries, whose long tails and rare classes are the hardest.
"""

import os
from functools import cache

import numpy as np
import pytest

from compcate.domains import DOMAINS, get_domain
from compcate.experiments import Scenario
from compcate.models import MODELS, make_model, models_for


@cache
def study_of(domain):
    return Scenario(domain, size=100).study()


PAIRS = [
    (name, domain)
    for name in MODELS
    for domain in DOMAINS
    if os.environ.get("EVERY_PAIR") or name in ("compositional", "linear") or domain == "queries"
]


@pytest.mark.parametrize(("name", "domain"), PAIRS)
def test_a_model_gives_sane_estimates_on_a_domain(name, domain):
    study, composition = study_of(domain), get_domain(domain).composition
    offered = name in models_for(study.train)
    assert offered or name in ("front-door", "planner-cost", "x-learner", "double-ml", "causal-forest")
    if offered:
        model = make_model(name, composition=composition, quick=True).fit(study.train, overlap=False)
        table = model.predict(study.test.take(slice(100)))
        estimates = table.loc[~table["note"].str.startswith("Missing"), ["y0", "y1", "effect"]]
        assert len(estimates) >= 0.9 * len(table)
        assert np.isfinite(estimates).all(axis=None)
        largest = np.nanmax(np.abs(study.train.tree_outcomes(composition)))
        assert estimates.abs().max(axis=None) < 30 * largest
        assert estimates["effect"].abs().mean() < largest
