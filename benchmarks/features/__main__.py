"""Processor time and peak memory of each feature, at its usual size and at ten times that.

    python -m benchmarks.features [--release CHECKOUT] [--usual] [WORD]...

Each figure is a process of its own, on one thread. With a checkout of the first release, the rows that have a target
are measured there too. Words choose rows by name.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
_INPUT = re.compile(r"\.\./([a-z]+-\d+\.\w+)")
_QUICK, _REPEATS = 4, 3  # a run of under so many seconds is made this often, and the least time is kept
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Feature:
    """`line` is a command's, or a function of in_python.py after "python", with {} for the size."""

    name: str
    size: int
    of: str
    line: str
    first: str = ""  # a command that it needs to have run, which is not timed
    tenfold: bool = True
    target: float = 0  # in seconds, or as a share of `beside`
    beside: str = ""  # "release", or a peer's line


_FIT = "fit ../branching-2000.csv --composition hierarchical --out model"
_TRACES = "traces --control ../before-{}.json --treated ../after-{}.json --out traces-{}.csv"
_SCRIPT = "script ../branching-2000.csv"

# fmt: off
_CHECK = "check ../{}-{{}}.csv --composition {}"
_WHAT_IF = "whatif --model chains --units ../chain-{}.csv "
_CHAINS = "fit ../sequential-2000.csv --composition hierarchical --out chains"
_LONG = "predict model ../branching-{}.csv --out effects.csv"

FEATURES = [
    Feature("`fit`", 2_000, "units", _FIT.replace("2000", "{}").replace("model", "fitted"), target=1, beside=_SCRIPT),
    Feature("`fit`, 200 classes", 2_000, "units", "fit ../classes-{}.csv --composition hierarchical --out fitted",
            target=1 / 4, beside="release"),
    Feature("`fit`, a flat table", 2_000, "rows of 100 columns", "fit ../flat-{}.csv --out fitted"),
    Feature("`fit` on units' outcomes alone", 2_000, "units",
            "fit ../branching-{}.csv --composition hierarchical --model hidden-outcomes --out fitted"),
    Feature("Fit and predict, in Python", 10_000, "units", "python fit_and_predict ../branching-{}.csv",
            target=0.12, beside="python x_learner ../branching-10000.csv"),
    Feature("`predict`", 400, "units", "predict model ../branching-{}.csv", _FIT, target=0.6, beside=_SCRIPT),
    Feature("`predict`, a long file", 100_000, "units", _LONG, _FIT),
    Feature("`predict`, the longest", 1_000_000, "units", _LONG, _FIT, tenfold=False, target=1 / 3, beside="release"),
    Feature("`predict --components`", 2_000, "units", _LONG + " --components parts.csv", _FIT),
    Feature("`choose`", 400, "units", "choose model ../branching-{}.csv --better more", _FIT),
    Feature("`check`", 2_000, "units", _CHECK.format("branching", "hierarchical"), target=1 / 3, beside="release"),
    Feature("`check`, manufacturing", 2_000, "units", _CHECK.format("manufacturing", "hierarchical"),
            tenfold=False, target=1 / 3, beside="release"),
    Feature("`check`, query plans", 1_200, "units", _CHECK.format("queries", "additive"),
            tenfold=False, target=1 / 3, beside="release"),
    Feature("A what-if edit, in Python", 100, "nodes in a chain", "python edit chains ../chain-{}.csv", _CHAINS,
            target=0.03),
    Feature("`whatif --show contributions`", 30, "nodes in a chain", _WHAT_IF + "--show contributions", _CHAINS),
    Feature("`whatif --curve`", 100, "nodes in a chain", _WHAT_IF + "--curve n50 x", _CHAINS),
    Feature("`whatif --budget 5`", 1_000, "inputs", "whatif --model model --units ../star-{}.csv --budget 5 "
            "--better less", _FIT, target=2),
    Feature("`plans`", 1_000, "plans", "plans --control ../plans-{}.jsonl"),
    Feature("`traces`", 1_000, "requests", _TRACES),
    Feature("`changes`", 1_000, "requests", "changes traces-{}.csv", _TRACES),
    Feature("`retime`", 1_000, "requests", "retime traces-{}.csv --speed-up pricing=50", _TRACES),
    Feature("`simulate`", 2_000, "units", "simulate branching --size {}"),
    Feature("`compare`", 2_000, "units", "compare branching --size {} --fresh"),
    Feature("`sweep bias`, our model", 2_000, "units",
            "sweep bias branching --size {} --model compositional --seeds 1 --fresh"),
    Feature("`effect`", 2_000, "samples", "effect ../front-door.txt ../samples-{}.csv --do X --outcome Y"),
    Feature("`bounds`", 2_000, "samples", "bounds ../instrument.txt ../samples-{}.csv --do X --outcome Y"),
    Feature("The 65-diamond to k_hyp 64, in Python", 1_000, "samples", "python diamond {}",
            target=1 / 2, beside="release"),
]
# fmt: on


