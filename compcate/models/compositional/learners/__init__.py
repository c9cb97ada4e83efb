"""Learners: the part of the mean that a link leaves."""
