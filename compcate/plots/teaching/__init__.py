"""The figures of the lessons and of the Hidden confounding page."""
