"""A slow release and a shifted mix at once: is the culprit found, and do the intervals cover the truth?

python -m benchmarks.trace_culprit [SEEDS]
"""

import sys

import numpy as np
import pandas as pd

from compcate import changes, read_traces
from compcate.domains.microservices.export import exports
from compcate.domains.microservices.shop import RELEASE, SALE_MIX, USUAL_MIX, draw_requests
from compcate.domains.microservices.system import factors, serve

REQUESTS = 500  # in each export
TRUE_REQUESTS = 60_000
RELEASES = {"pricing": RELEASE, "inventory": {"inventory": 2.0}, "reviews": {"reviews": 1.5}, None: {}}


def truths():
    """Each release's change in the mean, p50, p95 and p99, with both versions run under the two exports' joint mix."""
    requests = draw_requests(TRUE_REQUESTS, tuple(np.mean([USUAL_MIX, SALE_MIX], axis=0)), np.random.default_rng(0))
    roots = np.concatenate([request.parent for request in requests]) < 0
    figures = {}
    for culprit, release in RELEASES.items():
        took = np.diff(serve(requests, factors(requests, release), np.random.default_rng(1))[roots])
        figures[culprit] = np.array([took.mean(), *np.quantile(took, [0.5, 0.95, 0.99])])
    return {culprit: own - figures[None] for culprit, own in figures.items()}


def main(seeds):
    for culprit, truth in truths().items():
        rows = []
        for seed in range(seeds):
            found = changes(read_traces(*exports(REQUESTS, seed, RELEASES[culprit])).units)
            groups, overall = found.groups, found.overall
            covered = (overall["lower"] <= truth) & (truth <= overall["upper"])
            rows.append(
                {
                    "first": groups.index[0] == culprit,
                    "first unadjusted": groups["unadjusted"].idxmax() == culprit,
                    "named as clear": groups["clear"][groups["change"].abs().idxmax()],
                    **covered.add_suffix(" covered"),
                }
            )
        print(
            f"{culprit or 'no release'}: true p95 {truth[2]:+.1f} ms; of {seeds}: {pd.DataFrame(rows).sum().to_dict()}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
