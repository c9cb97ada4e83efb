"""A real server and a real Chromium. `tab` is a Playwright page whose addresses are relative to the shared server."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 120  # seconds

# True once the page has been drawn to its end and none of its background work is pending.
SETTLED = """() => document.querySelector('[data-testid=stApp]')?.dataset.testScriptState === 'notRunning'
    && document.querySelector('h1') && !document.querySelector('.st-key-progress-card, [data-testid=stSkeleton]')"""

NODE_POSITIONS = """frame => {
    const box = frame.getBoundingClientRect();
    return frame.ids.map(id => {
        const {x, y} = frame.network.canvasToDOM(frame.network.getPosition(id));
        return [id, box.left + x, box.top + y];
    });
}"""


@contextlib.contextmanager
def running_server(folder, cache):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "compcate", "dashboard", "--no-browser", "--port", str(port)]
    log = folder / "server.log"
    with log.open("w") as output:
        environment = os.environ | {"COMPCATE_CACHE": str(cache)}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        while True:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
    assert "Traceback" not in log.read_text(), log.read_text()


class Tab:
    """A visitor: Playwright's page, and the gestures that Streamlit's controls need."""

    def __init__(self, page):
        self.page = page
        self.left_loopback, self.errors = [], []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("request", lambda request: self._record(request.url))
        page.on("websocket", lambda websocket: self._record(websocket.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    def __getattr__(self, name):
        return getattr(self.page, name)

    def _record(self, url):
        if urlsplit(url).scheme not in ("data", "blob") and urlsplit(url).hostname != "127.0.0.1":
            self.left_loopback.append(url)

    def settle(self):
        """Wait for the page and all of its fits, and check that it shows no traceback."""
        calm = 0
        while calm < 4:  # a gesture takes a moment to start a run
            self.page.wait_for_timeout(120)
            calm = calm + 1 if self.page.evaluate(SETTLED) else 0
            self.page.wait_for_function(SETTLED)
        assert not self.page.get_by_test_id("stException").all_inner_texts()

    def choose(self, key, option):
        """Pick from the select box with this key."""
        self.page.locator(f".st-key-{key}").get_by_role("combobox").click()
        self.page.get_by_role("option", name=option).first.click()

    def slide(self, key, steps):
        """Move the slider with this key by some steps, to the left if negative."""
        handle = self.page.locator(f".st-key-{key}").get_by_role("slider")
        for _ in range(abs(steps)):
            handle.press("ArrowRight" if steps > 0 else "ArrowLeft")

    def nodes(self, key):
        """Where each node of the network with this key is on the screen, by id."""
        frame = self.page.locator(f".st-key-{key} .frame:has(canvas)")
        frame.scroll_into_view_if_needed()
        return {node: (x, y) for node, x, y in frame.evaluate(NODE_POSITIONS)}

    def click_node(self, key, node):
        self.page.mouse.click(*self.nodes(key)[node])


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def server(chromium, tmp_path_factory):
    """The address of one server for the whole test session."""
    folder = tmp_path_factory.mktemp("server")
    with running_server(folder, folder / "cache") as address:
        yield address


@pytest.fixture
def fresh_server(chromium, tmp_path):
    """The address of a server that has only just opened its port."""
    with running_server(tmp_path, tmp_path / "cache") as address:
        yield address


@pytest.fixture
def new_tab(chromium):
    """Makes visitors. The test fails if a request of theirs leaves loopback, or a script of theirs throws."""
    tabs = []

    def make(address, **options):
        context = chromium.new_context(base_url=address, **{"viewport": {"width": 1440, "height": 900}} | options)
        tabs.append(Tab(context.new_page()))
        return tabs[-1]

    yield make
    for tab in tabs:
        tab.context.close()
    assert [problem for tab in tabs for problem in tab.left_loopback + tab.errors] == []


@pytest.fixture
def tab(new_tab, server):
    return new_tab(server)
