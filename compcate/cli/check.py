"""`compcate check`: can effects learned from this table be trusted, and which units should be treated?"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from compcate.cli.progress import progress_bar
from compcate.cli.table_options import Columns, CompositionName, Control, Ignore, Sheet, UnitsFile, reading
from compcate.errors import InputError


def check(
    units: UnitsFile,
    composition: CompositionName,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME", help="A model to rank, or all. Repeat it, or separate with commas."),
    ] = None,
    better: Annotated[
        Literal["more", "less"] | None, typer.Option(help="Which outcome you want. Then units to treat are chosen.")
    ] = None,
    cost: Annotated[float, typer.Option(help="Of treating one unit, in the outcome's unit.")] = 0.0,
    budget: Annotated[int | None, typer.Option(metavar="N", help="The most units that can be treated.")] = None,
    outcome: Annotated[str, typer.Option(metavar="NAME", help="What to call the outcome.")] = "the outcome",
    unit: Annotated[str, typer.Option(metavar="NAME", help="The outcome's unit, such as ms.")] = "",
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained HTML report.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each unit's effect and, with --better, decision.")
    ] = None,
    save_model: Annotated[Path | None, typer.Option(metavar="MODEL", help="Write the recommended model.")] = None,
    control: Control = None,
    columns: Columns = None,
    ignore: Ignore = None,
    sheet: Sheet = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Decides the folds and the fits.")] = 0,
) -> None:
    """Test how far effects learned from a units table can be trusted, and recommend a model."""
    from compcate.analysis import trust
    from compcate.analysis.trust.policy import check_goal
    from compcate.io.files import check_outputs, write_bytes
    from compcate.io.tables import write_table
    from compcate.models import models_for
    from compcate.units import read_units

    if better:
        check_goal(better, cost, budget)
    elif cost or budget is not None:
        raise InputError("To choose units to treat, say which outcome you want: --better more or --better less.")
    check_outputs([report, out, save_model], inputs=[units])
    table = read_units(units, **reading(control, columns, ignore, sheet))
    names = [name.strip() for given in models for name in given.split(",")] if models else None
    with progress_bar("Checking") as progress:
        checks = trust.check(
            table,
            composition,
            models=models_for(table) if names and "all" in names else names,
            outcome=outcome,
            unit=unit,
            random_state=seed,
            progress=progress,
        )
    policy = checks.policy(better, cost=cost, budget=budget) if better and checks.can_decide else None
    typer.echo(checks.text(policy))
    if better and not policy:
        typer.echo("No units are chosen, since no effect could be checked.", err=True)
    if report:
        from compcate.plots.report import html_report

        write_bytes(report, html_report(checks, policy, title=units.name).encode())
    if checks.model is None or checks.effects is None:
        if out or save_model:
            raise InputError(f"{units}: no model can be recommended, so no effects and no model were written.")
        return
    if save_model:
        checks.model.save(save_model)
    if out:
        write_table((policy.decisions if policy else checks.effects).reset_index(), out)
