"""`compcate dashboard`: serve the web pages."""

import sys
from typing import Annotated

import typer

from compcate.cli.running import become


def dashboard(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="[default: 8501, or the next free one]")] = None,
    address: Annotated[
        str, typer.Option(help="Where to listen. Any address but loopback lets in everyone who can reach it.")
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """Start the dashboard. Ctrl+C stops it."""
    from compcate.files import APP_FOLDER

    # -P keeps the current folder's files from standing in for the libraries of the same name.
    command = [
        sys.executable,
        "-P",
        "-m",
        "streamlit",
        "run",
        str(APP_FOLDER / "app.py"),
        f"--server.address={address}",
    ]
    if port:
        command.append(f"--server.port={port}")
    if not browser:
        command.append("--server.headless=true")
    become(command)
