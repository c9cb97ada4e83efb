"""Covariates as a matrix of numbers."""

from compcate.units.covariates.encoding import FEW_LEVELS, Encoding, columns_by_key

__all__ = ["FEW_LEVELS", "Encoding", "columns_by_key"]
