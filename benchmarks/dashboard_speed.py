"""How long the dashboard keeps a person waiting, in Chromium, on a new server with an empty cache.

    python -m benchmarks.dashboard_speed [--servers N]

A gesture is timed inside the page, from its key or mouse event to the frame that shows the new result.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.server import running_server
from benchmarks.tab import Tab

START = "Server start to the first tree with effects"
SLIDER = "A slider move to the first new compositional result, 2,000 units"
RETURN = "Returning to settings already seen"
CLICK = "A click on a node"
EDIT = "A what-if edit"
SWEEP = "The default k_hyp sweep"
TARGETS = {START: 12, SLIDER: 3, RETURN: 0.3, CLICK: 0.3, EDIT: 0.3, SWEEP: 3}

_NOTE_GESTURES = """for (const kind of ['keydown', 'pointerup'])
    addEventListener(kind, event => window.gesture = event.timeStamp, true);"""
_TREE = """[...document.querySelectorAll('.st-key-tree-0 *')]
    .map(element => element.shadowRoot?.querySelector('.frame')?.drawn).find(Boolean)"""
_PANEL = "document.querySelector('.st-key-component')?.textContent"
_ANSWER = "document.querySelector('.st-key-whatif-answer')?.textContent"
# A k_hyp is chosen only once the sweep has all its points.
_SWEPT = "document.querySelector('.st-key-chart-k-hyp-mad')?.textContent.includes('chosen')"


def until(tab: Tab, condition: str, argument: object = None) -> float:
    """Seconds from the last gesture to the first frame in which this JavaScript, which may use `before`, holds."""
    script = f"before => ({condition}) && performance.now() - window.gesture"
    return tab.wait_for_function(script, arg=argument, polling="raf").json_value() / 1000


def change(tab: Tab, shown: str, gesture: Callable[[], object]) -> float:
    """Seconds until the JavaScript `shown` has another value. Then the page is left to finish its work."""
    before = tab.evaluate(shown)
    gesture()
    seconds = until(tab, f"({shown}) && ({shown}) !== before", before)
    tab.settle()
    return seconds


def visit(browser: Browser, folder: Path) -> Iterator[tuple[str, float]]:
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.add_init_script(_NOTE_GESTURES)
    tab, started = Tab(context.new_page()), time.perf_counter()
    with running_server(folder) as server:
        tab.goto(server.address, wait_until="commit")
        tab.wait_for_function(f"() => {_TREE}", polling=50)
        yield START, time.perf_counter() - started
        tab.settle()
        for name, step in [(SLIDER, 1)] * 3 + [(RETURN, -1)] * 3:
            yield name, change(tab, _TREE, partial(tab.slide, "bias", step))

        nodes = list(tab.nodes("tree-0"))
        tab.click_node("tree-0", nodes[0])
        tab.settle()
        for node in nodes[1:4]:
            yield CLICK, change(tab, _PANEL, partial(tab.click_node, "tree-0", node))

        tab.get_by_role("link", name="What if").click()
        tab.settle()
        field = tab.control("whatif-value").locator("input")
        usual = float(field.input_value())
        for share in (0.7, 0.5, 0.3):
            field.fill(f"{share * usual:.3g}")
            yield EDIT, change(tab, _ANSWER, partial(field.press, "Enter"))

        tab.get_by_role("link", name="EM4CI").click()
        yield SWEEP, until(tab, _SWEPT)
    context.close()
    assert "Traceback" not in server.log.read_text(), server.log.read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=3, help="how many times to start afresh")
    servers, seconds = parser.parse_args().servers, defaultdict(list)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for _ in range(servers):
            with tempfile.TemporaryDirectory() as folder:
                for name, taken in visit(browser, Path(folder)):
                    seconds[name].append(taken)
    print("| What | Target | Median | Slowest | Times measured |\n| --- | --- | --- | --- | --- |")
    for name, target in TARGETS.items():
        taken = seconds[name]
        print(f"| {name} | {target:g} s | {statistics.median(taken):.2f} s | {max(taken):.2f} s | {len(taken)} |")


if __name__ == "__main__":
    main()
