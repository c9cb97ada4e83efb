"""Evaluating fitted mechanisms along trees."""
