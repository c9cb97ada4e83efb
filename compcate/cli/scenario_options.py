"""The options that describe a scenario, as several commands take them."""

from typing import Annotated, Literal

import typer

from compcate.domains import DOMAINS

DomainName = Annotated[str, typer.Argument(help=f"One of: {', '.join(DOMAINS)}.", show_default=False)]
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
Models = Annotated[list[str] | None, typer.Option("--model", help="A model; repeat it, or separate names with commas.")]
Control = Annotated[str | None, typer.Option(metavar="LABEL", help="The arm to compare with. Default: the first.")]
Treated = Annotated[str | None, typer.Option(metavar="LABEL", help="With more than two arms, the one to ask about.")]
