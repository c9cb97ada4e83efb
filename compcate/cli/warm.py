"""`compcate warm`: fill the dashboard's cache before a class."""

import sys
from typing import Annotated

import typer

from compcate.cli.running import become


def warm(
    seed: Annotated[
        list[int] | None, typer.Option(min=0, max=999_999, help="A seed to prepare; may be repeated. [default: 0]")
    ] = None,
) -> None:
    """Compute every lesson, and the four worlds of hidden confounding, so that they open at once in class."""
    seeds = map(str, dict.fromkeys(seed or [0]))
    become([sys.executable, "-P", "-m", "compcate.dashboard.warm", *seeds])
