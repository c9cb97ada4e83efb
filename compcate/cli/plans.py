"""`compcate plans`: PostgreSQL plans to a units table."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from compcate.cli.arm_options import arm_files
from compcate.cli.running import claim_outputs
from compcate.errors import quoted

LISTED = 20


def plans(
    control: Annotated[Path | None, typer.Option(metavar="FILE", help="Plans without the change (arm 0).")] = None,
    treated: Annotated[Path | None, typer.Option(metavar="FILE", help="Plans with the change (arm 1).")] = None,
    arm: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FILE", help="In place of those two: one for each arm, the control first."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The units table. [default: standard output]")
    ] = None,
    same_plans: Annotated[
        bool, typer.Option("--same-plans", help="The change never alters a plan, so one arm's plan stands for both.")
    ] = False,
    unpaired: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a table of the queries that lack an arm's plan.")
    ] = None,
    queries: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a table of each unit's SQL.")] = None,
) -> None:
    """Turn PostgreSQL plans into a units table.

    Reads EXPLAIN's JSON or text, JSON lines with a query_id, and auto_explain logs. Times are in milliseconds.
    """
    import pandas as pd

    from compcate.io.tables import write_table
    from compcate.postgres import plan_table, plan_table_by_arm, read_plans

    files = arm_files(arm or [], control, treated)
    claim_outputs([out, unpaired, queries], inputs=[control, treated, *files.values()])
    if files:
        table = plan_table_by_arm({name: read_plans(path) for name, path in files.items()}, same_plans=same_plans)
    else:
        table = plan_table(*(read_plans(path) if path else [] for path in (control, treated)), same_plans=same_plans)
    write_table(table.frame, out)
    if unpaired:
        write_table(table.unpaired, unpaired)
    if queries:
        write_table(pd.DataFrame(table.texts.items(), columns=["unit_id", "query"]), queries)

    for note in table.notes:
        print(note, file=sys.stderr)
    if files or (control and treated):
        for name, arms, query in table.unpaired.head(LISTED).to_numpy():
            print(f"  only in {arms}: {quoted(name)} {query and quoted(query)}".rstrip(), file=sys.stderr)
        if len(table.unpaired) > LISTED and not unpaired:
            print(f"  and {len(table.unpaired) - LISTED} more; --unpaired FILE lists them all.", file=sys.stderr)
    if files:
        print(f"To fit this table, give --control {shlex.quote(next(iter(files)))}.", file=sys.stderr)
