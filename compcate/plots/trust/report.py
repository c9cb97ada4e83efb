"""The checks as one HTML file, which loads nothing from anywhere."""

import base64
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from plotly.offline import get_plotlyjs

from compcate import __version__
from compcate.analysis.trust import Checks, Policy
from compcate.analysis.trust.results import MARKS, POLICY_QUESTION
from compcate.analysis.wording import number
from compcate.io.tables import csv_text
from compcate.plots.trust.checks import exhibits, policy_exhibit

_LISTED = 100  # units; the download has all


def html_report(
    checks: Checks, policy: Policy | None = None, *, title: str = "Units", made_from: Mapping[str, str] | None = None
) -> str:
    """The verdicts, their charts and the model's effects. `title` names the data, and `made_from` lists settings."""
    sections = [(each.key, each.question, each.verdict, exhibits(each.checks, each.name)) for each in checks.answers]
    if policy:
        shown = [policy_exhibit(policy, checks.terms)]
        sections.append(("policy", POLICY_QUESTION, policy.verdict(checks.terms), shown))
    figures = {each.name: json.loads(each.figure.to_json()) for *_, shown in sections for each in shown}
    units = policy.decisions if policy else checks.effects
    if units is not None and not policy:
        units = units.sort_values("effect", key=abs, ascending=False, kind="stable")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    filters: dict[str, Any] = {"number": number, "csv_link": _csv_link}
    environment.filters.update(filters)
    return environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8")).render(
        title=title,
        made_from=made_from or {},
        checks=checks,
        terms=checks.terms,
        sections=sections,
        marks=MARKS,
        figures=figures,
        units=units,
        listed=_LISTED,
        model=checks.chosen_label,
        plotly=get_plotlyjs(),
        version=__version__,
    )


def _csv_link(table: pd.DataFrame) -> str:
    return "data:text/csv;base64," + base64.b64encode(csv_text(table.reset_index()).encode()).decode()
