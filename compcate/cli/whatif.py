"""`compcate whatif`: edit one unit, and ask a question about it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from compcate.cli.running import claim_outputs
from compcate.cli.scenario_options import Bias, BiasSource, Depth, Seed, Size, Treated
from compcate.cli.table_options import Columns, Control, Ignore, Sheet, baseline, costs_of, reading
from compcate.domains import DOMAINS
from compcate.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from compcate.analysis.whatif import WhatIf
    from compcate.domains.base import Domain
    from compcate.experiments import Scenario

Show = Literal["answer", "components", "contributions", "classes", "run", "check", "units", "python"]


def whatif(
    edits: Annotated[
        list[str] | None, typer.Argument(metavar="[EDIT]...", help="Each in quotes.", show_default=False)
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="A model from `compcate fit`.")] = None,
    units: Annotated[Path | None, typer.Option(metavar="FILE", help="The units table that holds the unit.")] = None,
    domain: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"Its rules and simulator; without --model, also its scenario. One of: {', '.join(DOMAINS)}.",
        ),
    ] = None,
    unit: Annotated[str | None, typer.Option(metavar="ID", help="Default: the only one, or a domain's first.")] = None,
    show: Annotated[Show | None, typer.Option(help="The table to write. Default: answer.")] = None,
    curve: Annotated[
        tuple[str, str] | None, typer.Option(metavar="NODE COVARIATE", help="The effect as this covariate varies.")
    ] = None,
    budget: Annotated[float | None, typer.Option(metavar="B", help="The best parts to treat, up to this many.")] = None,
    cost: Annotated[
        list[str] | None,
        typer.Option(metavar="ARM=COST", help="How much of --budget a part under this arm takes. Default: 1."),
    ] = None,
    better: Annotated[Literal["more", "less"] | None, typer.Option(help="For --budget. Default: the domain's.")] = None,
    arm: Annotated[
        int | None, typer.Option(min=0, max=1, help="The run to replay, or the tree that --curve changes.")
    ] = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Start from the run with this run_id.")] = None,
    against: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="For check: the unitary models to try. Default: all.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: standard output.")] = None,
    bias: Bias = 0.0,
    bias_source: BiasSource = "structure",
    depth: Depth = None,
    test: Annotated[Literal["within", "depth"], typer.Option(help="Test units: similar, or the deepest.")] = "within",
    size: Size = 2000,
    seed: Seed = 0,
    control: Control = None,
    treated: Treated = None,
    columns: Columns = None,
    ignore: Ignore = None,
    sheet: Sheet = None,
) -> None:
    """Edit one unit, and see its outcomes and effect before and after.

    \b
    set NODE COVARIATE VALUE
    treat NODE...           treat-class CLASS...        treat-all
    treat-also NODE...      untreat NODE...
    give ARM NODE...        give-class ARM CLASS...     assign NODE ARM...
    add CLASS NODE          add-subtree SOURCE NODE     insert CLASS NODE
    remove NODE             remove-subtree NODE         new CLASS
    replace NODE CLASS      replace-subtree NODE SOURCE
    move NODE TARGET        move-subtree NODE TARGET

    Begin an edit with "control:" or "treated:" to change that arm's tree alone.
    """
    from compcate.analysis.whatif import Edit, WhatIf, best_parts, effect_curve
    from compcate.domains import get_domain
    from compcate.experiments import Scenario, evaluate
    from compcate.experiments.whatif import what_if_in
    from compcate.experiments.whatif.snippets import file_snippet, scenario_snippet
    from compcate.io.files import write_bytes
    from compcate.io.tables import write_table
    from compcate.models import load_model
    from compcate.units import read_units

    parsed, system = [Edit.parse(edit) for edit in edits or ()], get_domain(domain) if domain else None
    better = better or (system.better if system else None)
    if sum(option is not None for option in (show, curve, budget)) > 1:
        raise InputError("Ask one question at a time: --show, --curve or --budget.")
    if budget is not None and better is None:
        raise InputError("--budget needs --better more or --better less.")
    if cost and budget is None:
        raise InputError("--cost needs --budget.")
    costs = costs_of(cost)
    if show == "check" and system is None:
        raise InputError("--show check needs --domain, for its simulator or its unitary models.")
    claim_outputs([out], inputs=[model, units])

    scenario = None
    if model and units:
        if (bias, bias_source, depth, test, size) != (0, "structure", None, "within", 2000):
            raise InputError("--bias, --bias-source, --depth, --test and --size choose a fit, and --model has one.")
        estimator = load_model(model)
        control, options = baseline(estimator.arm_labels, reading(control, columns, ignore, sheet))
        table = read_units(units, **options)
        if unit is None and len(table) > 1:
            raise InputError(f"{units}: holds {len(table):,} units. Choose one with --unit.")
        chosen = table if unit is None else table.select([unit])
    elif domain and not model and not units:
        scenario = Scenario(domain, bias, bias_source, depth, size, seed, test, control=control, treated=treated)
        runs = scenario.study().truth.sample.runs
        chosen = runs.take(slice(1)) if unit is None else runs.select([unit])
        estimator = evaluate(scenario, "compositional", with_parts=True).estimator
    else:
        raise InputError("Give both --model and --units, or else --domain alone.")
    if system and system.composition != estimator.composition:
        raise InputError(f"{model}: is {estimator.composition}, and domain {domain} is {system.composition}.")
    start = partial(what_if_in, system) if system else WhatIf
    what_if = start(estimator, chosen, control=control, treated=treated, run=run).edit(*parsed)

    if show == "python":
        text = scenario_snippet(what_if, scenario) if scenario else file_snippet(what_if, str(model))
        write_bytes(out, text.encode()) if out else typer.echo(text, nl=False)
    elif curve:
        write_table(effect_curve(what_if, *curve, arm=arm).points, out)
    elif budget is not None and better:
        choice = best_parts(what_if, budget, better, costs=costs, among=None if treated is None else [treated])
        _say("" if choice.exact else "There are too many choices to try them all; these are the best that were found.")
        _say("" if choice.parts else "No change within the budget is likely to pay.")
        write_table(
            choice.budgets[["budget", "effect", "lower", "upper"]].assign(edit=choice.budgets["edit"].map(str)), out
        )
    elif show == "check" and system:
        write_table(_check(what_if, system, scenario, against, seed), out)
    else:
        write_table(_table(what_if, show, arm), out)
    _say(what_if.answer().note)
    if budget is not None or not what_if.treats_all:
        _say(what_if.rules.on_treating)


def _say(message: str) -> None:
    if message:
        typer.echo(message, err=True)


def _table(what_if: "WhatIf", show: Show | None, arm: int | None) -> "pd.DataFrame":
    from compcate.analysis.whatif import attribute, counterfactual

    if show == "units":
        return what_if.to_pandas()
    if show == "components":
        return what_if.answer().components
    if show in ("contributions", "classes"):
        attribution = attribute(what_if)
        return attribution.classes if show == "classes" else attribution.nodes
    if show == "run":
        result = counterfactual(what_if, arm)
        under = "with some parts treated" if result.arm < 0 else f"under arm {what_if.labels[result.arm]}"
        _say(f"The run {under} measured {result.measured:g}. {result.assumption}")
        return result.outcomes.reset_index()
    return what_if.answer().unit.reset_index()


def _check(
    what_if: "WhatIf", domain: "Domain", scenario: "Scenario | None", against: list[str] | None, seed: int
) -> "pd.DataFrame":
    import pandas as pd

    from compcate.experiments import evaluate
    from compcate.experiments.whatif import simulated, unitary_answer, unitary_models

    tables = {"compositional": what_if.answer().unit}
    if domain.can_simulate:
        tables["simulator"] = simulated(what_if, domain, seed=seed)
    else:
        _say(f"{domain.label} is a recording, and has no simulator to run.")
    if scenario:
        known = unitary_models(scenario.study().train)
        if not set(against or ()) <= set(known):
            raise InputError(f"--against takes a unitary model. Choose from: {', '.join(known)}.")
        results = (evaluate(scenario, name) for name in against or known)
        best = min(results, key=lambda result: result.scores.root_pehe)
        answer = unitary_answer(what_if, best.estimator)
        tables[best.model] = answer.unit
        _say(answer.note and f"{best.model}: {answer.note}")
    else:
        _say("There is no unitary answer: a model file holds no training units to fit one on.")
    return pd.concat(tables, names=["source"]).reset_index()
