"""Heavy imports, finished in one place.

Libraries look for each other in `sys.modules`, and crash on one that another thread has only half imported. So no
page runs until these are whole.
"""

import gc
import os
import sys
import threading
import warnings
from functools import cache
from importlib import import_module

from compcate.domains import domain_names
from compcate.errors import CompcateWarning
from compcate.models import MODELS

_FOR_THE_SHELL = ("numpy", "pandas", "pyarrow.parquet")
_FOR_PAGES = (
    "plotly.graph_objects",
    "plotly.subplots",
    "pyvis.network",
    "lightgbm",
    "numba",
    "sklearn.linear_model",
    "torch",
    "compcate.models.compositional",
)

ready = threading.Event()
_one_at_a_time = threading.Lock()
_finished = set(_FOR_PAGES)


@cache
def start() -> None:
    """Import what the shell needs now, and what pages need while the server starts and the browser connects."""
    # Fits run side by side, one thread each, so the same seed gives the same numbers under any load.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # A page that is being drawn waits this long for each turn that it needs between fits.
    sys.setswitchinterval(0.001)
    # These name visitors' files, and the pages say the same.
    warnings.simplefilter("ignore", CompcateWarning)
    gc.disable()  # collecting among a million new objects, none of them garbage, would take a second
    for name in _FOR_THE_SHELL:
        import_module(name)
    threading.Thread(target=_import_for_pages, name="compcate-imports", daemon=True).start()


def _import_for_pages() -> None:
    try:
        for name in _FOR_PAGES:
            import_module(name)
        _ = domain_names(), list(MODELS)  # loads what other packages offer
    finally:
        gc.freeze()
        gc.enable()
        ready.set()


def finish(module: str) -> None:
    """Import what only some jobs need, such as EconML, which takes seconds. Threads take turns at it."""
    if module not in _finished:
        with _one_at_a_time:
            import_module(module)
            _finished.add(module)
