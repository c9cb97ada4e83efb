"""`compcate simulate`: a domain's units table, or its recording made afresh."""

from pathlib import Path
from typing import Annotated, Any

import typer

from compcate.cli.progress import progress_bar
from compcate.cli.running import claim_outputs
from compcate.cli.scenario_options import BiasSource, DomainName, domain_named
from compcate.errors import InputError


def simulate(
    domain: DomainName,
    out: Annotated[Path | None, typer.Option(help="A .csv, .tsv or .parquet file. Default: standard output.")] = None,
    size: Annotated[
        int | None, typer.Option(min=1, max=200_000, help="Units. Default: a whole recording, or 2,000.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    bias: Annotated[
        float | None, typer.Option(min=0, max=10, help="Show one arm of each unit, chosen with this bias.")
    ] = None,
    bias_source: BiasSource = "structure",
    truth: Annotated[Path | None, typer.Option(help="Also write each component's true outcomes here.")] = None,
    parts: Annotated[
        bool, typer.Option("--parts", help="Add the runs with some parts treated; manufacturing can --record them.")
    ] = False,
    record: Annotated[bool, typer.Option("--record", help="Run the simulator, or time the matrices, afresh.")] = False,
    repeats: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="With --record: replications, or timed runs.")
    ] = None,
    full_grid: Annotated[bool, typer.Option("--full-grid", help="With --record, matrices: every size.")] = False,
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="With --record, matrices: time this one profile.")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, help="With --record, matrices: minutes to wait, in all, for an idle machine.")
    ] = 10,
    pair: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="CONTROL TREATED", help="Matrices: join two recordings made with --threads."),
    ] = None,
    otlp: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="BEFORE AFTER", help="Microservices: write traces from before and after a release."),
    ] = None,
) -> None:
    """Write a domain's units table, with both arms measured unless --bias is given."""
    from compcate.domains import get_domain
    from compcate.domains.bias import observational
    from compcate.domains.part_runs import with_part_runs
    from compcate.domains.recordings import write_truth
    from compcate.io.files import write_bytes
    from compcate.units import write_units

    system = get_domain(domain_named(domain))
    claim_outputs([out, truth], otlp or (), inputs=pair or ())
    if domain != "matrices":
        _refuse("is for matrices only", full_grid=full_grid or None, threads=threads, pair=pair)
    if domain not in ("manufacturing", "microservices"):
        _refuse("is for manufacturing and microservices only", parts=parts or None)
    if domain != "microservices":
        _refuse("is for microservices only", otlp=otlp)
    if otlp:
        from compcate.domains.microservices.export import exports

        others = {"out": out, "bias": bias, "truth": truth, "repeats": repeats}
        _refuse("cannot go with --otlp", **others, parts=parts or None, record=record or None)
        for path, file in zip(otlp, exports(size or 2000, seed), strict=True):
            write_bytes(path, file.content)
        return
    if record:
        _refuse("cannot go with --record", bias=bias, truth=truth, pair=pair)
        _record(domain, out, size, seed, parts, repeats, full_grid, threads, wait)
        return
    _refuse("needs --record", repeats=repeats, full_grid=full_grid or None, threads=threads)
    if pair:
        from compcate.domains.matrices.timing import pair_recordings

        _refuse("cannot go with --pair", bias=bias, truth=truth, size=size)
        write_units(pair_recordings(*pair), out)
        return
    sample = system.draw(size or system.available or 2000, seed)
    if size and len(sample.runs) < size:
        typer.echo(f"The recording holds {len(sample.runs):,} units; all are written.", err=True)
    units = sample.runs if bias is None else observational(system, sample.runs, bias, bias_source, seed)[0]
    write_units(with_part_runs(system, units) if parts else units, out)
    if truth:
        write_truth(sample, truth)


def _refuse(cause: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} {cause}.")


def _record(
    domain: str,
    out: Path | None,
    size: int | None,
    seed: int,
    parts: bool,
    repeats: int | None,
    full: bool,
    threads: int | None,
    wait: float,
) -> None:
    from compcate.domains.recordings import truth_path

    if domain not in ("manufacturing", "matrices", "microservices"):
        raise InputError(
            "--record is for manufacturing, matrices and microservices. Queries are recorded by `compcate collect`."
        )
    if out is None or out.suffix.lower() not in (".csv", ".tsv", ".parquet"):
        raise InputError("--record needs --out, a .csv, .tsv or .parquet file.")
    claim_outputs(files=[truth_path(out), out.with_suffix(".json"), out.with_stem(f"{out.stem}-parts")])
    if parts:
        _refuse("cannot go with --parts, which records single runs", repeats=repeats)
    with progress_bar("Recording") as progress:
        if domain == "microservices":
            from compcate.domains.microservices import simulation as shop

            shop.record(out, size or shop.RECORDED_UNITS, seed, repeats or shop.REPLICATIONS, progress)
        elif parts:
            from compcate.domains.manufacturing import orders, simulation, trials

            trials.record_parts(orders.draw_orders(size or simulation.RECORDED_UNITS, seed), out, seed, progress)
        elif domain == "manufacturing":
            from compcate.domains.manufacturing import simulation

            simulation.record(
                out, size or simulation.RECORDED_UNITS, seed, repeats or simulation.REPLICATIONS, progress
            )
        else:
            from compcate.domains.matrices import timing
            from compcate.domains.matrices.expressions import EXPRESSIONS, FULL_GRID, spaced_sizes

            count = -(-size // len(EXPRESSIONS)) if size else timing.RECORDED_SIZES
            sizes = FULL_GRID if full or count > len(FULL_GRID) else spaced_sizes(count)
            if disturbed := timing.record(out, sizes, threads, repeats or timing.REPEATS, seed, 60 * wait, progress):
                typer.echo(f"Other work disturbed {disturbed:,} timed runs. Record again when idle.", err=True)