def process(arguments: list[object], checkout: Path, folder: Path) -> tuple[float, float, str]:
    """Processor seconds, peak gigabytes and the last line written."""
    folder.mkdir(exist_ok=True)
    settings = os.environ | _ONE_THREAD | {"PYTHONPATH": str(checkout), "COMPCATE_CACHE": str(folder / "cache")}
    command = [sys.executable, "-P", *map(str, arguments)]
    with (folder / "log").open("w") as log:
        started = subprocess.Popen(command, cwd=folder, env=settings, stdout=log, stderr=log)
        _, status, usage = os.wait4(started.pid, 0)
    said = (folder / "log").read_text()
    if status:
        sys.exit(f"{shlex.join(command)} failed:\n{said[-2000:]}")
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return usage.ru_utime + usage.ru_stime, peak, said.strip().rpartition("\n")[2]


@cache
def measured(line: str, checkout: Path, folder: Path, repeats: int = _REPEATS) -> tuple[float, float]:
    """Processor seconds and peak gigabytes. Inputs are made on first use, and both checkouts read the same ones."""
    if missing := [name for name in _INPUT.findall(line) if not (folder / name).exists()]:
        process([HERE / "inputs.py", *missing], ROOT, folder)
    program, *rest = line.split()
    start = {"python": [HERE / "in_python.py"], "script": [HERE / "x_learner.py"]}.get(program)
    runs: list[tuple[float, float]] = []
    while len(runs) < repeats:
        own = folder / ("this" if checkout == ROOT else "release")
        whole, peak, last = process([*(start or ["-m", "compcate", program]), *rest], checkout, own)
        runs.append((float(last) if program == "python" else whole, peak))
        if whole > _QUICK:
            break
    return min(runs)


def shown(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 0.5 else f"{seconds:.{int(seconds < 20)}f} s"


def row(feature: Feature, release: Path | None, folder: Path) -> list[str]:
    def at(size: int, checkout: Path = ROOT) -> tuple[float, float]:
        if feature.first:
            measured(feature.first.replace("{}", str(size)), checkout, folder, 1)
        return measured(feature.line.replace("{}", str(size)), checkout, folder)

    usual = at(feature.size)
    before = at(feature.size, release) if release and feature.target else None
    target = ""
    if feature.beside == "release":
        target = before and f"{1 / feature.target:g} times as fast: {before[0] / usual[0]:.1f}"
        met = before and usual[0] <= feature.target * before[0]
    elif feature.beside:
        peer = measured(feature.beside, ROOT, folder)[0]
        target = f"{feature.target:g} of the X-learner's {shown(peer)}: {usual[0] / peer:.2f}"
        met = usual[0] <= feature.target * peer
    elif feature.target:
        target, met = shown(feature.target), usual[0] <= feature.target
    figures = (usual, at(10 * feature.size) if feature.tenfold else None, before)
    cells = [f"{shown(each[0])}, {each[1]:.1f} GB" if each else "" for each in figures]
    verdict = [target, "yes" if met else "**no**"] if target else ["", ""]
    return [feature.name, f"{feature.size:,} {feature.of}", *cells, *verdict]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--release", type=Path, metavar="CHECKOUT")
    parser.add_argument("--usual", action="store_true", help="leave out the tenfold size")
    options = parser.parse_args()
    print("| What | Usual size | At that size | At ten times | Release 0.1.0 | Target | Met |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for feature in FEATURES:
            if not options.words or any(word in feature.name for word in options.words):
                chosen = replace(feature, tenfold=feature.tenfold and not options.usual)
                cells = row(chosen, options.release and options.release.resolve(), Path(folder))
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
