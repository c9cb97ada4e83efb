"""A small network for each class."""
