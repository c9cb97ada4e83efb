"""Write the inputs that are named, each as KIND-SIZE.ENDING, into the current folder."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import trace_scale
from compcate.domains import get_domain
from compcate.domains.bias import observational
from compcate.domains.microservices.export import exports
from compcate.files import DATA_FOLDER
from compcate.io.files import read_text
from compcate.io.tables import table_writer

_AT_ONCE = 50_000
_MANY_CLASSES = 200


def units(domain_name, size, path):
    """One run of each unit. Rows are shuffled among each 50,000 units, and those repeat under other ids."""
    domain = get_domain(domain_name)
    with table_writer(path) as add:
        for start in range(0, size, _AT_ONCE):
            if start < 2 * _AT_ONCE or size - start < _AT_ONCE:
                runs = domain.draw(min(_AT_ONCE, size - start), start).runs
                table = observational(domain, runs, 0, "structure", start)[0].to_pandas().round(4)
                table = table.iloc[np.random.default_rng(0).permutation(len(table))]
            add(table.assign(unit_id=f"{start // _AT_ONCE}-" + table["unit_id"]))


def classes(count, path):
    """Trees of 3 to 20 nodes, where each class adds a curve of its own to the sum of its inputs."""
    rng, rows = np.random.default_rng(0), []
    level, slope, pace, gain = rng.uniform(0.2, 2, (4, _MANY_CLASSES))
    for unit in range(count):
        size, arm = rng.integers(3, 21), unit % 2
        kind, x, total = rng.integers(_MANY_CLASSES, size=size), rng.uniform(1, 5, size), np.zeros(size)
        for node in reversed(range(size)):
            c, parent = kind[node], rng.integers(node) if node else None
            total[node] += level[c] + slope[c] * np.sin(pace[c] * x[node]) + arm * gain[c] + rng.normal(0, 0.1)
            rows.append((unit, f"n{node}", "" if parent is None else f"n{parent}", f"C{c}", arm, total[node], x[node]))
            if node:
                total[parent] += total[node]
    columns = ["unit_id", "node_id", "parent_id", "component", "treatment", "outcome", "x"]
    pd.DataFrame(rows, columns=columns).to_csv(path, index=False)


def flat(count, path):
    """A row for each unit, with 100 covariates of which 20 matter."""
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(count, 100)), rng.integers(2, size=count)
    outcome = x[:, :20].sum(axis=1) + arm * np.sin(x[:, 0]) + rng.normal(size=count)
    pd.DataFrame(x).add_prefix("x").assign(treatment=arm, outcome=outcome).round(4).to_csv(path, index=False)


def _one_unit(domain, parents, path):
    parts = get_domain(domain).draw(len(parents), 1).runs.to_pandas().sample(len(parents), random_state=0)
    nodes = [f"n{node}" for node in range(len(parents))]
    parts[["component", "x"]].assign(unit_id="one", node_id=nodes, parent_id=parents).to_csv(path, index=False)


def chain(length, path):
    _one_unit("sequential", ["", *(f"n{node}" for node in range(length - 1))], path)


def star(inputs, path):
    _one_unit("branching", ["", *["n0"] * inputs], path)


def plans(count, path):
    """The shipped plans over and over, under new ids."""
    records = [json.loads(line) for line in read_text(DATA_FOLDER / "queries" / "control.jsonl.gz").splitlines()]
    path.write_text("\n".join(json.dumps(records[at % len(records)] | {"query_id": f"q{at}"}) for at in range(count)))


def _requests(arm):
    return lambda count, path: trace_scale.write(path, exports(500, 0)[arm].content, count // 1000, False)


def samples(count, path):
    """A front door from X through M to Y, and an instrument Z."""
    rng = np.random.default_rng(0)
    z, hidden = rng.random((2, count)) < 0.5
    x = rng.random(count) < 0.1 + 0.4 * z + 0.4 * hidden
    m = rng.random(count) < 0.2 + 0.6 * x
    y = rng.random(count) < 0.1 + 0.4 * m + 0.3 * hidden
    pd.DataFrame({"Z": z, "X": x, "M": m, "Y": y}).astype(int).to_csv(path, index=False)
    Path("front-door.txt").write_text("dag { Z -> X -> M -> Y; X <-> Y }")
    Path("instrument.txt").write_text("dag { Z -> X -> Y; X <-> Y }")


KINDS = {each.__name__: each for each in (classes, flat, chain, star, plans, samples)}
KINDS |= {"before": _requests(0), "after": _requests(1)}

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        kind, size = path.stem.split("-")
        KINDS[kind](int(size), path) if kind in KINDS else units(kind, int(size), path)
