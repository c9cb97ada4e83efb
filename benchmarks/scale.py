"""How reading, fitting and predicting grow with the number of units, and a million units from the command line.

Each measurement is a process of its own, so that its peak memory is its own. Tables go to a temporary folder.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from compcate.domains import get_domain
from compcate.domains.bias import observational
from compcate.io.tables import table_writer
from compcate.models import make_model
from compcate.units import read_units

STEPS = ("read", "fit", "predict")
_AT_ONCE = 50_000


def write(domain_name: str, size: int, path: Path) -> None:
    """One run of each unit. Rows are shuffled among each 50,000 units, and those repeat under other ids."""
    domain = get_domain(domain_name)
    with table_writer(path) as add:
        for start in range(0, size, _AT_ONCE):
            if start < 2 * _AT_ONCE or size - start < _AT_ONCE:
                runs = domain.draw(min(_AT_ONCE, size - start), start).runs
                table = observational(domain, runs, 0, "structure", start)[0].to_pandas().round(4)
                table = table.iloc[np.random.default_rng(0).permutation(len(table))]
            add(table.assign(unit_id=f"{start // _AT_ONCE}-" + table["unit_id"]))


def steps(domain_name: str, path: Path, model_path: Path) -> None:
    model = make_model(composition=get_domain(domain_name).composition)
    moments = [time.perf_counter()]
    units = read_units(path)
    moments.append(time.perf_counter())
    model.fit(units)
    moments.append(time.perf_counter())
    model.predict(units)
    moments.append(time.perf_counter())
    model.save(model_path)
    print(json.dumps({"rows": len(units.tree), **dict(zip(STEPS, np.diff(moments).tolist(), strict=True))}))


def measured(*arguments: object) -> tuple[str, float, float]:
    """Run Python, and return its output, its seconds and its peak memory in GB."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    return output, time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def call(function: str, domain: str, *arguments: object) -> tuple[str, float, float]:
    return measured("-m", "benchmarks.scale", "--domain", domain, f"--{function}", *arguments)


def report(domain: str, sizes: list[int], chunked: int, folder: Path) -> None:
    table, model, results = folder / "units.csv", folder / "model", []
    print(
        "| Units | Rows | Read (s) | Fit (s) | Predict (s) | Peak memory (GB) |\n| --- | --- | --- | --- | --- | --- |"
    )
    for size in sizes:
        call("write", domain, size, table)
        output, _, memory = call("steps", domain, table, model)
        results.append(result := json.loads(output))
        seconds = " | ".join(f"{result[step]:.2f}" for step in STEPS)
        print(f"| {size:,} | {result['rows']:,} | {seconds} | {memory:.2f} |", flush=True)
    growth = " | ".join(f"×{results[-1][name] / results[0][name]:.1f}" for name in ("rows", *STEPS))
    print(f"| ×{sizes[-1] / sizes[0]:g} | {growth} | |", flush=True)
    if chunked:
        call("write", domain, chunked, table)
        _, seconds_taken, memory = measured("-m", "compcate", "predict", model, table, "--out", folder / "effects.csv")
        with (folder / "effects.csv").open() as effects:
            written = sum(1 for _ in effects) - 1
        print(
            f"\n`compcate predict` wrote {written:,} effects from {table.stat().st_size / 1e6:,.0f} MB of CSV "
            f"in {seconds_taken:.0f} s, with {memory:.2f} GB at its peak."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--domain", default="branching", help="a synthetic domain")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--chunked", type=int, default=1_000_000, help="units for the command line; 0 leaves it out")
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--steps", nargs=2, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write(options.domain, int(options.write[0]), Path(options.write[1]))
    elif options.steps:
        steps(options.domain, *options.steps)
    else:
        with tempfile.TemporaryDirectory() as folder:
            report(options.domain, options.sizes, options.chunked, Path(folder))


if __name__ == "__main__":
    main()
