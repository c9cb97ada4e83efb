"""How long work says how far it has come."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called often with the fraction done. An exception that it raises cancels the work."""


def no_progress(fraction: float) -> None:
    """The default `Progress`."""
