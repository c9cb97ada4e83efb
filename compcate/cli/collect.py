"""`compcate collect`: run a workload under both arms, and record its plans."""

import hashlib
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from compcate.errors import InputError

if TYPE_CHECKING:
    from compcate.postgres.collect.collector import Progress

BENCHMARK_QUERIES = 1600


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


def _setting(flag: str, arms: str) -> Any:
    return typer.Option(flag, metavar="NAME=VALUE", help=f"A setting for {arms}. Can be repeated.")


def collect(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to record. The same command resumes there.")],
    workload: Annotated[Path | None, _file("SQL statements, separated by semicolons.")] = None,
    dsn: Annotated[str | None, typer.Option(help="Your database. Without it, a throw-away cluster is used.")] = None,
    treated_dsn: Annotated[str | None, typer.Option(help="Another database for the treated arm.")] = None,
    both_set: Annotated[list[str] | None, _setting("--set", "both arms")] = None,
    control_set: Annotated[list[str] | None, _setting("--control-set", "the control arm")] = None,
    treated_set: Annotated[list[str] | None, _setting("--treated-set", "the treated arm")] = None,
    indexes: Annotated[Path | None, _file("The treated arm's CREATE INDEX statements. With --dsn: HypoPG.")] = None,
    setup: Annotated[Path | None, _file("A psql script or dump that fills the throw-away cluster.")] = None,
    repeats: Annotated[int, typer.Option(help="Runs of each query in each arm. The median one is kept.")] = 5,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="A longer run is kept as a lower bound.")] = 30,
    plan_only: Annotated[bool, typer.Option("--plan-only", help="Plan each query, and run none.")] = False,
    allow_function: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A function that is refused but harmless.")
    ] = None,
    queries: Annotated[
        int, typer.Option(min=1, max=100_000, help="Number of the benchmark's queries.")
    ] = BENCHMARK_QUERIES,
    scale: Annotated[float, typer.Option(min=0.001, max=1000, help="The benchmark's size; 1 is 20,000 posts.")] = 1,
    seed: Annotated[int, typer.Option(help="For the order of the arms, and the benchmark's queries.")] = 0,
) -> None:
    """Run SQL under both arms, and record the plans and their units table.

    Each statement runs read-only and is rolled back. With only --out, this records the built-in benchmark.
    """
    from compcate.postgres import benchmark
    from compcate.postgres.collect import collector
    from compcate.postgres.collect.recording import UNITS
    from compcate.postgres.collect.session import Arm
    from compcate.postgres.collect.sql import Statement, read_statements

    if context.args:  # never shown: they may be the rest of a connection string
        raise InputError("There are unexpected arguments; see --help. A connection string with spaces needs quotes.")
    _check_sources(workload, dsn, treated_dsn, setup, indexes)
    protocol = collector.Protocol(repeats, timeout, plan_only, seed, allow_function or ())
    settings = [_settings([*(both_set or []), *(own or [])]) for own in (control_set, treated_set)]
    is_benchmark = dsn is None and not setup
    if is_benchmark and not (control_set or treated_set or indexes):
        settings = [benchmark.CONTROL_SETTINGS | settings[0], benchmark.TREATED_SETTINGS | settings[1]]
        index_script = benchmark.index_script()
    elif settings[0] == settings[1] and not indexes and treated_dsn in (None, dsn) and not plan_only:
        raise InputError("The two arms are the same. Give --treated-set, --indexes or --treated-dsn.")
    else:
        index_script = _text(indexes)
    if workload:
        statements = read_statements(workload)
    else:
        statements = [Statement(f"q{n:04}", sql) for n, sql in enumerate(benchmark.generate_queries(queries, seed), 1)]

    with ExitStack() as stack:
        local_data, hypothetical = None, []
        if dsn is None:
            script = benchmark.setup_script(scale) if is_benchmark else _text(setup)
            dsns = _load_cluster(stack, script, index_script, (str(setup or "The benchmark"), str(indexes)))
            local_data = {
                "source": f"the question-and-answer benchmark at scale {scale:g}" if is_benchmark else "a setup script",
                "sha256": hashlib.sha256(f"{script}\0{index_script}".encode()).hexdigest()[:16],
            }
        else:
            dsns, hypothetical = (dsn, treated_dsn or dsn), read_statements(indexes) if indexes else []
        arms = Arm(dsns[0], settings[0]), Arm(dsns[1], settings[1], hypothetical)
        try:
            result = collector.collect(statements, arms, out, protocol, _reporter(), local_data)
        except KeyboardInterrupt:
            _say("\nStopped. The same command carries on from here.")
            raise

    _say(f"Recorded {result.recorded} of {len(statements)} queries; {len(result.failures)} failed.")
    if hypothetical and not plan_only:
        _say("The treated arm was planned with hypothetical indexes, and so was not run.")
    for note in result.table.notes:
        _say(note)
    _say(f"The units table is {out / UNITS}.")


def _check_sources(
    workload: Path | None, dsn: str | None, treated_dsn: str | None, setup: Path | None, indexes: Path | None
) -> None:
    if any(given is not None and not given.strip() for given in (dsn, treated_dsn)):
        raise InputError("A connection string is empty. To take it all from the PG* variables, give postgresql://.")
    if treated_dsn and not dsn:
        raise InputError("--treated-dsn needs --dsn, the control arm's database.")
    if dsn and setup:
        raise InputError("--setup only fills a throw-away cluster, and is never run on your database. Leave one out.")
    if (dsn or setup) and not workload:
        raise InputError("Give the queries to run with --workload FILE.")


def _settings(pairs: list[str]) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not name or not equals:
            raise InputError("Write each setting as NAME=VALUE, such as work_mem=50MB.")
        settings[name.lower()] = value[1:-1] if len(value) > 1 and value[0] == value[-1] == "'" else value
    return settings


def _text(path: Path | None) -> str:
    from compcate.io.files import read_text

    return read_text(path) if path else ""


def _load_cluster(stack: ExitStack, setup: str, indexes: str, names: tuple[str, str]) -> tuple[str, str]:
    from compcate.postgres.collect.cluster import throwaway_cluster

    _say("Starting a throw-away cluster and loading its data.")
    return stack.enter_context(throwaway_cluster()).create_arms(setup, indexes, names)


def _reporter() -> Callable[["Progress"], None]:
    """One line that rewrites itself on a terminal; a line now and then in a log."""
    on_terminal = sys.stderr.isatty()
    start, pause = ("\r\x1b[K", 0.2) if on_terminal else ("", 10)
    first: tuple[int, float] | None = None
    shown = 0.0

    def report(progress: "Progress") -> None:
        nonlocal first, shown
        now, left = time.monotonic(), progress.total - progress.done
        if progress.problem:
            _say(start + progress.problem)
        if first and left and now - shown < pause:
            return
        line = f"{start}{progress.done} of {progress.total} queries"
        if first and left:
            line += f", about {(now - first[1]) / (progress.done - first[0]) * left / 60:.0f} min left"
        first, shown = first or (progress.done, now), now
        print(line, end="" if on_terminal and left else "\n", file=sys.stderr, flush=True)

    return report


def _say(message: str) -> None:
    print(message, file=sys.stderr)
