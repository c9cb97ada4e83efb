"""`compcate fit`, `predict` and `choose`: from a units table to a model, and from both to effects and choices."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from compcate.cli.own_code import model_named
from compcate.cli.progress import progress_bar
from compcate.cli.running import claim_outputs
from compcate.cli.table_options import (
    COMPOSITION_HELP,
    Columns,
    Control,
    Ignore,
    ModelFile,
    Sheet,
    UnitsFile,
    baseline,
    costs_of,
    pairs,
    reading,
)
from compcate.errors import InputError, listed, quoted
from compcate.models import SHIPPED_MODELS

if TYPE_CHECKING:
    from compcate.units import Units

_LISTED = 30

Baseline = Annotated[
    str | None, typer.Option("--control", metavar="ARM", help="The arm to compare with. [default: the model's control]")
]


def fit(
    units: UnitsFile,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    composition: Annotated[
        Literal["hierarchical", "additive"] | None,
        typer.Option(help=f"{COMPOSITION_HELP} Needed unless each unit is a single row."),
    ] = None,
    model: Annotated[str, typer.Option(metavar="NAME", help=f"One of: {', '.join(SHIPPED_MODELS)}.")] = "compositional",
    control: Control = None,
    columns: Columns = None,
    ignore: Ignore = None,
    sheet: Sheet = None,
    link: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=LINK", help="Declare how a class's inputs set its outcome. Repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")] = 0,
) -> None:
    """Learn a model from a units table.

    Every column that is not part of the table's structure is a covariate, and must be known before treatment.
    """
    from compcate.units import read_units

    claim_outputs(files=[out], inputs=[units])
    train = read_units(units, **reading(control, columns, ignore, sheet))
    if composition is None and train.input_count.any():
        raise InputError(f"{units}: its units have parts, so --composition is needed. {COMPOSITION_HELP}")
    estimator = model_named(model).make(composition=composition or "additive", random_state=seed)
    estimator.require_savable()
    if link:
        if "links" not in estimator.get_params():
            raise InputError(f"--link is for compositional models, and {model} has no links.")
        estimator.set_params(links=pairs("--link", link, "CLASS=LINK", "Join=sum"))
    with progress_bar("Fitting") as progress:
        estimator.fit(train, progress)
    estimator.save(out)

    used = listed(train.covariates.dropna(axis=1, how="all"), _LISTED)
    if not train.input_count.any():
        typer.echo("Each row is a whole unit.", err=True)
    typer.echo(f"Learned from {_runs(train)}. {_direction(train.arm_labels[1:], train.arm_labels[0])}", err=True)
    typer.echo(
        f"Covariates: {used}. Use --ignore for any measured after treatment." if used else "No covariates.", err=True
    )
    if describe := getattr(estimator, "describe", None):
        typer.echo(describe(), err=True)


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
    treated: Annotated[
        str | None, typer.Option(metavar="ARM", help="The arm whose effect to give. [default: each but the control]")
    ] = None,
    as_given: Annotated[
        bool, typer.Option("--as-given", help="The effect of each run, with each component under its own treatment.")
    ] = False,
    control: Baseline = None,
    columns: Columns = None,
    ignore: Ignore = None,
    sheet: Sheet = None,
) -> None:
    """Write each unit's outcomes, effect, 90% interval and a note on any doubt.

    The table is read in chunks, so it may be larger than memory.
    """
    from compcate.io.tables import table_writer
    from compcate.models import load_model
    from compcate.models.notes import Kind
    from compcate.models.question import with_unit_notes

    claim_outputs([out, components], inputs=[model, units])
    estimator = load_model(model)
    by_component = getattr(estimator, "component_effects", None)
    if components and not by_component:
        raise InputError(f"{model}: is a unitary model, which has no effects for components.")
    control, options = baseline(estimator.arm_labels, reading(control, columns, ignore, sheet))
    total, doubts = 0, Counter[int]()
    with ExitStack() as stack:
        write = stack.enter_context(table_writer(out))
        write_parts = stack.enter_context(table_writer(components)) if components else None
        for chunk in _chunks(units, options):
            question = estimator.question(chunk, interval, treated, control, as_given)
            answer = estimator.answer(question)
            effects = answer.to_pandas()
            write(effects.reset_index())
            if write_parts and by_component:
                parts = by_component(chunk, interval, treated=treated, control=control, as_given=as_given)
                write_parts(with_unit_notes(parts, effects))
            total += len(chunk)
            doubts.update(filter(None, answer.contrast.kind.tolist()))

    labels = estimator.arm_labels
    arms = [] if as_given else [labels[arm] for _, arm in question.pairs]
    typer.echo(f"Units: {total:,}. {_direction(arms, labels[question.pairs[0][0]])}", err=True)
    if doubts:
        kinds = ", ".join(f"{count:,} {Kind(kind).words}" for kind, count in doubts.most_common())
        typer.echo(f"Without support: {doubts.total():,} ({kinds}). The note column says why.", err=True)


def choose(
    model: ModelFile,
    units: UnitsFile,
    better: Annotated[Literal["more", "less"], typer.Option(help="Whether more or less of the outcome is better.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The choices. [default: standard output]")] = None,
    cost: Annotated[
        list[str] | None,
        typer.Option(metavar="ARM=AMOUNT", help="What an arm costs for a unit, in the outcome's unit. Repeatable."),
    ] = None,
    control: Baseline = None,
    columns: Columns = None,
    ignore: Ignore = None,
    sheet: Sheet = None,
) -> None:
    """Write the best arm for each unit, with the chance that it is the best.

    A unit stays with the control unless a change is likely to pay.
    """
    from compcate.io.tables import table_writer
    from compcate.models import load_model

    claim_outputs([out], inputs=[model, units])
    costs = costs_of(cost)
    estimator = load_model(model)
    control, options = baseline(estimator.arm_labels, reading(control, columns, ignore, sheet))
    chosen, noted = Counter[str](), 0
    with table_writer(out) as write:
        for chunk in _chunks(units, options):
            choices = estimator.best_arm(chunk, better, costs, control=control)
            write(choices.reset_index())
            chosen.update(choices["arm"].tolist())
            noted += int((choices["note"] != "").sum())
    shares = ", ".join(f"{quoted(arm)} for {count:,}" for arm, count in chosen.most_common())
    typer.echo(f"Units: {chosen.total():,}. The choice is treatment {shares}.", err=True)
    if noted:
        typer.echo(f"Without support: {noted:,}. The note column says why.", err=True)


def _chunks(path: Path, options: dict[str, Any]) -> Iterator["Units"]:
    from compcate.units.chunks import read_units_in_chunks

    with progress_bar("Predicting") as progress:
        for chunk in read_units_in_chunks(path, **options):
            yield chunk.units
            progress(chunk.done)


def _runs(units: "Units") -> str:
    runs = Counter(units.tree_arm[units.measured].tolist())
    whole = [runs.pop(arm, 0) for arm in range(units.n_arms)]
    names = ["control", "treated"] if units.n_arms == 2 else map(quoted, units.arm_labels)
    *most, last = (f"{count:,} {name}" for count, name in zip(whole, names, strict=True))
    by_part = f", and {runs.total():,} that treat some parts only" if runs else ""
    return f"{', '.join(most)} and {last} runs{by_part}"


def _direction(treated: Sequence[str], control: str) -> str:
    first = f"treatment {quoted(treated[0])}" if len(treated) == 1 else "an arm" if treated else "a run as given"
    return f"An effect is {first} minus treatment {quoted(control)}."
