"""Compositional models: a model per component class, assembled along each unit's tree."""

from compcate.models.compositional.model import CompositionalModel

__all__ = ["CompositionalModel"]
