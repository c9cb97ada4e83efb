"""Causal diagrams: their files, the queries asked of them, and whether samples can answer those."""

from compcate.diagrams.diagram import Diagram
from compcate.diagrams.formats.reading import parse_diagram, read_diagram
from compcate.diagrams.identification import Estimand, Hedge, NotIdentifiableError, identify
from compcate.diagrams.query import Query

__all__ = [
    "Diagram",
    "Estimand",
    "Hedge",
    "NotIdentifiableError",
    "Query",
    "identify",
    "parse_diagram",
    "read_diagram",
]
