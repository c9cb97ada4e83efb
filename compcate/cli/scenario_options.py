"""The options that describe a scenario, as several commands take them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from compcate.cli.own_code import imported, names_code
from compcate.cli.table_options import COMPOSITION_HELP, reading
from compcate.domains import DOMAINS, adopted_domain
from compcate.errors import InputError

if TYPE_CHECKING:
    from compcate.domains.base import Domain

_DOMAIN_HELP = f"One of {', '.join(DOMAINS)}; an installed domain; or package.module:object."

DomainName = Annotated[str, typer.Argument(help=_DOMAIN_HELP, show_default=False)]
DomainOrTable = Annotated[str, typer.Argument(help=f"{_DOMAIN_HELP} Or a units table.", show_default=False)]
Composition = Annotated[
    Literal["hierarchical", "additive"] | None, typer.Option(help=f"For a table. {COMPOSITION_HELP}")
]
Truth = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="For a table: the true outcome under an arm. Repeat it, the control first."),
]
Assigned = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="For a table with every arm: the arm that each unit shows.")
]
Better = Annotated[Literal["more", "less"] | None, typer.Option(help="For a table with more than two arms.")]
Bias = Annotated[float, typer.Option(help="How strongly treatment follows the bias source, from 0 to 10.")]
BiasSource = Annotated[Literal["structure", "covariates"], typer.Option(help="What treatment follows.")]
Depth = Annotated[int | None, typer.Option(help="Train on units up to this depth. Default: any.")]
Classes = Annotated[int | None, typer.Option(help="Train on units that combine at most this many classes.")]
Split = Annotated[
    Literal["within", "depth", "classes"] | None,
    typer.Option(
        help="Test on units like the training ones, on the deepest, or on those with the most classes. "
        "Default: depth or classes where that is limited, or else within."
    ),
]
Size = Annotated[int, typer.Option(help="Training units.")]
Seed = Annotated[int, typer.Option(help="Decides the units, their treatment and the fits.")]
Models = Annotated[
    list[str] | None,
    typer.Option("--model", help="A model's name, or package.module:object. Repeat it, or use commas."),
]
Control = Annotated[str | None, typer.Option(metavar="LABEL", help="The arm to compare with. Default: the first.")]
Treated = Annotated[str | None, typer.Option(metavar="LABEL", help="With more than two arms, the one to ask about.")]


def domain_named(name: str) -> "str | Domain":
    return adopted_domain(name, imported(name)) if names_code(name) else name


def domain_or_table(
    name: str,
    control: str | None,
    columns: list[str] | None,
    ignore: list[str] | None,
    sheet: str | None,
    **meaning: Any,
) -> "str | Domain":
    """`meaning` holds the options of `read_domain`."""
    if name not in DOMAINS and not names_code(name) and (Path(name).is_file() or Path(name).suffix):
        from compcate.domains.table import read_domain

        given = {option: value for option, value in meaning.items() if value}
        return read_domain(Path(name), **given, **reading(control, columns, ignore, sheet))
    for option, value in (meaning | {"column": columns, "ignore": ignore, "sheet": sheet}).items():
        if value:
            raise InputError(f"--{option} is for a units table, and {name} is not a file.")
    return domain_named(name)
