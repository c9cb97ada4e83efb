"""Causal diagrams, and EM4CI's answers on them."""
