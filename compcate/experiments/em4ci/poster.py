"""The poster's three kinds of table, on benchmarks generated here."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from compcate.em4ci import Settings
from compcate.experiments.em4ci.problem import Problem, baseline, k_point, sweep_k

TABLES = ("plug-in", "werm", "k-hyp")
Row = dict[str, object]


def _against(name: str, problems: Sequence[Problem], k_hyp: int) -> Row:
    """Means over the problems, which differ in their seed."""
    rows = []
    for seed, problem in enumerate(problems):
        ours, theirs = k_point(problem, k_hyp, Settings(seed=seed), held_out=False), baseline(problem, name, seed)
        rows.append([ours.mad, ours.seconds, theirs.mad, theirs.seconds, baseline(problem, "naive").mad])
    columns = ["EM4CI mad", "EM4CI seconds", f"{name} mad", f"{name} seconds", "naive mad"]
    return dict(pd.DataFrame(rows, columns=columns).mean())


def plug_in_rows(seeds: int) -> Iterator[Row]:
    """Models 1 to 8: 100 samples, d = 2, k = 10, k_hyp = 16."""
    for model in range(1, 9):
        problems = [Problem.benchmark(f"model-{model}", 100, 2, 10, seed) for seed in range(seeds)]
        yield {"model": model} | _against("plug-in", problems, 16)


def werm_rows(seeds: int) -> Iterator[Row]:
    """Models 1, 8 and 9: d = 2, k = 2, k_hyp = 2."""
    for rows in (1_000, 10_000):
        for model in (1, 8, 9):
            problems = [Problem.benchmark(f"model-{model}", rows, 2, 2, seed) for seed in range(seeds)]
            yield {"model": model, "samples": rows} | _against("WERM", problems, 2)


def k_hyp_rows(largest_k: int) -> Iterator[Row]:
    """The 65-diamond: 1,000 samples, d = 2, true k of 2, 8 and 16; one restart of 50 iterations."""
    settings = Settings(prior=0.3, restarts=1, max_iter=50, tol=float("-inf"))
    for k in (2, 8, 16):
        problem = Problem.benchmark("diamond-65", 1000, 2, k)
        for point in sweep_k(problem, [2**i for i in range(1, largest_k.bit_length())], settings, held_out=False):
            measures = {name: getattr(point, name) for name in ("mad", "mrd", "log_likelihood", "bic", "seconds")}
            yield {"k": k, "k_hyp": point.k_hyp} | measures


def poster_tables(seeds: int, largest_k: int, progress: Callable[[str], None]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table's name and content, as it finishes."""
    for name, rows in zip(TABLES, (plug_in_rows(seeds), werm_rows(seeds), k_hyp_rows(largest_k)), strict=True):
        done = []
        for row in rows:
            done.append(row)
            progress(f"{name}: row {len(done)}")
        yield name, pd.DataFrame(done)
