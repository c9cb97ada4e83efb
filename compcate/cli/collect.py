"""`compcate collect`: run a workload under each arm, and record its plans."""

import hashlib
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from compcate.cli.arm_options import named_arms
from compcate.cli.running import output_folder
from compcate.errors import InputError, quoted
from compcate.io.files import check_outputs

if TYPE_CHECKING:
    from compcate.postgres.collect.changes import Change
    from compcate.postgres.collect.collector import Progress
    from compcate.postgres.collect.session import Arm

BENCHMARK_QUERIES = 1600
_FILE_NAME = re.compile(r"\w[\w+-]{0,62}")


class Kept(StrEnum):
    median = "median"
    fastest = "fastest"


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
    both_set: Annotated[list[str] | None, _setting("--set", "every arm")] = None,
    control_set: Annotated[list[str] | None, _setting("--control-set", "the control arm")] = None,
    treated_set: Annotated[list[str] | None, _setting("--treated-set", "the treated arm")] = None,
    indexes: Annotated[Path | None, _file("The treated arm's CREATE INDEX statements. With --dsn: HypoPG.")] = None,
    arm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=FILE]",
            help="In place of the control and treated options: one for each arm, the control first. "
            "FILE holds its SET and CREATE INDEX statements.",
        ),
    ] = None,
    setup: Annotated[Path | None, _file("A psql script or dump that fills the throw-away cluster.")] = None,
    repeats: Annotated[int, typer.Option(help="Runs of each query in each arm.")] = 5,
    keep: Annotated[Kept, typer.Option(help="Which run is kept. On a busy machine, the fastest.")] = Kept.median,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="A longer run is kept as a lower bound.")] = 30,
    plan_only: Annotated[bool, typer.Option("--plan-only", help="Plan each query, and run none.")] = False,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            "--allow",
            "--allow-function",
            metavar="NAME",
            help="A function, library, language or foreign server that holds queries back but is harmless.",
        ),
    ] = None,
    queries: Annotated[
        int, typer.Option(min=1, max=100_000, help="Number of the benchmark's queries.")
    ] = BENCHMARK_QUERIES,
    scale: Annotated[float, typer.Option(min=0.001, max=1000, help="The benchmark's size; 1 is 20,000 posts.")] = 1,
    seed: Annotated[int, typer.Option(help="For the order of the arms, and the benchmark's queries.")] = 0,
) -> None:
    """Run SQL under each arm, and record the plans and their units table.

    Each statement runs read-only and is rolled back. With only --out, this records the built-in benchmark.
    """
    from compcate.postgres import benchmark
    from compcate.postgres.collect import collector
    from compcate.postgres.collect.changes import Change
    from compcate.postgres.collect.recording import UNITS
    from compcate.postgres.collect.sql import Statement, read_statements

    if context.args:  # never shown: they may be the rest of a connection string
        raise InputError("There are unexpected arguments; see --help. A connection string with spaces needs quotes.")
    _check_sources(workload, dsn, treated_dsn, setup, indexes)
    protocol = collector.Protocol(repeats, timeout, plan_only, seed, allow or (), keep == Kept.fastest)
    is_benchmark = dsn is None and not setup
    if arm and (control_set or treated_set or indexes or treated_dsn):
        raise InputError("--arm takes the place of --control-set, --treated-set, --treated-dsn and --indexes.")
    if arm or (is_benchmark and not (control_set or treated_set or indexes)):
        changes = _named_changes(arm or ["control", "treated"], _settings(both_set), is_benchmark)
    else:
        changes = {
            "control": Change(_settings(both_set) | _settings(control_set)),
            "treated": Change(_settings(both_set) | _settings(treated_set), _text(indexes), str(indexes)),
        }
        if changes["control"] == changes["treated"] and treated_dsn in (None, dsn) and not plan_only:
            raise InputError("The two arms are the same. Give --treated-set, --indexes or --treated-dsn.")
    if workload:
        statements = read_statements(workload)
    else:
        statements = [Statement(f"q{n:04}", sql) for n, sql in enumerate(benchmark.generate_queries(queries, seed), 1)]

    with output_folder(out), ExitStack() as stack:
        check_outputs([out / UNITS], [])  # not held back like other outputs, since a recording is there to be resumed
        local_data = None
        if dsn is None:
            script = benchmark.setup_script(scale) if is_benchmark else _text(setup)
            arms = _on_cluster(stack, changes, script, str(setup or "The benchmark"))
            control, *others = (change.indexes for change in changes.values())
            local_data = {
                "source": f"the question-and-answer benchmark at scale {scale:g}" if is_benchmark else "a setup script",
                "sha256": hashlib.sha256("\0".join([script + control, *others]).encode()).hexdigest()[:16],
            }
        else:
            arms = _on_server(changes, dsn, treated_dsn or dsn)
        result = collector.collect(statements, arms, out, protocol, _reporter(), local_data)

    _say(f"Recorded {result.recorded} of {len(statements)} queries; {len(result.failures)} failed.")
    for reason, count in Counter(result.not_run.values()).items():
        _say(f"{count} of them {'was' if count == 1 else 'were'} planned and not run: {reason}")
    for name in (name for name in arms if arms[name].hypothetical_indexes and not plan_only):
        _say(f"The {name} arm was planned with hypothetical indexes, and so was not run.")
    for note in result.table.notes:
        _say(note)
    _say(f"The units table is {out / UNITS}.")
    if list(arms) != ["control", "treated"]:
        _say(f"To fit it, give --control {next(iter(arms))}.")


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


