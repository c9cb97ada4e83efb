"""The parts of the Hidden confounding page."""
