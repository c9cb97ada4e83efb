"""`compcate compare`, `compcate sweep ...` and `compcate figures`: estimators against a domain's truth."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from compcate.cli import scenario_options as options
from compcate.cli.running import claim_outputs, output_folder
from compcate.domains import DEFAULT_DOMAIN
from compcate.errors import InputError, quoted
from compcate.io.files import write_bytes

if TYPE_CHECKING:
    from compcate.experiments import Scenario
    from compcate.experiments.sweeps import Axis
    from compcate.experiments.sweeps.trials import Point, Trial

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
    domain: options.DomainName = DEFAULT_DOMAIN,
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
    fresh: Fresh = False,
) -> None:
    """Score estimators on one scenario: a row per model, the best first. em4ci has only an average effect."""
    import pandas as pd

    from compcate.experiments.sweeps import points_table
    from compcate.experiments.sweeps.paper import BASELINES
    from compcate.experiments.sweeps.trials import Trial
    from compcate.io.tables import write_table

    claim_outputs([out])
    scenario = _scenario(domain, bias, bias_source, depth, classes, split, size, seed, control, treated)
    names = _listed(model) or ["compositional", *BASELINES, *["em4ci"] * (len(scenario.system.arms) == 2)]
    trials = [Trial(scenario, name) for name in names if name != "em4ci"]
    table = points_table(_run(trials, jobs, None, fresh) if trials else [])
    if "em4ci" in names:
        from compcate.experiments.em4ci.average_effect import comparison_row

        table = pd.DataFrame([*table.to_dict("records"), comparison_row(scenario)], columns=table.columns)
    write_table(table[["model", *table.loc[:, "r2":]]].sort_values("pehe"), out)


def sweep_command(axis: "Axis") -> Callable[..., None]:
    """The command for one axis; they all take the same options."""

    def command(
        domain: options.DomainName = DEFAULT_DOMAIN,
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
    ) -> None:
        from compcate.experiments.sweeps import Sweep, points_table
        from compcate.io.tables import write_table
        from compcate.plots.sweeps import figures_page, sweep_figure

        claim_outputs([out], [plot])
        scenario = _scenario(domain, bias, bias_source, depth, classes, split, size, seed, control, treated)
        if metric == "gap_closed" and len(scenario.system.arms) == 2:
            raise InputError("--metric gap_closed is for a domain with more than two arms.")
        sweep = Sweep(axis, scenario, _listed(model) or Sweep.models, _numbers(values), seeds)
        points = _run(sweep.trials(), jobs, scheduler, fresh)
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
    from compcate.io.tables import write_table
    from compcate.plots.sweeps import figures_page, sweep_figure

    baselines = _listed(baseline) or BASELINES
    sweeps = {name: figure_sweep(name, size, seeds, baselines, coarse=coarse) for name in _listed(only) or FIGURES}
    drawn = {}
    with output_folder(out):
        claim_outputs([out / f"{name}.csv" for name in sweeps], [out / "figures.html"])
        for name, sweep in sweeps.items():
            typer.echo(f"Figure {name}: {sweep.scenario.system.label}", err=True)
            points = _run(sweep.trials(), jobs, scheduler, False)
            write_table(points_table(points), out / f"{name}.csv")
            drawn[f"Figure {name}"] = sweep_figure(sweep, points, FIGURES[name].metric)
        write_bytes(out / "figures.html", figures_page(drawn).encode())
    typer.echo(f"Wrote {out / 'figures.html'}", err=True)


def _scenario(
    domain: str,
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
    from compcate.experiments import Scenario

    split = split or ("depth" if depth else "classes" if classes else "within")
    return Scenario(domain, bias, bias_source, depth, size, seed, split, classes, control, treated)


def _listed(given: Iterable[str] | None) -> list[str]:
    return list(dict.fromkeys(name for text in given or () for name in text.lower().replace(",", " ").split()))


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in _listed([text])]
    except ValueError:
        raise InputError(f"--values is {quoted(text)}; it must be numbers with commas between them.") from None


def _run(trials: Sequence["Trial"], jobs: int, scheduler: str | None, fresh: bool) -> list["Point"]:
    """Run the trials, with a line for each as it finishes."""
    from compcate.experiments.sweeps.scheduling import run_trials

    points = []
    for point in run_trials(trials, jobs=jobs, scheduler=scheduler, fresh=fresh):
        points.append(point)
        typer.echo(f"[{len(points)}/{len(trials)}] {_describe(point)}", err=True)
    if not any(point.scores for point in points):
        raise InputError(points[0].problem)
    return points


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
