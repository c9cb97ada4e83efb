"""Compositional models: a model per component class, assembled along each unit's tree."""

from compcate.models.compositional.assembly import Assembly
from compcate.models.compositional.catalogue import Catalogue, Covariate, known_class
from compcate.models.compositional.effects import half_width
from compcate.models.compositional.inference.coalitions import Coalitions
from compcate.models.compositional.model import CompositionalModel
from compcate.models.compositional.noises.continuous import Luck

__all__ = [
    "Assembly",
    "Catalogue",
    "Coalitions",
    "CompositionalModel",
    "Covariate",
    "Luck",
    "half_width",
    "known_class",
]
