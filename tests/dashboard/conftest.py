import sys
from functools import partial

import pytest
import streamlit as st
from streamlit.components.v2.component_manager import BidiComponentManager

from compcate.dashboard.runtime import background, imports
from compcate.experiments import evaluate
from compcate.models import MODELS, make_model
from tests.dashboard.visitor import HeldWork, Visitor


def _cheap(make, first, *args, quick=False, **settings):
    """The full fit is a quick one from another seed, so that its arrival still changes the numbers."""
    name = args[0] if args else first
    if MODELS[name].family == "compositional":
        settings |= {"quick": True} | ({} if quick else {"random_state": 99})
    return make(first, *args, **settings)


@pytest.fixture
def visit(monkeypatch, tmp_path):
    """Opens a page, by its name and an address, in a new tab."""
    work = HeldWork()
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit leaves its script there
    monkeypatch.setenv("COMPCATE_CACHE", str(tmp_path))
    monkeypatch.setattr(background, "_jobs", lambda: work)
    monkeypatch.setattr(background, "_stay_for", lambda pending: None)
    monkeypatch.setattr(background, "show_so_far", lambda: None)
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *args, **more: None)
    monkeypatch.setattr("compcate.dashboard.runtime.fits.evaluate", partial(_cheap, evaluate))
    monkeypatch.setattr("compcate.dashboard.views.your_data.tasks.make_model", partial(_cheap, make_model))
    imports.ready.set()  # no other thread is importing
    yield partial(Visitor, work)
    st.cache_resource.clear()
