"""`compcate check`: can effects learned from this table be trusted, and which units should be treated?"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from compcate.cli.own_code import model_named, words_of
from compcate.cli.progress import progress_bar
from compcate.cli.running import claim_outputs
from compcate.cli.table_options import (
    Columns,
    CompositionName,
    Control,
    Ignore,
    Sheet,
    UnitsFile,
    amount_of,
    costs_of,
    reading,
)
from compcate.errors import InputError

_UNNAMED = "the outcome"


def check(
    units: UnitsFile,
    composition: CompositionName,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="NAME", help="A model to rank, package.module:object, or all. Repeat it, or use commas."
        ),
    ] = None,
    better: Annotated[
        Literal["more", "less"] | None, typer.Option(help="Which outcome you want. Then units to treat are chosen.")
    ] = None,
    costs: Annotated[
        list[str] | None,
        typer.Option(
            "--cost", metavar="[ARM=]AMOUNT", help="Of treating one unit, in the outcome's unit. Repeat it for arms."
        ),
    ] = None,
    budget: Annotated[int | None, typer.Option(metavar="N", help="The most units that can be treated.")] = None,
    outcome: Annotated[str, typer.Option(metavar="NAME", help="What to call the outcome.")] = _UNNAMED,
    unit: Annotated[str, typer.Option(metavar="NAME", help="The outcome's unit, such as ms.")] = "",
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained HTML report.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each unit's effect and, with --better, decision.")
    ] = None,
    save_model: Annotated[Path | None, typer.Option(metavar="MODEL", help="Write the recommended model.")] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Check and recommend quick fits, which have no intervals.")
    ] = False,
    control: Control = None,
    columns: Columns = None,
    ignore: Ignore = None,
    sheet: Sheet = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Decides the folds and the fits.")] = 0,
) -> None:
    """Test how far effects learned from a units table can be trusted, and recommend a model."""
    from compcate.analysis import trust
    from compcate.analysis.trust.policy import check_goal, treatment_costs
    from compcate.io.files import write_bytes
    from compcate.io.tables import write_table
    from compcate.models import models_for
    from compcate.models.storage import About
    from compcate.units import read_units

    cost = _cost(costs or ["0"])
    if better:
        check_goal(better, budget)
    elif cost or budget is not None:
        raise InputError("To choose units to treat, say which outcome you want: --better more or --better less.")
    claim_outputs([out], [report, save_model], inputs=[units])
    options = reading(control, columns, ignore, sheet)
    table = read_units(units, **options)
    treatment_costs(table.arm_labels, cost)
    names = [each for name in words_of(models) for each in (models_for(table) if name == "all" else [name])]
    rivals = [model_named(name) for name in names]
    for rival in rivals if save_model else ():
        rival.make().require_savable()
    with progress_bar("Checking") as progress:
        checks = trust.check(
            table,
            composition,
            models=rivals or None,
            quick=quick,
            refit=bool(better or report or out or save_model),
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
        from compcate.plots.trust.report import html_report

        write_bytes(report, html_report(checks, policy, title=units.name).encode())
    if checks.model is None or checks.effects is None:
        if out or save_model:
            raise InputError(f"{units}: no model can be recommended, so no effects and no model were written.")
        return
    if save_model:
        named = "" if outcome == _UNNAMED else outcome
        checks.model.about_ = About(named, unit, options["columns"] or {}, list(options["ignore"] or ()), better or "")
        checks.model.save(save_model)
    if out:
        write_table((policy.decisions if policy else checks.effects).reset_index(), out)


def _cost(given: list[str]) -> float | dict[str, float]:
    """One amount for every arm, or an amount for each arm that is named."""
    return amount_of(given[0]) if len(given) == 1 and "=" not in given[0] else costs_of(given)
