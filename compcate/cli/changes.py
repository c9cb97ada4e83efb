"""`compcate changes` and `compcate retime`: what changed between two arms, and what a faster span would gain."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from compcate.cli.running import claim_outputs
from compcate.cli.table_options import Columns, Control, Ignore, Sheet, UnitsFile, reading
from compcate.errors import InputError, quoted


def changes(
    units: UnitsFile,
    composition: Annotated[
        Literal["hierarchical", "additive"] | None,
        typer.Option(help="How a unit's outcome follows from its components'. Not needed for traces."),
    ] = None,
    treated: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The arm to compare, where there are more than two.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every row of the tables.")] = None,
    control: Control = None,
    columns: Columns = None,
    ignore: Ignore = None,
    sheet: Sheet = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Decides the bootstrap's draws.")] = 0,
) -> None:
    """Show the change in the mean, p50, p95 and p99, and by service and endpoint.

    Both arms are weighted to the same mix of units. Intervals are 90%. No fitted model is needed.
    """
    from compcate.analysis import changes as measured
    from compcate.io.tables import write_table
    from compcate.units import read_units

    claim_outputs([out], inputs=[units])
    table = read_units(units, **reading(control, columns, ignore, sheet))
    found = measured.changes(table, composition, treated=treated, seed=seed)
    if out:
        write_table(found.to_pandas(), out)
    typer.echo(found.text())


def retime(
    units: UnitsFile,
    speed_up: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PERCENT", help="Take this much off the own time of a service, class or span."),
    ] = None,
    delay: Annotated[list[str] | None, typer.Option(metavar="NAME=MS", help="Add this much to each call.")] = None,
    swap: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Give these spans the other arm's times: release or roll back one service."),
    ] = None,
    with_calls: Annotated[bool, typer.Option("--with-calls", help="Speed up what the spans call, too.")] = False,
    arm: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Play only this arm's requests. [default with --swap: control]")
    ] = None,
    other: Annotated[
        str | None, typer.Option(metavar="LABEL", help="With --swap and more than two arms: whose times to take.")
    ] = None,
    request: Annotated[list[str] | None, typer.Option(metavar="ID", help="Play only this request.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each request's time before and after.")
    ] = None,
    control: Control = None,
    sheet: Sheet = None,
) -> None:
    """Play traced requests again, with some spans faster or slower.

    A faster span gains no more than its parallel siblings allow, and a slower one counts once it passes them.
    """
    from compcate.analysis import retiming
    from compcate.analysis.wording import number
    from compcate.io.tables import write_table
    from compcate.units import read_units

    claim_outputs([out], inputs=[units])
    amounts = _amounts("--speed-up", speed_up, "%"), _amounts("--delay", delay, "ms")
    played = retiming.retime(
        read_units(units, control=control, sheet=sheet),
        speed_up=amounts[0],
        delay=amounts[1],
        swap=swap or (),
        with_calls=with_calls,
        arm=arm,
        other=other,
        requests=request or None,
    )
    if out:
        write_table(played.requests.reset_index(), out)
    typer.echo("\n".join([played.headline, *played.notes]))
    if len(played.requests) > 1:
        for name, before, after, change in played.overall.iloc[1:].itertuples():
            typer.echo(f"{name}: {number(before)} to {number(after)} ms ({number(change, signed=True)})")


def _amounts(option: str, given: list[str] | None, unit: str) -> dict[str, float]:
    """A span's name may hold an equals sign, so the amount is what follows the last."""
    amounts = {}
    for pair in given or ():
        name, _, amount = pair.rpartition("=")
        try:
            amounts[name.strip()] = float(amount.strip().removesuffix(unit))
        except ValueError:
            name = ""
        if not name.strip():
            raise InputError(f"{option} {quoted(pair)}: write a name and a number, as in cart=20{unit}.")
    return amounts
