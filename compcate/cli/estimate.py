"""`compcate fit` and `compcate predict`: from a units table to a model, and from both to effects."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from compcate.cli.progress import progress_bar
from compcate.cli.table_options import Columns, CompositionName, Control, Ignore, ModelFile, UnitsFile, reading
from compcate.errors import InputError, quoted
from compcate.models import MODELS

_LISTED = 30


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
    """Learn a model from a units table.

    Every column that is not part of the table's structure is a covariate, and must be known before treatment.
    """
    from compcate.analysis.overlap import learn_overlap
    from compcate.io.files import check_outputs
    from compcate.models import make_model
    from compcate.units import read_units

    check_outputs([out], inputs=[units])
    train = read_units(units, **reading(control, columns, ignore))
    estimator = make_model(model, composition=composition, random_state=seed)
    with progress_bar("Fitting") as progress:
        estimator.fit(train, progress)
    estimator.overlap_ = learn_overlap(train, seed=seed)
    estimator.save(out)

    used = [quoted(name) for name in train.covariates.dropna(axis=1, how="all")]
    listed = ", ".join(used[:_LISTED]) + (f" and {len(used) - _LISTED} more" if len(used) > _LISTED else "")
    runs = Counter(train.tree_arm[train.measured].tolist())
    typer.echo(
        f"Learned from {runs[0]:,} control and {runs[1]:,} treated runs. {_direction(train.arm_labels)}", err=True
    )
    typer.echo(
        f"Covariates: {listed}. Use --ignore for any measured after treatment." if used else "No covariates.", err=True
    )


def predict(
    model: ModelFile,
    units: UnitsFile,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The effects. [default: standard output]")] = None,
    components: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the effect on each component.")
    ] = None,
    interval: Annotated[
        Literal["mean", "run"],
        typer.Option(help="An interval for the expected effect (mean), or for one run under each arm (run)."),
    ] = "mean",
    control: Control = None,
    columns: Columns = None,
    ignore: Ignore = None,
) -> None:
    """Write each unit's outcomes, effect, 90% interval and a note on any doubt.

    The table is read in chunks, so it may be larger than memory. The control arm is the model's, unless given.
    """
    from compcate.io.files import check_outputs
    from compcate.io.tables import table_writer
    from compcate.models import load_model
    from compcate.models.propensity import with_unit_notes
    from compcate.units import NUMBERED_ARMS
    from compcate.units.chunks import read_units_in_chunks

    check_outputs([out, components], inputs=[model, units])
    estimator = load_model(model)
    by_component = getattr(estimator, "component_effects", None)
    if components and not by_component:
        raise InputError(f"{model}: is a unitary model, which has no effects for components.")
    if control is None and estimator.arm_labels != NUMBERED_ARMS:
        control = estimator.arm_labels[0]
    options = reading(control, columns, ignore)
    total, doubts = 0, Counter[str]()
    with ExitStack() as stack:
        write = stack.enter_context(table_writer(out))
        write_parts = stack.enter_context(table_writer(components)) if components else None
        progress = stack.enter_context(progress_bar("Predicting", shown=out is not None))
        for chunk in read_units_in_chunks(units, **options):
            effects = estimator.predict(chunk.units, interval)
            write(effects.reset_index())
            if write_parts and by_component:
                write_parts(with_unit_notes(by_component(chunk.units, interval), effects))
            total += len(effects)
            doubts.update(note.partition(":")[0].lower() for note in effects["note"].tolist() if note)
            progress(chunk.done)

    typer.echo(f"Units: {total:,}. {_direction(estimator.arm_labels)}", err=True)
    if doubts:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in doubts.most_common())
        typer.echo(f"Without support: {doubts.total():,} ({kinds}). The note column says why.", err=True)


def _direction(labels: tuple[str, str]) -> str:
    return f"An effect is treatment {quoted(labels[1])} minus treatment {quoted(labels[0])}."
