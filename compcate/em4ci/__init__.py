"""Causal effects between discrete variables with hidden confounders: identify, learn by EM, and infer exactly."""

from compcate.em4ci.diagram import Diagram
from compcate.em4ci.elimination import TooWideError
from compcate.em4ci.estimator import EM4CI
from compcate.em4ci.formats import parse_diagram, read_diagram, read_network, write_bif
from compcate.em4ci.identification import Estimand, Hedge, NotIdentifiableError, identify
from compcate.em4ci.learning import Settings
from compcate.em4ci.network import Network
from compcate.em4ci.query import Query
from compcate.em4ci.samples import Samples, read_samples

__all__ = [
    "EM4CI",
    "Diagram",
    "Estimand",
    "Hedge",
    "Network",
    "NotIdentifiableError",
    "Query",
    "Samples",
    "Settings",
    "TooWideError",
    "identify",
    "parse_diagram",
    "read_diagram",
    "read_network",
    "read_samples",
    "write_bif",
]
