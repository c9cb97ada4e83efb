"""Traces of each arm as a units table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from compcate.errors import InputError, LimitError, quoted
from compcate.io.files import source_name
from compcate.traces import attributes
from compcate.traces.critical_path import critical_times
from compcate.traces.formats import MAX_SPANS, Sources, collect, files_of
from compcate.traces.naming import OTHER, Label, class_names, labels
from compcate.traces.span import Collected, Value
from compcate.traces.tree import BrokenTraceError, Request, request_of
from compcate.units import Units
from compcate.units.table import MAX_CLASSES, TIMING

_DECIMALS = 6  # of a millisecond: the formats' finest time is a nanosecond


@dataclass(frozen=True)
class Traces:
    """An additive units table in milliseconds, with what a reader should know about it."""

    frame: pd.DataFrame
    control: str | None  # the control arm's label, where the arms are not 0 and 1
    skipped: pd.DataFrame  # trace_id, arm, reason
    notes: tuple[str, ...]

    @cached_property
    def units(self) -> Units:
        return Units.from_pandas(self.frame, control=self.control)


def read_traces(
    control: Sources | None = None,
    treated: Sources | None = None,
    *,
    arms: Mapping[str, Sources] | None = None,
    by: tuple[str, str | Sequence[str]] | None = None,
    service: str | None = None,
    covariates: Sequence[str] = (),
) -> Traces:
    """Read OTLP JSON, Jaeger's JSON or Zipkin's version 2 JSON, from files or folders, gzipped or not.

    Parameters
    ----------
    control, treated
        The traces without the change, and with it.
    arms
        In place of those two, the traces of each named arm, the control first.
    by
        An attribute and its treated value or values, such as `("service.version", "2.0")`. The spans that have it
        are treated and all others are not, whichever file they are in.
    service
        With `by`, the one service whose attribute counts.
    covariates
        The span or resource attributes that become covariates.
    """
    if arms and (control or treated):
        raise InputError("Give the traces either as control and treated, or as named arms.")
    if service is not None and by is None:
        raise InputError("A service is named only together with the attribute that gives the arms (--by).")
    given = dict(arms or {arm: files for arm, files in (("0", control), ("1", treated)) if files})
    if not given:
        raise InputError("No file of traces was given.")
    covariates = list(dict.fromkeys([covariates] if isinstance(covariates, str) else covariates))
    attributes.check_covariates(covariates)
    if by and by[0] in covariates:
        raise InputError(f"The attribute {quoted(by[0])} gives the arms, so it cannot be a covariate too.")
    if by:
        given = {"": [file for files in given.values() for file in files_of(files)]}

    rows = _Rows((*covariates, *(by[:1] if by else ())))
    for arm, files in given.items():
        rows.add_arm(arm, collect(files, rows.wanted, MAX_SPANS - rows.spans_read))
    rows.skip_fragments_and_repeats()
    for arm, files in given.items():
        rows.require(arm, source_name(files_of(files)[0]))
    frame, notes = rows.table()

    control_label = next(iter(given)) if arms else None
    if by:
        chosen = [by[1]] if isinstance(by[1], str) else list(by[1])
        values = [value for read in rows.requests for value in read.last_value]
        services = pd.Series([name for read in rows.requests for name in read.services])
        frame["treatment"], tested = attributes.arms_by_attribute(by[0], values, services, chosen, service)
        frame.insert(1, "run_id", "1")
        control_label = attributes.CONTROL if len(chosen) > 1 else None
        if control_label is None:
            frame["treatment"] = frame["treatment"] == chosen[0]
        notes.append(f"Treated: the spans of {', '.join(map(quoted, tested))} with {by[0]} {' or '.join(chosen)}.")
    if control_label is None:
        frame["treatment"] = frame["treatment"].astype(int)
    is_root = (frame["parent_id"] == "").to_numpy()
    columns = [
        attributes.covariate(name, [values[place] for read in rows.requests for values in read.values], is_root)
        for place, name in enumerate(covariates)
    ]
    skipped = pd.DataFrame(rows.skipped, columns=["trace_id", "arm", "reason"])
    return Traces(pd.concat([frame, *columns], axis=1), control_label, skipped, tuple(notes))


@dataclass
class _Read:
    """What the table needs of one request."""

    trace: str
    arm: str
    began: int | None
    has_caller: bool  # its root names a parent that is not there
    adopted: bool
    skewed: bool
    ids: list[str]
    parent: list[int]
    times: np.ndarray  # (2, spans)
    labels: list[Label]
    services: list[str]  # that ran each span, or its callee
    values: list[tuple[Value | None, ...]]  # of the covariates
    last_value: list[Value | None]  # of the last attribute, in each span or its callee


@dataclass
class _Rows:
    wanted: tuple[str, ...]
    requests: list[_Read] = field(default_factory=list)
    skipped: list[tuple[str, str, str]] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    spans_read: int = 0
    _labels: dict[Label, Label] = field(default_factory=dict)  # one copy of each

    def add_arm(self, arm: str, collected: Collected) -> None:
        self.spans_read += collected.count
        self.unreadable += collected.unreadable
        self.skipped += [(trace, arm, "a span cannot be read") for trace in sorted(collected.damaged)]
        for trace in sorted(collected.traces.keys() - collected.damaged):
            try:
                self.requests.append(self._read(trace, arm, request_of(collected.traces.pop(trace))))
            except BrokenTraceError as reason:
                self.skipped.append((trace, arm, str(reason)))

    def _read(self, trace: str, arm: str, request: Request) -> _Read:
        spans, (found, stands_for) = request.spans, labels(request)
        ids = [span.id for span in spans]
        return _Read(
            trace,
            arm,
            spans[0].start,
            bool(spans[0].parent),
            request.adopted,
            request.skewed,
            ids if len(set(ids)) == len(ids) else list(_distinct(ids)),
            request.parent,
            np.array([request.start, request.end]),
            [self._labels.setdefault(label, label) for label in found],
            [spans[row].service for row in stands_for],
            [span.values for span in spans],
            [spans[row].values[-1] for row in stands_for] if self.wanted else [],
        )

    def skip_fragments_and_repeats(self) -> None:
        """A root that names a parent is a request from an untraced caller, unless such spans mostly have theirs."""
        names, _ = class_names(Counter(label for read in self.requests for label in read.labels), MAX_SPANS)
        inside = Counter(names[label] for read in self.requests for label in read.labels[1:])
        on_top = Counter(names[read.labels[0]] for read in self.requests)
        copies = Counter((read.trace, read.began) for read in self.requests)
        kept = []
        for read in self.requests:
            root = names[read.labels[0]]
            if copies[read.trace, read.began] > 1:
                self.skipped.append((read.trace, read.arm, "it is in the files of two arms"))
            elif read.has_caller and inside[root] > on_top[root]:
                self.skipped.append((read.trace, read.arm, "its root span is missing"))
            else:
                kept.append(read)
        self.requests = sorted(kept, key=lambda read: (read.began, read.trace))

    def require(self, arm: str, name: str) -> None:
        if not any(read.arm == arm for read in self.requests):
            trace, _, reason = next(entry for entry in self.skipped if entry[1] == arm)
            raise InputError(f"{name}: has no trace that can be used. In the first, {quoted(trace)}, {reason}.")

    def table(self) -> tuple[pd.DataFrame, list[str]]:
        requests = self.requests
        every = [label for read in requests for label in read.labels]
        names, joined = class_names(Counter(every), MAX_CLASSES)
        if len(set(names.values())) > MAX_CLASSES:
            raise LimitError(f"The traces have more than the limit of {MAX_CLASSES} services.")
        sizes = np.array([len(read.ids) for read in requests])
        parent = np.concatenate([read.parent for read in requests])
        parent = np.where(parent < 0, -1, parent + np.repeat(np.cumsum(sizes) - sizes, sizes))
        start, end = np.concatenate([read.times for read in requests], axis=1)
        node = np.array([*(name for read in requests for name in read.ids), ""], object)
        frame = pd.DataFrame(
            {
                "unit_id": np.repeat(np.array([*_distinct([read.trace for read in requests])], object), sizes),
                "node_id": node[:-1],
                "parent_id": node[parent],
                "component": [names[label] for label in every],
                "component_group": [label[0] for label in every],
                "treatment": np.repeat(np.array([read.arm for read in requests], object), sizes),
                "outcome": critical_times(parent, start, end).round(_DECIMALS),
                TIMING[0]: start,
                TIMING[1]: end,
            }
        )
        return frame, self._notes(len(frame), len(set(names.values())), joined)

    def _notes(self, spans: int, classes: int, joined: int) -> list[str]:
        notes = [f"Requests: {len(self.requests):,}, with {spans:,} spans in {classes:,} classes."]
        for reason, count in Counter(reason for _, _, reason in self.skipped).most_common():
            example = next(trace for trace, _, why in self.skipped if why == reason)
            notes.append(f"Traces skipped because {reason}: {count:,}, such as {quoted(example)}.")
        if self.unreadable:
            notes.append(
                f"Entries skipped because they cannot be read: {len(self.unreadable):,}. "
                f"The first is {self.unreadable[0]}."
            )
        if adopted := sum(read.adopted for read in self.requests):
            notes.append(f"Requests with a span whose parent is missing, and that was placed by its time: {adopted:,}.")
        if skewed := sum(read.skewed for read in self.requests):
            notes.append(f"Requests in which a service's clock was corrected: {skewed:,}.")
        if joined:
            notes.append(f'Rare operations joined as "{OTHER}" of their service: {joined:,}.')
        return notes


def _distinct(names: list[str]) -> Iterator[str]:
    """The second of a name becomes name~2."""
    seen = Counter[str]()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}~{seen[name]}"
