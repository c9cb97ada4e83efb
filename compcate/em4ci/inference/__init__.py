"""Exact answers from a full network, and how far the samples support them."""
