"""`compcate compare`, `compcate sweep ...` and `compcate figures`: estimators against a domain's truth."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from compcate.cli import scenario_options as options
from compcate.cli.own_code import model_named, words_of
from compcate.cli.running import claim_outputs, output_folder
from compcate.cli.table_options import Columns, Ignore, Sheet
from compcate.domains import DEFAULT_DOMAIN
from compcate.errors import InputError, quoted
from compcate.io.files import write_bytes

if TYPE_CHECKING:
    from compcate.domains.base import Domain
    from compcate.experiments import Scenario
    from compcate.experiments.sweeps import Axis
    from compcate.experiments.sweeps.trials import Point

Out = Annotated[Path | None, typer.Option(help="A .csv, .tsv or .parquet file. Default: standard output.")]
Seeds = Annotated[int, typer.Option(min=1, max=1000, help="How many seeds.")]
Jobs = Annotated[int, typer.Option(help="Processes; -1 for all cores.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Fit again what the cache holds.")]

SWEEPS: dict["Axis", str] = {
    "bias": "Error against the strength of the bias in treatment.",
    "depth": "Error on the deepest units against the depth trained on.",
    "classes": "Error on units of many classes against the number combined in training.",
    "size": "Error against the number of training units.",
    "access": "Error with components' covariates and outcomes each observed or hidden.",
}


def compare(
    domain: options.DomainOrTable = DEFAULT_DOMAIN,
    model: options.Models = None,
    bias: options.Bias = 0,
    bias_source: options.BiasSource = "structure",
    depth: options.Depth = None,
    classes: options.Classes = None,
    split: options.Split = None,
    size: options.Size = 2000,
    seed: options.Seed = 0,
    control: options.Control = None,
    treated: options.Treated = None,
    out: Out = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    fresh: Fresh = False,
    composition: options.Composition = None,
    truth: options.Truth = None,
    assigned: options.Assigned = None,
    better: options.Better = None,
    columns: Columns = None,
    ignore: Ignore = None,
    sheet: Sheet = None,
) -> None:
    """Score estimators on one scenario: a row per model, the best first. em4ci has only an average effect."""
    from compcate.experiments import tables
    from compcate.io.tables import write_table

    claim_outputs([out], inputs=[Path(domain)])
    system = options.domain_or_table(
        domain, control, columns, ignore, sheet, composition=composition, truth=truth, assigned=assigned, better=better
    )
    scenario = _scenario(system, bias, bias_source, depth, classes, split, size, seed, control, treated)
    models = [name if name.lower() == tables.AVERAGE_ONLY else model_named(name) for name in words_of(model)]
    write_table(tables.compare(scenario, models or None, jobs=jobs, scheduler=scheduler, fresh=fresh, told=_tell), out)


def sweep_command(axis: "Axis") -> Callable[..., None]:
    """The command for one axis; they all take the same options."""

    def command(
        domain: options.DomainOrTable = DEFAULT_DOMAIN,
        model: options.Models = None,
        values: Annotated[
            str | None, typer.Option(metavar="A,B,C", help="Default: the domain's range.", hidden=axis == "access")
        ] = None,
        seeds: Seeds = 3,
        bias: options.Bias = 0,
        bias_source: options.BiasSource = "structure",
        depth: options.Depth = None,
        classes: options.Classes = None,
        split: options.Split = None,
        size: options.Size = 2000,
        seed: options.Seed = 0,
        control: options.Control = None,
        treated: options.Treated = None,
        out: Out = None,
        plot: Annotated[Path | None, typer.Option(help="Also draw the sweep, as an HTML file.")] = None,
        metric: Annotated[
            Literal["r2", "pehe", "root_pehe", "ate_error", "coverage", "gap_closed"],
            typer.Option(help="What to draw."),
        ] = "r2",
        jobs: Jobs = 1,
        scheduler: Scheduler = None,
        fresh: Fresh = False,
        composition: options.Composition = None,
        truth: options.Truth = None,
        assigned: options.Assigned = None,
        better: options.Better = None,
        columns: Columns = None,
        ignore: Ignore = None,
        sheet: Sheet = None,
    ) -> None:
        from compcate.experiments.sweeps import Sweep, points_table
        from compcate.experiments.tables import finished
        from compcate.io.tables import write_table
        from compcate.plots.sweeps import figures_page, sweep_figure

        claim_outputs([out], [plot], inputs=[Path(domain)])
        system = options.domain_or_table(
            domain,
            control,
            columns,
            ignore,
            sheet,
            composition=composition,
            truth=truth,
            assigned=assigned,
            better=better,
        )
        scenario = _scenario(system, bias, bias_source, depth, classes, split, size, seed, control, treated)
        if metric == "gap_closed" and len(scenario.system.arms) == 2:
            raise InputError("--metric gap_closed is for a domain with more than two arms.")
        sweep = Sweep(
            axis, scenario, [model_named(name) for name in words_of(model)] or Sweep.models, _numbers(values), seeds
        )
        points = finished(sweep.trials(), jobs, scheduler, fresh, _tell)
        write_table(points_table(points), out)
        if plot:
            write_bytes(plot, figures_page({scenario.system.label: sweep_figure(sweep, points, metric)}).encode())

    return command


def figures(
    out: Annotated[Path, typer.Option(help="A folder for figures.html and a table per figure.")] = Path("figures"),
    only: Annotated[list[str] | None, typer.Option(metavar="2a,3b", help="Just these figures.")] = None,
    size: options.Size = 2000,
    seeds: Seeds = 3,
    coarse: Annotated[bool, typer.Option("--coarse", help="Three values on each axis, not five.")] = False,
    baseline: Annotated[
        list[str] | None, typer.Option(help="The models to compare with. Default: the paper's five.")
    ] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Remake the paper's figures 2a-c, 3a-b and 4a-b. An interrupted run resumes."""
    from compcate.experiments.sweeps import points_table
    from compcate.experiments.sweeps.paper import BASELINES, FIGURES, figure_sweep
    from compcate.experiments.tables import finished
    from compcate.io.tables import write_table
    from compcate.plots.sweeps import figures_page, sweep_figure

    baselines = [model_named(name) for name in words_of(baseline)] or BASELINES
    sweeps = {
        name: figure_sweep(name, size, seeds, baselines, coarse=coarse)
        for name in words_of([each.lower() for each in only or ()]) or FIGURES
    }
    drawn = {}
    with output_folder(out):
        claim_outputs([out / f"{name}.csv" for name in sweeps], [out / "figures.html"])
        for name, sweep in sweeps.items():
            typer.echo(f"Figure {name}: {sweep.scenario.system.label}", err=True)
            points = finished(sweep.trials(), jobs, scheduler, False, _tell)
            write_table(points_table(points), out / f"{name}.csv")
            drawn[f"Figure {name}"] = sweep_figure(sweep, points, FIGURES[name].metric)
        write_bytes(out / "figures.html", figures_page(drawn).encode())
    typer.echo(f"Wrote {out / 'figures.html'}", err=True)


