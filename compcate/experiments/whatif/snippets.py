"""A what-if as a Python script that gives the same numbers. Users' text stands in it only as literals."""

from dataclasses import fields

import pandas as pd

from compcate.analysis.whatif import WhatIf
from compcate.domains import DOMAINS, get_domain
from compcate.experiments.scenario import Scenario
from compcate.postgres.edit_rules import PLAN_RULES


def scenario_snippet(what_if: WhatIf, scenario: Scenario, *, quick: bool = False) -> str:
    """For a scenario on a named domain. The script fits the model again, which its seed decides."""
    values = {field.name: getattr(scenario, field.name) for field in fields(scenario)}
    settings = ", ".join(f"{name}={value!r}" for name, value in values.items() if value is not None)
    return _script(
        what_if,
        ["from compcate.experiments import Scenario"],
        [
            f"scenario = Scenario({settings})",
            "domain, study = scenario.system, scenario.study()",
            f"model = compcate.CompositionalModel(domain.composition, {'quick=True, ' * quick}"
            "random_state=scenario.seed).fit(study.with_parts)",
            f"unit = study.test.select([{what_if.unit.ids[0]!r}])",
        ],
        "domain.rules",
    )


def file_snippet(what_if: WhatIf, model_file: str) -> str:
    """For a saved model. The script holds the unit itself."""
    table = what_if.reset().to_pandas().drop(columns="outcome")
    rows = [{key: value for key, value in row.items() if pd.notna(value)} for row in table.to_dict("records")]
    imports, rules = ["import pandas as pd"], "None"
    if what_if.rules is PLAN_RULES:
        imports, rules = [*imports, "from compcate.postgres.edit_rules import PLAN_RULES"], "PLAN_RULES"
    elif name := next((name for name in DOMAINS if get_domain(name).rules is what_if.rules), None):
        imports, rules = [*imports, "from compcate.domains import get_domain"], f"get_domain({name!r}).rules"
    setup = [
        f"model = compcate.load_model({model_file!r})",
        "rows = [",
        *(f"    {row!r}," for row in rows),
        "]",
        f"unit = compcate.Units.from_pandas(pd.DataFrame(rows, columns={list(table)!r}), arms=model.arm_labels)",
    ]
    return _script(what_if, imports, setup, rules)


def _script(what_if: WhatIf, imports: list[str], setup: list[str], rules: str) -> str:
    control, treated = what_if.labels[:2]
    pair = "" if (control, treated) == what_if.model.arm_labels else f", control={control!r}, treated={treated!r}"
    lines = [
        "import compcate",
        *imports,
        "",
        *setup,
        "",
        f"what_if = compcate.WhatIf(model, unit, rules={rules}, interval={what_if.interval!r}{pair})",
        *(f"what_if = what_if.edit({str(edit)!r})" for edit in what_if.edits),
        "print(what_if.answer().unit.to_string())",
    ]
    return "\n".join(lines) + "\n"
