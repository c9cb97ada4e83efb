"""`compcate fit` and `compcate predict`: from a units table to a model, and from both to effects."""

from pathlib import Path
from typing import Annotated

import typer

from compcate.cli.table_options import Columns, CompositionName, Control, Ignore, ModelFile, UnitsFile, reading
from compcate.models import MODELS


def fit(
    units: UnitsFile,
    composition: CompositionName,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    model: Annotated[str, typer.Option(metavar="NAME", help=f"One of: {', '.join(MODELS)}.")] = "compositional",
    control: Control = None,
    columns: Columns = None,
    ignore: Ignore = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")] = 0,
) -> None:
    """Learn a model from a units table."""
    from compcate.files import check_outputs
    from compcate.models import make_model
    from compcate.units import read_units

    check_outputs([out], inputs=[units])
    train = read_units(units, **reading(control, columns, ignore))
    make_model(model, composition=composition, random_state=seed).fit(train).save(out)


def predict(
    model: ModelFile,
    units: UnitsFile,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The effects. [default: standard output]")] = None,
    control: Control = None,
    columns: Columns = None,
    ignore: Ignore = None,
) -> None:
    """Write each unit's outcomes under both arms, its effect, a 90% interval, and a note on any doubt."""
    from compcate.files import check_outputs
    from compcate.models import load_model
    from compcate.tables import write_table
    from compcate.units import read_units

    check_outputs([out], inputs=[model, units])
    write_table(load_model(model).predict(read_units(units, **reading(control, columns, ignore))).reset_index(), out)
