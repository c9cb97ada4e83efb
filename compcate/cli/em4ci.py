"""`compcate effect`, `compcate bounds`, `compcate sweep k-hyp` and `compcate poster`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from compcate.cli.progress import progress_bar
from compcate.cli.running import claim_outputs, output_folder
from compcate.cli.table_options import Sheet
from compcate.errors import InputError, quoted

if TYPE_CHECKING:
    from compcate.diagrams import Diagram, Query
    from compcate.em4ci.rejections import Rejection
    from compcate.em4ci.samples import Observations

Names = list[str] | None
_LIST = "NAME[=STATE],..."
Do = Annotated[Names, typer.Option(metavar=_LIST, help="The variables to set. [default: the diagram's exposures]")]
Outcome = Annotated[Names, typer.Option(metavar=_LIST, help="The outcomes. [default: the diagram's outcomes]")]
Given = Annotated[Names, typer.Option(metavar=_LIST, help="Evidence: variables that are seen, not set.")]
Latent = Annotated[Names, typer.Option(metavar="NAME,...", help="Latents that the diagram's file does not mark.")]
Prior = Annotated[float | None, typer.Option(help="Pseudo-counts for each observed cell. [default: from the data]")]
Restarts = Annotated[int, typer.Option(help="Runs of EM from random starts; the good ones are averaged.")]
MaxIter = Annotated[int, typer.Option(help="The most E-steps in one run.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same numbers.")]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="The table. [default: standard output]")]
DiagramFile = Annotated[Path, typer.Argument(help="DAGitty, DOT, BIF or XDSL.")]
SamplesFile = Annotated[Path, typer.Argument(help="A table with a column for each observed variable.")]
Level = Annotated[float, typer.Option(help="Of the intervals, between 0 and 1.")]
Control = Annotated[
    str | None, typer.Option(metavar="STATE", help="The state of X to compare with. [default: the first]")
]
Count = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that counts each row's samples.")]
Missing = Annotated[
    Names, typer.Option(metavar="WORD", help='A word for a missing value; "" keeps NA a state. Repeatable.')
]
AsTyped = Annotated[
    Names, typer.Option(metavar="NAME,...", help="Variables whose every spelling or number is a state.")
]


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _split(values: Names, whole: "tuple[str, ...]" = ()) -> list[str]:
    """A list is given with commas or by repeating the option. A name in `whole` may hold a comma itself."""
    parts = (part for value in values or [] for part in ([value] if value in whole else value.split(",")))
    return [part.strip() for part in parts if part.strip()]


def _reading(count: str | None, missing: Names, as_typed: Names, sheet: str | None) -> dict[str, Any]:
    words = tuple(word.strip() for word in missing or ())
    return {"count": count, "missing": words, "as_typed": tuple(_split(as_typed)), "sheet": sheet}


def _question(
    diagram: "Diagram", outcome: Names, do: Names, given: Names, default: "Query | None" = None
) -> "tuple[Diagram, list[dict[str, str | None]]]":
    """The diagram under the names that were typed; and the outcome, do and given variables, with any states."""
    typed = [*(outcome or ()), *(do or ()), *(given or ())]
    diagram = diagram.called([part.partition("=")[0].strip() for part in typed + _split(typed)])

    def states(values: Names, otherwise: tuple[str, ...]) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for part in _split(values, diagram.observed) or otherwise:
            name, equals, state = (part, "", "") if part in diagram.parents else part.partition("=")
            if name.strip() in found:
                raise InputError(f"{quoted(name)} appears twice in the query.")
            found[name.strip()] = state.strip() if equals else None
        return found

    outcomes = states(outcome, default.outcome if default else diagram.outcomes)
    acted = states(do, default.do if default else diagram.exposures)
    if not outcomes or not (acted or given):
        raise InputError("Give --do and --outcome, or mark an [exposure] and an [outcome] in the diagram.")
    return diagram, [outcomes, acted, states(given, ())]


def _report(observations: "Observations", rejected: "list[Rejection]") -> None:
    _say("\n  ".join(observations.describe()))
    for found in rejected:
        _say(f"{'Warning' if found.matters else 'Note'}: {found}.")


def effect(
    diagram: DiagramFile,
    samples: SamplesFile,
    do: Do = None,
    outcome: Outcome = None,
    given: Given = None,
    latent: Latent = None,
    level: Level = 0.9,
    contrast: Annotated[bool, typer.Option("--contrast", help="Add differences and ratios, with intervals.")] = False,
    control: Control = None,
    count: Count = None,
    missing: Missing = None,
    as_typed: AsTyped = None,
    sheet: Sheet = None,
    k: Annotated[
        str, typer.Option(metavar="N|auto|bic", help="States of each latent: fixed, by held-out fit, or by BIC.")
    ] = "auto",
    prior: Prior = None,
    restarts: Restarts = 16,
    max_iter: MaxIter = 500,
    bootstrap: Annotated[int, typer.Option(help="Resamples behind the interval; 0 for none.")] = 32,
    baselines: Annotated[bool, typer.Option("--baselines", help="Add the naive, plug-in and WERM answers.")] = False,
    seed: Seed = 0,
    out: Out = None,
    network: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the learned network as BIF.")] = None,
) -> None:
    """Answer P(outcome | do(...)) from a diagram and samples. A continuous outcome gets its mean.

    A query that is not identifiable is refused with exit status 3; `bounds` then says what can be known.
    """
    from compcate.analysis import effect as analysis
    from compcate.diagrams import read_diagram
    from compcate.em4ci import write_bif
    from compcate.io.tables import write_table

    if k not in ("auto", "bic") and not k.isdecimal():
        raise InputError(f"--k takes a whole number, auto or bic, not {quoted(k)}.")
    k_hyp: int | Literal["auto", "bic"] = int(k[:18]) if k.isdecimal() else "bic" if k == "bic" else "auto"
    claim_outputs([out], [network], inputs=[diagram, samples])
    graph, question = _question(read_diagram(diagram, _split(latent)), outcome, do, given)
    options: dict[str, Any] = {"k": k_hyp, "prior": prior, "restarts": restarts, "bootstrap": bootstrap}
    options |= {"max_iter": max_iter, "random_state": seed} | _reading(count, missing, as_typed, sheet)
    with progress_bar("Learning") as progress:
        found = analysis.effect(
            graph, samples, *question, level=level, whole_network=bool(network), progress=progress, **options
        )
        progress(1.0)
    table = found.contrasts(control) if contrast or control else found.table
    _report(found.observations, found.rejected)
    _say(f"{found.estimand.query} is identifiable ({found.estimand.kind}): {found.estimand.latex}")
    if baselines:
        from compcate.experiments.em4ci.problem import baseline_columns

        columns, refusals = baseline_columns(graph, found, seed)
        table = table.drop(columns="note").assign(**columns, note=table["note"])
        for refusal in refusals:
            _say(refusal)
    write_table(table.round(6), out)

    _say(found.how)
    if model := found.model:
        if network:
            write_bif(model.network_, network)
        fit, size = model.fit_, model.samples_.size
        tried = f", chosen from {', '.join(map(str, model.search_))}" if model.search_ else ""
        _say(f"k_hyp {fit.k}{tried}; log-likelihood {fit.log_likelihood / size:.4f} for each of {size:,} samples.")
        if not fit.converged:
            _say(f"EM was still improving after {max_iter} iterations; --max-iter lets it go on.")
    if unsupported := int(table["note"].str.startswith("unsupported").sum()):
        _say(f"The samples cannot support {unsupported} of the {len(table)} cells: see the note column.")
    if sentence := found.sentence(control):
        _say(sentence)


def bounds(
    diagram: DiagramFile,
    samples: SamplesFile,
    do: Annotated[
        Names, typer.Option(metavar="NAME[=STATE]", help="The treatment. [default: the second state]")
    ] = None,
    outcome: Annotated[
        Names, typer.Option(metavar="NAME[=STATE]", help="The event. [default: the second state]")
    ] = None,
    control: Control = None,
    experiment: Annotated[
        Path | None, typer.Option(metavar="SAMPLES", help="A trial in the same population, with X set at random.")
    ] = None,
    monotone: Annotated[
        Names,
        typer.Option(
            metavar="instrument,outcome",
            help="Assume no defiers of the instrument (adds the compliers' effect), or that treatment harms nobody.",
        ),
    ] = None,
    latent: Latent = None,
    level: Level = 0.9,
    count: Count = None,
    missing: Missing = None,
    as_typed: AsTyped = None,
    sheet: Sheet = None,
    seed: Seed = 0,
    out: Out = None,
) -> None:
    """Bound an effect, and the probabilities of benefit, harm, necessity and sufficiency.

    This is what the samples can say where the effect is not identifiable.
    """
    from compcate.analysis import bounds as analysis
    from compcate.diagrams import read_diagram
    from compcate.io.tables import write_table

    claim_outputs([out], inputs=[diagram, samples, experiment])
    graph, (outcomes, acted, _) = _question(read_diagram(diagram, _split(latent)), outcome, do, None)
    options: dict[str, Any] = _reading(count, missing, as_typed, sheet) | {"level": level, "random_state": seed}
    found = analysis.bounds(
        graph, samples, outcomes, acted, control=control, experiment=experiment, monotone=_split(monotone), **options
    )
    _report(found.observations, found.rejected)
    write_table(found.table.round(6), out)
    _say(" ".join([found.basis, *found.legend]))
    _say(found.sentence)


def k_hyp(
    diagram: Annotated[str, typer.Argument(help="A diagram's file, or a benchmark such as model-7 or diamond-65.")],
    samples: Annotated[
        Path | None, typer.Argument(help="Without samples they are simulated, and errors known.")
    ] = None,
    do: Do = None,
    outcome: Outcome = None,
    given: Given = None,
    latent: Latent = None,
    count: Count = None,
    missing: Missing = None,
    as_typed: AsTyped = None,
    sheet: Sheet = None,
    values: Annotated[str, typer.Option(metavar="N,...", help="The values of k_hyp.")] = "1,2,4,8,16",
    rows: Annotated[int, typer.Option(help="Simulated samples.")] = 1000,
    states: Annotated[int, typer.Option(help="d: states of each simulated variable.")] = 2,
    true_k: Annotated[int, typer.Option(help="States of each latent in the simulated model.")] = 2,
    prior: Prior = None,
    restarts: Restarts = 16,
    max_iter: MaxIter = 500,
    held_out: Annotated[bool, typer.Option(help="Cross-validate each k_hyp, and mark the chosen one.")] = True,
    baselines: Annotated[bool, typer.Option(help="Add rows for naive, plug-in and WERM, if errors are known.")] = True,
    seed: Seed = 0,
    out: Out = None,
) -> None:
    """EM4CI's error, likelihood and time as the latents' assumed size varies."""
    import pandas as pd

    from compcate.diagrams import Query, read_diagram
    from compcate.em4ci import Reading, Settings, read_samples
    from compcate.em4ci.benchmarks import benchmark
    from compcate.experiments.em4ci.problem import BASELINES, Problem, baseline, sweep_k, sweep_table
    from compcate.io.tables import write_table

    ks = _split([values])
    if not ks or not all(k.isdecimal() and len(k) < 10 for k in ks):
        raise InputError(f"--values takes whole numbers with commas between, not {quoted(values)}.")
    claim_outputs([out], inputs=[Path(diagram), samples])
    is_file = Path(diagram).is_file() or Path(diagram).suffix
    graph, default = (read_diagram(diagram, _split(latent)), None) if is_file else benchmark(diagram)
    graph, question = _question(graph, outcome, do, given, default)
    query = Query.of(graph, *question)
    if samples:
        problem = Problem.of(
            graph, query, read_samples(samples, graph, Reading(**_reading(count, missing, as_typed, sheet)))
        )
    else:
        problem = Problem.simulated(graph, query, rows, states, true_k, seed)

    points = []
    for point in sweep_k(problem, map(int, ks), Settings(prior, restarts, max_iter, seed=seed), held_out):
        points.append(point)
        _say(f"{query} at k_hyp {point.k_hyp}: log-likelihood {point.log_likelihood:.4f}, {point.seconds:.2f} s")
    table = sweep_table(points, problem.samples).astype({"k_hyp": "Int64", "chosen": "boolean"})
    table.insert(0, "method", "EM4CI")
    if baselines and not samples:
        others = [baseline(problem, name, seed) for name in BASELINES]
        found = [(other.name, other.mad, other.mrd, other.seconds, other.refusal) for other in others]
        table = pd.concat([table, pd.DataFrame(found, columns=["method", "mad", "mrd", "seconds", "note"])])
    write_table(table.round(6), out)


def poster(
    seeds: Annotated[int, typer.Option(min=1, help="Random models averaged in each row of the first two tables.")] = 5,
    largest_k: Annotated[int, typer.Option(min=2, help="The diamond's sweep doubles k_hyp up to this.")] = 64,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Also write each table there as CSV.")] = None,
) -> None:
    """Remake the EM4CI poster's tables: against plug-in, against WERM, and over k_hyp."""
    from compcate.experiments.em4ci.poster import TABLES, poster_tables
    from compcate.io.tables import write_table

    with output_folder(out):
        claim_outputs([out / f"{name}.csv" for name in TABLES] if out else ())
        for name, table in poster_tables(seeds, largest_k, _say):
            print(f"{name}\n{table.round(4).to_string(index=False)}\n", flush=True)
            if out:
                write_table(table, out / f"{name}.csv")
