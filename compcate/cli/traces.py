"""`compcate traces`: distributed traces to a units table."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from compcate.cli.arm_options import arm_files
from compcate.cli.running import claim_outputs


def traces(
    control: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Traces without the change: a file or a folder. Repeatable."),
    ] = None,
    treated: Annotated[list[Path] | None, typer.Option(metavar="PATH", help="Traces with the change.")] = None,
    arm: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="In place of those two: one for each arm, the control first."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ATTRIBUTE=VALUE",
            help="Treated spans are those with this value, as in service.version=2.0, whichever file they are in.",
        ),
    ] = None,
    service: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --by: the one service whose attribute counts.")
    ] = None,
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="ATTRIBUTE", help="A span attribute to use as a covariate. Repeatable.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The units table. [default: standard output]")
    ] = None,
    skipped: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a table of the traces that were skipped, and why.")
    ] = None,
) -> None:
    """Turn distributed traces into an additive units table.

    Reads OTLP JSON, Jaeger's JSON and Zipkin v2, gzipped or not. An outcome is a span's milliseconds on the critical
    path.
    """
    from compcate.io.tables import write_table
    from compcate.traces import files_of, read_traces
    from compcate.traces.attributes import treated_values

    control, treated = control or [], treated or []
    arms = arm_files(arm or [], next(iter(control), None), next(iter(treated), None))
    inputs = files_of([*control, *treated, *arms.values()])
    claim_outputs([out, skipped], inputs=[file for file in inputs if isinstance(file, Path)])
    read = read_traces(
        control, treated, arms=arms, by=treated_values(by) if by else None, service=service, covariates=covariate or ()
    )
    write_table(read.frame, out)
    if skipped:
        write_table(read.skipped, skipped)
    for note in read.notes:
        typer.echo(note, err=True)
    if out and read.frame["treatment"].nunique() > 1:
        words = ["compcate", "changes", str(out), *(["--control", read.control] if read.control else [])]
        typer.echo(f"To see what changed: {shlex.join(words)}", err=True)
