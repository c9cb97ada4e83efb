"""Changes in words, and as tables of plain text."""

import pandas as pd

from compcate.analysis.wording import Terms, number, percent

_ROWS = 8
_MIX_MATTERS = 0.5  # of the interval's half width, by which the unadjusted change differs
_MORE_CALLS = 0.25  # the relative change in a group's number of components that is worth a mention


def headline(overall: pd.DataFrame, groups: pd.DataFrame, terms: Terms) -> str:
    mean, tail = overall.loc["mean"], overall.loc["p95"]
    said = [
        f"From {terms.arm(0)} to {terms.arm(1)}, {terms.outcome} changes on average by {_change(mean, terms)}, "
        f"and its p95 by {_change(tail, terms)}."
    ]
    if len(groups) > 1:
        name = groups["change"].abs().idxmax()
        row = groups.loc[name]
        said.append(
            f"The largest part is in “{name}”: {_change(row, terms)}."
            if row["clear"]
            else f"The largest part is in “{name}”, {_change(row, terms)}, but among so many it could be chance."
        )
        before, after = row["count_control"], row["count_treated"]
        if row["clear"] and abs(after - before) > _MORE_CALLS * before:
            said.append(f"It occurs {number(after)} times in a run, against {number(before)}.")
    if abs(mean["unadjusted"] - mean["change"]) > _MIX_MATTERS * (mean["upper"] - mean["lower"]) / 2 > 0:
        said.append(f"The mix differs too, so plain means would say {terms.amount(mean['unadjusted'], signed=True)}.")
    return " ".join(said)


def span(row: pd.Series) -> str:
    """A row's interval."""
    if pd.isna(row["lower"]):
        return "too few runs"
    return f"{number(row['lower'], signed=True)} to {number(row['upper'], signed=True)}"


def _change(row: pd.Series, terms: Terms) -> str:
    doubt = "too few runs for an interval" if pd.isna(row["lower"]) else f"90% interval {span(row)}"
    return f"{terms.amount(row['change'], signed=True)} ({doubt})"


def tables(
    overall: pd.DataFrame,
    groups: pd.DataFrame,
    classes: pd.DataFrame,
    endpoints: pd.DataFrame,
    terms: Terms,
    traced: bool,
) -> list[str]:
    shown = [_aligned(terms.labelled("Request" if traced else "Whole unit"), _cells(overall))]
    if len(groups) != len(classes):
        shown.append(_aligned("Mean, by " + ("service" if traced else "group"), _cells(_largest(groups)), len(groups)))
    if len(classes):
        shown.append(_aligned("Mean, by " + ("span" if traced else "class"), _cells(_largest(classes)), len(classes)))
    if len(endpoints):
        mean, tail = (endpoints.xs(name, level="statistic").head(_ROWS) for name in ("mean", "p95"))
        cells = _cells(mean).drop(columns="unadjusted")
        cells["p95 change"] = [number(value, signed=True) for value in tail["change"].where(tail["lower"].notna())]
        cells["share"] = [f"{percent(row.share_control)} to {percent(row.share_treated)}" for row in mean.itertuples()]
        cells["mostly in"] = mean["mostly_in"]
        shown.append(_aligned("Mean, by endpoint", cells, len(endpoints.index.unique("endpoint"))))
    return shown


def _largest(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.index.isin(table["change"].abs().nlargest(_ROWS).index)]


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (*map(number, row[["control", "treated"]]), number(row["change"], signed=True), span(row))
        for _, row in table.iterrows()
    ]
    cells = pd.DataFrame(rows, table.index, ["control", "treated", "change", "90% interval"])
    return cells.assign(unadjusted=[number(value, signed=True) for value in table["unadjusted"]])


def _aligned(title: str, cells: pd.DataFrame, total: int = 0) -> str:
    rows = [[title, *cells.columns], *([" ".join(str(name).split()), *row] for name, *row in cells.itertuples())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    return "\n".join(lines + [f"and {total - len(cells)} more"] * (total > len(cells)))
