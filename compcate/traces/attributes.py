"""Span attributes as covariates, and as arms."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray
from compcate.errors import InputError, listed, quoted
from compcate.io.table_formats import name_key
from compcate.traces.span import Value
from compcate.units.table import RESERVED

CONTROL = "control"
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_REFUSED = {
    "a time": {"time", "timestamp", "duration", "latency", "elapsed", "ms", "millis", "nanos", "seconds"},
    "an id": {"id", "uid", "uuid", "guid", "traceid", "spanid"},
    "a status": {"status", "statuscode", "error", "exception", "outcome"},
}
_LIMITS = {"timeout", "limit", "max", "ttl"}  # a setting, though its unit is one of time
_LISTED = 8


def check_covariates(names: Sequence[str]) -> None:
    for name in names:
        words = {word.lower() for word in _WORDS.findall(name)}
        for what, marks in _REFUSED.items():
            if words & marks and not (what == "a time" and words & _LIMITS):
                raise InputError(
                    f"The attribute {quoted(name)} is {what}, and cannot be a covariate. A covariate describes a "
                    "request before it runs, as its size or its customer's plan does."
                )


def covariate(name: str, values: Sequence[Value | None], is_root: BoolArray) -> pd.Series:
    """The attribute's column. One that only root spans have describes the whole request, and is named unit_..."""
    column = _as_text(values, name)
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.count() == column.count():
        column = numbers.where(np.isfinite(numbers))
    if column[~is_root].isna().all():
        return column.rename(name_key(f"unit_{name}"))
    return column.rename(f"span.{name}" if name_key(name) in RESERVED or name_key(name).startswith("unit_") else name)


def treated_values(pairs: Sequence[str]) -> tuple[str, list[str]]:
    """The attribute and its values, from texts such as `service.version=2.0`."""
    split = [tuple(part.strip() for part in pair.partition("=")) for pair in pairs]
    for pair, (name, _, value) in zip(pairs, split, strict=True):
        if not name or not value:
            raise InputError(f"{quoted(pair)}: write the attribute and its treated value, as in service.version=2.0.")
        if name != split[0][0]:
            raise InputError(f"Arms come from one attribute, not from both {quoted(split[0][0])} and {quoted(name)}.")
    return split[0][0], [value for _, _, value in split]


def arms_by_attribute(
    name: str, values: Sequence[Value | None], service: pd.Series, treated: Sequence[str], only: str | None
) -> tuple[pd.Series, list[str]]:
    """Each span's arm, and the services under test: those that ran both with a `treated` value and with another."""
    column = _as_text(values, name)
    if only is not None and not (service == only).any():
        raise InputError(f"No span is of the service {quoted(only)}. The services are: {_named(service)}.")
    if only is not None:
        column = column.where(service == only)
    for value in treated:
        if not (column == value).any():
            raise InputError(f"No span has {name} {quoted(value)}. Its values are: {_named(column.dropna())}.")
    chosen = column.isin(treated)
    tested = sorted(set(service[chosen]) & set(service[~chosen & column.notna()]))
    tested = tested or sorted(set(service[chosen]) & set(service[~chosen]))
    if not tested:
        raise InputError(
            f"Every span of {_named(service[chosen])} has {name} {_named(column[chosen])}, so there is nothing to "
            "compare it with. Add traces from before the change."
        )
    return column.where(chosen & service.isin(tested), CONTROL), tested


def _as_text(values: Sequence[Value | None], name: str) -> pd.Series:
    column = pd.Series([_text(value) for value in values], dtype="str")
    if column.isna().all():
        raise InputError(f"No span or resource has the attribute {quoted(name)}.")
    return column


def _text(value: Value | None) -> str | None:
    """The same whether the format gave a string or a typed value."""
    if value is None or isinstance(value, str):
        return value or None
    return str(value).lower().removesuffix(".0")


def _named(values: pd.Series) -> str:
    return listed(values.value_counts().index, _LISTED) or "none"
