"""A real server and a real Chromium. `tab` is a Playwright page whose addresses are relative to the shared server."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.server import running_server
from benchmarks.tab import PATIENCE, Tab


@contextlib.contextmanager
def address_of_a_server(folder):
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parent / "holding"), os.environ.get("PYTHONPATH")]))
    with running_server(folder, PYTHONPATH=paths) as server:
        yield server.address
    assert "Traceback" not in server.log.read_text(), server.log.read_text()


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture(scope="session")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def server(chromium, server_folder):
    """The address of one server for the whole test session."""
    with address_of_a_server(server_folder) as address:
        yield address


@pytest.fixture
def hold(server_folder):
    """Keeps the shared server's work pending if its label holds one of the words that this was last called with.

    At first those are the full fits, so that the page goes on asking for redraws, and the work that costs the most.
    """
    file = server_folder / "held"

    def hold(*words):
        file.with_suffix(".new").write_text("\n".join(words))
        file.with_suffix(".new").replace(file)

    hold(": fit", "overlap", "EM4CI")
    yield hold
    file.unlink()


@pytest.fixture
def fresh_server(chromium, tmp_path):
    """The address of a server that has only just opened its port."""
    with address_of_a_server(tmp_path) as address:
        yield address


@pytest.fixture
def new_tab(chromium):
    """Makes visitors. The test fails if a request of theirs leaves loopback, or a script of theirs throws."""
    tabs = []

    def make(address, **options):
        usual = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}
        context = chromium.new_context(base_url=address, **usual | options)
        tabs.append(Tab(context.new_page()))
        return tabs[-1]

    yield make
    for tab in tabs:
        tab.context.close()
    assert [problem for tab in tabs for problem in tab.left_loopback + tab.errors] == []


@pytest.fixture
def tab(new_tab, server):
    return new_tab(server)
