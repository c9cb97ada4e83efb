"""How long the dashboard keeps a person waiting, in Chromium, on a new server with an empty cache.

    python -m benchmarks.dashboard_speed [--release CHECKOUT] [--servers N] [--no-sweep]

A gesture is timed inside the page, from its key or mouse event to the frame that shows the new result. With a checkout
of the first release, its servers take turns with ours.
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

from playwright.sync_api import Browser, Locator, sync_playwright

from benchmarks.server import Server, running_server
from benchmarks.tab import Tab

START = "Server start to the first tree with effects"
START_WORK = "The server's processor time until then, without its workers'"
SLIDER = "A slider move to the first new result"
INTERVALS = "A slider move to its intervals"
BESIDE = "A slider move to the first new result, during another visitor's sweep"
RETURN = "Returning to settings already seen"
CLICK = "A click on a node"
EDIT = "A what-if edit"
K_HYP = "The default k_hyp sweep"
CURVE = "Compare's default sweep, to its first curve"
SWEEP = "Compare's default sweep, to its end"
TARGETS = {
    START: 4,
    START_WORK: None,
    SLIDER: 0.6,
    INTERVALS: 2.5,
    RETURN: 0.3,
    CLICK: 0.3,
    EDIT: 0.3,
    K_HYP: 3,
    CURVE: 10,
    SWEEP: 60,
    BESIDE: None,
}

ROOT = Path(__file__).resolve().parents[1]
_LONGEST = 1800  # seconds; the release's sweep takes minutes

# A page that is opened by its address counts from its request.
_NOTE_GESTURES = """window.gesture = 0; for (const kind of ['keydown', 'pointerup'])
    addEventListener(kind, event => window.gesture = event.timeStamp, true);"""
_TREE = """[...document.querySelectorAll('.st-key-tree-0 *')]
    .map(element => element.shadowRoot?.querySelector('.frame')?.drawn).find(Boolean)"""
_INTERVAL = "document.querySelectorAll('[data-testid=stMetricValue]')[1]?.textContent"
_PANEL = "document.querySelector('.st-key-component')?.textContent"
_ANSWER = "document.querySelector('.st-key-whatif-answer')?.textContent"
# A k_hyp is chosen only once the sweep has all its points.
_K_CHOSEN = "document.querySelector('.st-key-chart-k-hyp-mad')?.textContent.includes('chosen')"
# One model at all six strengths of bias.
_CURVE = """[...document.querySelectorAll('.st-key-chart-sweep-bias .scatterlayer .trace')]
    .some(trace => trace.querySelectorAll('.point').length === 6)"""
_SWEPT = f"{_CURVE} && !document.querySelector('[data-testid=stProgress]')"

Times = Iterator[tuple[str, float]]


class ReleasedTab(Tab):
    def control(self, name: str) -> Locator:
        return self.page.locator(f".st-key-{name}")


def until(tab: Tab, condition: str, argument: object = None, polling: str | int = "raf") -> float:
    """Seconds from the last gesture until this JavaScript, which may use `before`, holds.

    It is tried on each frame, or, so that a long wait leaves the cores to the server, every `polling` milliseconds.
    """
    script = f"before => ({condition}) && performance.now() - window.gesture"
    return tab.wait_for_function(script, arg=argument, polling=polling, timeout=_LONGEST * 1000).json_value() / 1000


def first_change(tab: Tab, shown: str, gesture: Callable[[], object]) -> float:
    """Seconds until the JavaScript `shown` has another value."""
    before = tab.evaluate(shown)
    gesture()
    return until(tab, f"({shown}) && ({shown}) !== before", before)


def change(tab: Tab, shown: str, gesture: Callable[[], object]) -> float:
    """The same, after which the page is left to finish its work."""
    seconds = first_change(tab, shown, gesture)
    tab.settle()
    return seconds


def gestures(tab: Tab) -> Times:
    for _ in range(3):
        before = tab.evaluate(_INTERVAL)
        yield SLIDER, first_change(tab, _TREE, partial(tab.slide, "bias", 1))
        yield INTERVALS, until(tab, f"{_INTERVAL}?.includes(' to ') && {_INTERVAL} !== before", before, 20)
        tab.settle()
    for _ in range(3):
        yield RETURN, change(tab, _TREE, partial(tab.slide, "bias", -1))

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
    yield K_HYP, until(tab, _K_CHOSEN)
    tab.settle()


def sweeps(server: Server, sweeping: Tab, other: Tab) -> Times:
    sweeping.goto(f"{server.address}/compare?view=Sweeps", wait_until="commit")
    yield CURVE, until(sweeping, _CURVE, polling=100)
    yield SWEEP, until(sweeping, _SWEPT, polling=100)

    other.goto(f"{server.address}/?bias=3")
    other.settle()
    sweeping.goto(f"{server.address}/compare?view=Sweeps&seed=3")
    sweeping.locator(".st-key-chart-sweep-bias").wait_for()
    for _ in range(3):
        yield BESIDE, change(other, _TREE, partial(other.slide, "bias", 1))


def visit(browser: Browser, checkout: Path, folder: Path, *, sweep: bool) -> Times:
    def new_tab() -> Tab:
        context = browser.new_context(viewport={"width": 1440, "height": 900})
        context.add_init_script(_NOTE_GESTURES)
        return (Tab if checkout == ROOT else ReleasedTab)(context.new_page())

    tab, started = new_tab(), time.perf_counter()
    with running_server(folder, PYTHONPATH=str(checkout)) as server:
        tab.goto(server.address, wait_until="commit")
        tab.wait_for_function(f"() => {_TREE}", polling=50)
        yield START, time.perf_counter() - started
        yield START_WORK, server.processor_seconds()[0]
        tab.settle()
        yield from gestures(tab)
        if sweep:
            yield from sweeps(server, tab, new_tab())
    for context in browser.contexts:
        context.close()
    assert "Traceback" not in server.log.read_text(), server.log.read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, metavar="CHECKOUT")
    parser.add_argument("--servers", type=int, default=3, help="how many times to start afresh")
    parser.add_argument(
        "--no-sweep", action="store_true", help="leave out Compare's sweep, which the first server runs"
    )
    options = parser.parse_args()
    ours, released = defaultdict(list), defaultdict(list)
    checkouts = [(ROOT, ours), *([(options.release.resolve(), released)] if options.release else [])]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for number in range(options.servers):
            for checkout, seconds in checkouts:
                with tempfile.TemporaryDirectory() as folder:
                    for name, taken in visit(browser, checkout, Path(folder), sweep=not (number or options.no_sweep)):
                        seconds[name].append(taken)
    print("| What | Median | Slowest | Times measured | Release 0.1.0 | Target | Met |\n" + "| --- " * 7 + "|")
    for name, target in TARGETS.items():
        if taken := ours[name]:
            median = statistics.median(taken)
            before = f"{statistics.median(released[name]):.2f} s" if released[name] else ""
            aim = f"{target:g} s | {'yes' if median <= target else '**no**'}" if target else " | "
            print(f"| {name} | {median:.2f} s | {max(taken):.2f} s | {len(taken)} | {before} | {aim} |")


if __name__ == "__main__":
    main()