def _settings(pairs: list[str] | None) -> dict[str, str]:
    from compcate.postgres.collect.changes import unquoted

    settings = {}
    for pair in pairs or []:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not name or not equals:
            raise InputError("Write each setting as NAME=VALUE, such as work_mem=50MB.")
        settings[name.lower()] = unquoted(value)
    return settings


def _named_changes(arms: list[str], shared: dict[str, str], is_benchmark: bool) -> dict[str, "Change"]:
    """A name alone is the benchmark's arm of that name, where the benchmark is run, and otherwise no change."""
    from compcate.postgres import benchmark
    from compcate.postgres.collect.changes import Change, read_change

    built_in = benchmark.arms() if is_benchmark else {}
    changes: dict[str, Change] = {}
    for name, file in named_arms(arms).items():
        if not _FILE_NAME.fullmatch(name):
            raise InputError(f"--arm {quoted(name)}: the name is also a file's, so use letters, digits, _, - and +.")
        own = read_change(file) if file else built_in.get(name, Change())
        change = replace(own, settings={**shared, **own.settings} if file else {**own.settings, **shared})
        if same := [other for other in changes if changes[other] == change]:
            raise InputError(
                f"The arms {quoted(same[0])} and {quoted(name)} are the same. "
                "Give each its SET and CREATE INDEX statements with --arm NAME=FILE."
            )
        changes[name] = change
    return changes


def _text(path: Path | None) -> str:
    from compcate.io.files import read_text

    return read_text(path) if path else ""


def _on_cluster(stack: ExitStack, changes: dict[str, "Change"], setup: str, setup_name: str) -> dict[str, "Arm"]:
    """Arms with the same indexes share a database."""
    from compcate.postgres.collect.cluster import throwaway_cluster
    from compcate.postgres.collect.session import Arm

    _say("Starting a throw-away cluster and loading its data.")
    cluster = stack.enter_context(throwaway_cluster())
    dsns = {"": cluster.load(setup, setup_name)}
    for change in changes.values():
        if change.indexes not in dsns:
            dsns[change.indexes] = cluster.copy_with(change.indexes, change.source)
    return {name: Arm(dsns[change.indexes], change.settings) for name, change in changes.items()}


def _on_server(changes: dict[str, "Change"], control_dsn: str, other_dsn: str) -> dict[str, "Arm"]:
    from compcate.io.files import Upload
    from compcate.postgres.collect.session import Arm
    from compcate.postgres.collect.sql import read_statements

    return {
        name: Arm(
            other_dsn if position else control_dsn,
            change.settings,
            read_statements(Upload(change.source, change.indexes.encode())) if change.indexes else [],
        )
        for position, (name, change) in enumerate(changes.items())
    }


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
