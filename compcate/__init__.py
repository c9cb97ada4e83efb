"""Causal effects in things made of parts.

Public names load on first use, so that importing the package loads neither torch nor EconML.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "CompcateError": "compcate.errors",
    "InputError": "compcate.errors",
    "EM4CI": "compcate.em4ci",
    "effect": "compcate.analysis.effect",
    "bounds": "compcate.analysis.bounds",
    "identify": "compcate.diagrams",
    "read_diagram": "compcate.diagrams",
    "Units": "compcate.units",
    "read_units": "compcate.units",
    "write_units": "compcate.units",
    "read_traces": "compcate.traces",
    "changes": "compcate.analysis.changes",
    "retime": "compcate.analysis.retiming",
    "check": "compcate.analysis.trust",
    "html_report": "compcate.plots.trust.report",
    "CompositionalModel": "compcate.models.compositional",
    "FrontDoorModel": "compcate.models.front_door",
    "WhatIf": "compcate.analysis.whatif",
    "attribute": "compcate.analysis.whatif",
    "best_parts": "compcate.analysis.whatif",
    "counterfactual": "compcate.analysis.whatif",
    "effect_curve": "compcate.analysis.whatif",
    "load_model": "compcate.models",
    "make_model": "compcate.models",
    "Estimator": "compcate.models.estimator",
    "check_estimator": "compcate.models.contract",
    "compare": "compcate.experiments.tables",
    "sweep": "compcate.experiments.tables",
    "read_domain": "compcate.domains.table",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'compcate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
