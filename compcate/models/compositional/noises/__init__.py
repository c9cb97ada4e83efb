"""Noises: the draws that a component passes upward."""
