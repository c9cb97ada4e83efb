import os
import sys

import pytest

_MAIN = sys.modules["__main__"]


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["COMPCATE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["COMPCATE_PROGRESS"] = "0"  # so that what a command says does not depend on the machine's speed


@pytest.fixture(autouse=True)
def main_module(monkeypatch):
    """Streamlit's test runner leaves its script as __main__, which a process that a later test spawns would run."""
    monkeypatch.setitem(sys.modules, "__main__", _MAIN)
