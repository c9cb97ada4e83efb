"""Measuring a workload: repeats of each query, with the arms interleaved."""

import math
import os
import platform
import random
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from compcate import __version__
from compcate.errors import InputError, LimitError
from compcate.postgres.collect.recording import NOT_RUN, Record, Recording
from compcate.postgres.collect.session import DEFAULT_SETTINGS, Arm, ConnectionLostError, QueryError, Session
from compcate.postgres.collect.sql import Statement
from compcate.postgres.plan import plan_from_explain
from compcate.postgres.table import ARMS, PlanTable

LONGEST_TIMEOUT_S = 86_400


@dataclass(frozen=True)
class Protocol:
    repeats: int = 5
    timeout_s: float = 30.0
    plan_only: bool = False
    seed: int = 0
    allowed: Collection[str] = ()  # ways out of the transaction, by name
    keep_fastest: bool = False  # in place of the median run; other work on a machine only ever adds time

    def __post_init__(self) -> None:
        if self.repeats < 1:
            raise InputError("--repeats must be at least 1.")
        if not 0.001 <= self.timeout_s <= LONGEST_TIMEOUT_S:
            raise InputError(f"--timeout must be between 0.001 and {LONGEST_TIMEOUT_S:,} seconds.")


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    problem: str = ""


@dataclass(frozen=True)
class Collected:
    table: PlanTable
    recorded: int
    failures: dict[str, str]
    not_run: dict[str, str]  # the queries that could only be planned, and why


def collect(
    workload: Sequence[Statement],
    arms: Mapping[str, Arm],
    folder: Path,
    protocol: Protocol,
    report: Callable[[Progress], None] = lambda progress: None,
    local_data: dict[str, Any] | None = None,
) -> Collected:
    """Record each query that `folder` does not have yet. The first arm is the control.

    `local_data` describes what was loaded into a throw-away cluster, whose address means nothing.
    """
    with ExitStack() as stack:
        sessions = [
            stack.enter_context(closing(Session(arm, protocol.timeout_s, protocol.allowed))) for arm in arms.values()
        ]
        recording = Recording(folder, workload, list(arms), _design(list(arms), sessions, protocol, local_data))
        remaining, failures, loads = recording.remaining(), {}, []
        first = len(workload) - len(remaining)
        report(Progress(first, len(workload)))
        for done, statement in enumerate(remaining, first + 1):
            problem = ""
            try:
                recording.add(statement, _measure_with_retry(statement, sessions, protocol))
            except (QueryError, LimitError) as error:
                failures[statement.name] = str(error)
                problem = f"{statement.name}{f' (line {statement.line})' * bool(statement.line)} failed: {error}"
            if local_data:
                loads.append(os.getloadavg()[0])
            report(Progress(done, len(workload), problem))
    if not len(recording):
        raise InputError("Every query failed, so nothing was recorded.")
    not_run = recording.not_run()
    about: dict[str, Any] = {"failed": failures, "not_run": not_run}
    if len(remaining) > len(failures):
        about |= {"recorded": datetime.now(UTC).date().isoformat(), "compcate": __version__}
        if loads:
            about |= {"mean_load": round(sum(loads) / len(loads), 1), "nice": os.nice(0)}
    return Collected(recording.finish(about), len(recording), failures, not_run)


def _measure_with_retry(statement: Statement, sessions: list[Session], protocol: Protocol) -> list[Record]:
    """A restart breaks every arm's connection, one after the other. A query that breaks one more is given up."""
    for _ in sessions:
        try:
            return _measure(statement, sessions, protocol)
        except ConnectionLostError:
            continue
    return _measure(statement, sessions, protocol)


def _measure(statement: Statement, sessions: list[Session], protocol: Protocol) -> list[Record]:
    """Each arm's run with the median or the least time, whole, so that its operators' times add up."""
    plans = [session.plan(statement.sql) for session in sessions]
    for plan in plans:
        plan_from_explain(plan[0], "EXPLAIN")  # a plan past the limits fails now, and not the whole recording later
    reasons = [] if protocol.plan_only else [session.against_running(statement.sql) for session in sessions]
    if any(reasons):
        return [{"plan": plan, NOT_RUN: next(filter(None, reasons))} for plan in plans]
    runs: list[list[Any]] = [[] for _ in sessions]
    # EXPLAIN ANALYZE ignores hypothetical indexes, so it would measure the other arm's plan.
    order = [arm for arm, session in enumerate(sessions) if not session.arm.hypothetical_indexes]
    shuffler = random.Random(f"{protocol.seed} {statement.sql}")
    kept = 0 if protocol.keep_fastest else (protocol.repeats - 1) // 2
    for _ in range(0 if protocol.plan_only else protocol.repeats):
        shuffler.shuffle(order)
        for arm in order:
            if runs[arm].count(None) < protocol.repeats - kept:  # or else the kept run is already a time-out
                runs[arm].append(sessions[arm].run(statement.sql))

    records: list[Record] = []
    for session, plan, repeats in zip(sessions, plans, runs, strict=True):
        times = [run and run[0]["Execution Time"] for run in repeats]
        ranked = sorted(repeats, key=lambda run: run[0]["Execution Time"] if run else math.inf)
        if not repeats:
            records.append({"plan": plan})
        elif len(ranked) > kept and ranked[kept]:
            records.append({"plan": ranked[kept], "runs_ms": times})
        else:
            records.append({"plan": plan, "runs_ms": times, "timed_out_ms": session.timeout_ms})
    return records


def _design(
    names: list[str], sessions: list[Session], protocol: Protocol, local_data: dict[str, Any] | None
) -> dict[str, Any]:
    design: dict[str, Any] = {
        "postgresql": " and ".join(dict.fromkeys(session.version for session in sessions)),
        "hardware": hardware() if local_data else "the database server's",
        "data": local_data or [session.address for session in sessions],
        "repeats": 0 if protocol.plan_only else protocol.repeats,
        "timeout_s": protocol.timeout_s,
    }
    for name, session in zip(names, sessions, strict=True):
        settings = {**DEFAULT_SETTINGS, **session.arm.settings}
        design[f"{name}_settings"] = {
            key: "***" if re.search("pass|secret|key|token", key.partition(".")[2]) else value
            for key, value in settings.items()
        }
    imagined = [[index.sql for index in session.arm.hypothetical_indexes] for session in sessions]
    if tuple(names) == ARMS and not imagined[0]:
        design["hypothetical_indexes"] = imagined[1]
    else:
        design |= {"arms": names, "hypothetical_indexes": dict(zip(names, imagined, strict=True))}
    return design | ({"keep": "fastest"} if protocol.keep_fastest else {})


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = model[1] if model else platform.processor() or platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GB, {platform.system()}"
