"""How long a what-if takes: in the package on units of 100 nodes, and on the page from a key press to the answer.

python -m benchmarks.whatif_speed [wide] [package] [page]
"""

import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.random_edits import KINDS, random_edit
from benchmarks.server import running_server
from benchmarks.tab import Tab

NODES, REPEATS = 100, 7
DOMAINS = ("branching", "parallel", "sequential", "queries", "manufacturing")

# Milliseconds from the next key press or click to the frame in which the answer's text is another.
_STOPWATCH = """() => {
    const text = () => document.querySelector('.st-key-whatif-answer').innerText;
    const before = text();
    window.answered = new Promise(resolve => {
        const start = () => {
            const started = performance.now();
            const look = () => text() !== before ? resolve(performance.now() - started) : requestAnimationFrame(look);
            look();
        };
        for (const event of ['keydown', 'click']) addEventListener(event, start, {once: true, capture: true});
    });
}"""


def milliseconds(work: Callable[[], object]) -> float:
    """Of processor time."""
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


def package() -> None:
    from compcate import CompositionalModel, Units, attribute
    from compcate.experiments import Scenario
    from compcate.experiments.whatif import what_if_in

    print("| Domain | Levels | First answer | An edit, median (target 50 ms) | Slowest | Attribution (target 500 ms) |")
    print("| --- " * 6 + "|")
    for name in DOMAINS:
        scenario, rng = Scenario(name), np.random.default_rng(0)
        domain, test = scenario.system, scenario.study().test
        model = CompositionalModel(domain.composition).fit(scenario.study().with_parts)
        grown = what_if_in(domain, model, test.take([int(test.tree_size[test.tree_of[:, 0]].argmax())]))
        while len(grown.arms.control.nodes) < NODES:
            larger = random_edit(grown, "add", rng)
            grown = larger if larger and len(larger.arms.control.nodes) <= NODES else grown
        grown.answer()  # whatever a model sets up on first use
        unit = Units.from_pandas(grown.to_pandas())
        start = what_if_in(domain, model, unit)
        first = milliseconds(start.answer)
        drawn = [random_edit(start, kind, rng) for kind in list(KINDS)[:-1] for _ in range(REPEATS)]
        edits = [each.edits for each in drawn if each]  # a line of 100 stations cannot grow
        answers = [milliseconds(lambda s=start, each=each: s.edit(*each).answer()) for each in edits]
        shares = np.median([milliseconds(lambda start=start: attribute(start)) for _ in range(3)])
        figures = (first, np.median(answers), max(answers), shares)
        print(f"| {name} | {unit.unit_depth[0]} |", *(f"{each:.0f} ms |" for each in figures), flush=True)


def wide() -> None:
    """Advice for one node with a thousand inputs, whose outcome is their sum or their largest."""
    from compcate import CompositionalModel, Units, WhatIf, best_parts

    rng = np.random.default_rng(0)

    def star(name: str, inputs: int, arm: int, combine: Callable[[np.ndarray], float]) -> pd.DataFrame:
        x = rng.uniform(1, 5, inputs)
        times = x * (1 - 0.1 * arm * x) + rng.normal(0, 0.05, inputs) if combine is np.sum else x * (1 - 0.3 * arm)
        nodes = {"node_id": ["top", *map(str, range(inputs))], "parent_id": ["", *["top"] * inputs]}
        values = {"component": ["Top", *["Input"] * inputs], "x": [1, *x], "outcome": [combine(times), *times]}
        return pd.DataFrame({"unit_id": name, "treatment": arm} | nodes | values)

    print("| Inputs combine by | Budget of 5 | Peak memory | Of the true best 5 |", "| --- " * 4 + "|", sep="\n")
    for label, combine in (("Sum", np.sum), ("Largest", np.max)):
        train = pd.concat([star(f"u{at}", rng.integers(2, 9), at % 2, combine) for at in range(300)])
        model, table = CompositionalModel("hierarchical").fit(Units.from_pandas(train)), star("wide", 1000, 0, combine)
        started = time.process_time()
        choice = best_parts(WhatIf(model, Units.from_pandas(table)), 5, "less")
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        found = len(set(choice.parts) & set(table.nlargest(5, "x")["node_id"]))
        print(f"| {label} | {seconds:.1f} s | {peak:.2f} GB | {found} |", flush=True)


def page() -> None:
    from playwright.sync_api import sync_playwright

    from compcate.domains import get_domain

    print("| Domain | A new value, on the page (target 300 ms) | Undo |", "| --- " * 3 + "|", sep="\n")
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server(Path(folder)) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        tab = Tab(browser.new_page(viewport={"width": 1440, "height": 900}))

        def timed(gesture: Callable[[], None]) -> float:
            tab.evaluate(_STOPWATCH)
            gesture()
            elapsed = tab.evaluate("() => Promise.race([answered, new Promise(r => setTimeout(r, 10000, NaN))])")
            tab.settle()
            return elapsed

        for name in DOMAINS:
            tab.goto(f"{server.address}/what-if?domain={get_domain(name).label}")
            tab.settle()
            field, undo = tab.control("whatif-value").locator("input"), tab.locator(".st-key-whatif-undo button")
            usual, edits, undos = float(field.input_value()) or 1.0, [], []
            for repeat in range(REPEATS):
                field.fill(f"{usual * (0.2 + 0.07 * repeat):.3g}")
                edits.append(timed(lambda field=field: field.press("Enter")))
                undos.append(timed(undo.click))
            print(f"| {name} | {np.nanmedian(edits):.0f} ms | {np.nanmedian(undos):.0f} ms |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("wide", "package", "page"):  # wide first, as it reads the peak of the process
        {"package": package, "wide": wide, "page": page}[part]()
        print()
