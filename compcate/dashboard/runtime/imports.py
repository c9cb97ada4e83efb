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
_FOR_FITS = ("lightgbm", "sklearn.linear_model", "compcate.models.compositional")
_FOR_PAGES = ("plotly.graph_objects", "plotly.subplots", "pyvis.network", *_FOR_FITS)
_RARELY = 50_000  # new objects between a worker's collections; the default of 700 slows its imports

ready = threading.Event()
_one_at_a_time = threading.Lock()
_finished: set[str] = set()


@cache
def start() -> None:
    """Import what the shell needs now, and what pages need while the server starts and the browser connects."""
    _prepare()
    gc.disable()  # collecting among a million new objects, none of them garbage, would take a second
    # A page that is being drawn waits this long for each turn that it needs between fits.
    sys.setswitchinterval(0.001)
    for name in _FOR_THE_SHELL:
        import_module(name)
    threading.Thread(target=_import_for_pages, name="compcate-imports", daemon=True).start()


def for_a_worker(*, ahead: bool) -> None:
    """A worker process has one thread, so its work can import what it needs as it goes."""
    _prepare()
    gc.set_threshold(_RARELY)
    if ahead:
        for name in (*_FOR_FITS, "compcate.dashboard.runtime.fits"):
            finish(name)


def _prepare() -> None:
    # Fits run side by side, one thread each, so the same seed gives the same numbers under any load.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Arrow's own allocator would keep 100 MB after reading a table, which NumPy could not use.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # These name visitors' files, and the pages say the same.
    warnings.simplefilter("ignore", CompcateWarning)


def _import_for_pages() -> None:
    try:
        for name in _FOR_PAGES:
            finish(name)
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
