"""Causal effects between discrete variables with hidden confounders: identify, learn by EM, and infer exactly."""

from compcate.diagrams.diagram import Diagram
from compcate.diagrams.formats.reading import parse_diagram, read_diagram, write_bif
from compcate.diagrams.identification import Estimand, Hedge, NotIdentifiableError, identify
from compcate.diagrams.query import Query
from compcate.em4ci.estimator import EM4CI
from compcate.em4ci.inference.elimination import TooWideError
from compcate.em4ci.inference.network import Network, read_network
from compcate.em4ci.learning.learner import Settings
from compcate.em4ci.samples import Reading, Samples, read_samples

__all__ = [
    "EM4CI",
    "Diagram",
    "Estimand",
    "Hedge",
    "Network",
    "NotIdentifiableError",
    "Query",
    "Reading",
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