def _scenario(
    domain: "str | Domain",
    bias: float,
    bias_source: options.BiasSource,
    depth: int | None,
    classes: int | None,
    split: options.Split,
    size: int,
    seed: int,
    control: str | None,
    treated: str | None,
) -> "Scenario":
    from compcate.experiments.tables import scenario_of

    limits = {"depth": depth, "classes": classes, "split": split, "size": size}
    return scenario_of(
        domain, bias=bias, bias_source=bias_source, seed=seed, control=control, treated=treated, **limits
    )


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in words_of([text])]
    except ValueError:
        raise InputError(f"--values is {quoted(text)}; it must be numbers with commas between them.") from None


def _tell(point: "Point", done: int, total: int) -> None:
    typer.echo(f"[{done}/{total}] {_describe(point)}", err=True)


def _describe(point: "Point") -> str:
    trial, scores = point.trial, point.scores
    name = trial.model + ("" if trial.value is None else f" at {trial.value:g}") + f", seed {trial.scenario.seed}"
    if scores is None:
        return f"{name}: not run. {point.problem}"
    parts = [
        f"R² {scores.r2:.3f}",
        f"PEHE {scores.pehe:.4g}",
        "cached" if point.cached else f"{point.fit_seconds:.1f} s",
    ]
    if point.trained_on < trial.scenario.size:
        parts.append(f"only {point.trained_on:,} units to train on")
    if scores.without_truth:
        parts.append(f"{scores.without_truth:,} test units without truth left out")
    if scores.missing:
        parts.append(f"no estimate for {scores.missing:,} units")
    return f"{name}: {', '.join(parts)}"
