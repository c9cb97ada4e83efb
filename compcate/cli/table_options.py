"""The options that say how to read a units table, as several commands take them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from compcate.errors import InputError, quoted

UnitsFile = Annotated[
    Path, typer.Argument(metavar="UNITS", help="A units table: CSV, TSV, Parquet or xlsx.", show_default=False)
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `compcate fit`.", show_default=False)]
COMPOSITION_HELP = "A unit's outcome is its root's (hierarchical), or the sum of its components' (additive)."
CompositionName = Annotated[Literal["hierarchical", "additive"], typer.Option(help=COMPOSITION_HELP)]
Control = Annotated[
    str | None, typer.Option(metavar="LABEL", help="The control arm's label, where the arms are not 0 and 1.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="OURS=YOURS", help="A column with another name, as in unit_id=query. Repeatable."),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read, of a workbook with several.")]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Leave out a column, such as one measured after treatment. Repeatable."),
]


def pairs(option: str, given: list[str] | None, form: str, example: str) -> dict[str, str]:
    """The values of a repeatable option, each written NAME=VALUE."""
    mapping: dict[str, str] = {}
    for pair in given or ():
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name or not value:
            raise InputError(f"{option} is {quoted(pair)}. Write it as {form}, as in {example}.")
        if mapping.setdefault(name, value) != value:
            raise InputError(f"{option} gives {quoted(name)} twice.")
    return mapping


def reading(
    control: str | None, columns: list[str] | None, ignore: list[str] | None, sheet: str | None
) -> dict[str, Any]:
    """The options as keyword arguments of `read_units`."""
    mapping = pairs("--column", columns, "OURS=YOURS", "unit_id=query")
    return {"control": control, "columns": mapping, "ignore": ignore or [], "sheet": sheet}


def costs_of(given: list[str] | None) -> dict[str, float]:
    """The values of --cost, by arm."""
    return {arm: amount_of(text) for arm, text in pairs("--cost", given, "ARM=AMOUNT", "indexes=2.5").items()}


def amount_of(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--cost has the amount {quoted(text)}, which is not a number such as 2.5.") from None


def baseline(labels: tuple[str, ...], options: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The model's arm to compare with, and how to read the table. A model of 0 and 1 also takes two other labels."""
    from compcate.units import NUMBERED_ARMS
    from compcate.units.labels import label_key

    control = options["control"]
    if control is not None and labels == NUMBERED_ARMS and label_key(control) not in labels:
        return None, options
    return control, options | {"control": None, "arms": labels}
