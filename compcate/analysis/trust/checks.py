"""All checks of one table of units, on one set of folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from compcate.analysis.overlap import overlap_by_arm
from compcate.analysis.trust.evidence.crossfit import CrossFit, cross_fit
from compcate.analysis.trust.evidence.doubly_robust import doubly_robust, held_out_effects, over_control
from compcate.analysis.trust.evidence.runs import FEWEST_PER_ARM, Runs
from compcate.analysis.trust.policy import Evidence
from compcate.analysis.trust.questions.average import average_effect
from compcate.analysis.trust.questions.composition import check_composition, refused_composition
from compcate.analysis.trust.questions.factual import factual_error
from compcate.analysis.trust.questions.independence import check_independence
from compcate.analysis.trust.questions.placebo import run_placebo
from compcate.analysis.trust.questions.ranking import is_behind, rank_models
from compcate.analysis.trust.questions.sensitivity import hidden_confounding
from compcate.analysis.trust.results import FOR_EACH_ARM, QUESTIONS, ArmChecks, Checks
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms
from compcate.errors import InputError, quoted
from compcate.models import Model, ModelEntry, Models, model_entries, model_entry, models_for, named_models
from compcate.progress import Progress, no_progress
from compcate.units import NUMBERED_ARMS, CompositionLike, Units

OURS = "compositional"
_INCOMPARABLE = Verdict(
    "unknown",
    "Too few units can be compared between the arms.",
    f"It takes {FEWEST_PER_ARM} measured units in each arm whose tree is known under the other arms too.",
)


def check(
    units: Units,
    composition: CompositionLike,
    *,
    models: Models | None = None,
    model: Model | None = None,
    quick: bool = False,
    refit: bool = True,
    outcome: str = "the outcome",
    unit: str = "",
    arms: Sequence[str] | None = None,
    random_state: int = 0,
    progress: Progress = no_progress,
) -> Checks:
    """How far effects learned from these units can be trusted, which model to use, and each arm's average effect.

    `models`, as in `compare`, are ranked beside the default compositional model. Effects and decisions come from the
    best of them, or from `model`, fitted again to all units; `refit=False` leaves that out, and gives the verdicts
    alone. With `quick`, every model is a quick fit, the final one too. `outcome`, `unit` and `arms` (control first)
    are the words that verdicts use. `print` the result to read them.
    """
    if arms and isinstance(units, Units) and len(arms) != units.n_arms:
        raise InputError(f"arms has {len(arms)} names, and these units have {units.n_arms} arms.")
    *_, last = check_in_steps(units, composition, models, random_state, progress, model=model, quick=quick, refit=refit)
    return replace(last, terms=Terms(outcome, unit, tuple(arms or last.terms.arms)))


def check_in_steps(
    units: Units,
    composition: CompositionLike,
    models: Models | None,
    seed: int,
    progress: Progress,
    *,
    model: Model | None = None,
    quick: bool = False,
    refit: bool = True,
) -> Iterator[Checks]:
    """The checks so far, each time that one has finished. An exception that `progress` raises cancels the rest."""
    entries, model = _candidates(units, models, model)
    stage, runs = _stages(len(entries) + 3 + refit, progress), Runs.of(units, composition, seed, quick=quick)
    checks = _with_overlap(units, runs, next(stage))
    counts = runs.seen.sum(axis=0)
    if min(counts[0], counts[1:].max()) < FEWEST_PER_ARM:
        there = " and ".join(map(str, counts))
        need = f"It takes {FEWEST_PER_ARM} units with a whole outcome in each arm; there are {there}."
        yield _with_rest(checks, Verdict("unknown", "There is too little data.", need))
        return
    yield checks

    fits: dict[str, CrossFit] = {}
    refusals: dict[str, InputError] = {}
    for name, entry in entries.items():
        try:
            rivals = [] if name == model else list(fits.values())
            enough = partial(is_behind, runs, rivals)
            fits[name] = cross_fit(runs, entry, next(stage), enough=enough, residuals=name == OURS)
        except InputError as error:
            if name == model:
                raise
            refusals[name] = error
        if name == OURS and name in fits:
            fit = fits[OURS]
            yield (
                checks := replace(checks, factual=factual_error(runs, fit), independence=check_independence(runs, fit))
            )
            yield (checks := replace(checks, composition=check_composition(runs, fit, next(stage))))
    if OURS in refusals:
        untold, composed = Verdict("unknown", "That takes a fitted model."), refused_composition(runs, refusals[OURS])
        unfitted = Verdict("warning", "The compositional model could not be fitted.", str(refusals[OURS]))
        factual = untold if isinstance(composed, Verdict) else unfitted
        checks = replace(checks, factual=factual, composition=composed or untold, independence=untold)
        if not fits:
            yield _with_rest(checks, untold)
            return

    robust = doubly_robust(runs, (fit for fit in fits.values() if fit.done.all())) if runs.compared else None
    ranking = rank_models(runs, fits, robust, {name: str(error) for name, error in refusals.items()}, entries)
    chosen = model or ranking.best
    checks, fit = replace(checks, ranking=ranking, chosen=chosen), fits[chosen]
    if robust:
        checks = _for_arms(checks, "average", {arm: average_effect(runs, robust, fit, arm) for arm in runs.compared})
        checks = _for_arms(checks, "sensitivity", {arm: hidden_confounding(runs, robust, arm) for arm in runs.compared})
        yield checks
        checks = _for_arms(checks, "placebo", run_placebo(runs, entries[chosen], fit, next(stage)))
    yield (checks := _with_rest(checks, _INCOMPARABLE))
    if not refit:
        return

    estimator = entries[chosen].make(composition=composition, random_state=seed, quick=quick).fit(units, next(stage))
    answer, evidence = estimator.answer(estimator.question(units)), None
    if robust and answer.contrast.overlap is not None:
        unsupported = (answer.contrast.overlap.code > 0).reshape(len(units), -1)
        # Runs of single parts can give a model overlap that the whole runs, which judge its choices, do not have.
        judged = units.ids.get_indexer(runs.units.ids[runs.comparable])
        unsupported[judged] |= ~np.column_stack([runs.supported(arm) for arm in range(1, units.n_arms)])
        held_out, scored = (each[:, 1:] for each in (held_out_effects(runs, fit), over_control(robust.scores)))
        evidence = Evidence(held_out, scored, np.isin(np.arange(1, units.n_arms), runs.compared), unsupported)
    yield replace(checks, model=estimator, effects=answer.to_pandas(), evidence=evidence)


def default_models(units: Units) -> list[str]:
    """Where trees differ between the arms the X-learner sees three times the columns, and would take minutes."""
    wanted = {OURS, "tnet", "random-forest", "planner-cost"} | (set() if units.changes_shape.any() else {"x-learner"})
    return [name for name in models_for(units) if name in wanted]


def _candidates(units: Units, models: Models | None, model: Model | None) -> tuple[dict[str, ModelEntry], str | None]:
    if not isinstance(units, Units):
        raise InputError(f"Expected Units, not {type(units).__name__}. Use compcate.read_units or Units.from_pandas.")
    if not units.measured.any():
        raise InputError("No unit has both a treatment and an outcome, so there is nothing to check.")
    rivals = named_models(default_models(units) if models is None else models)
    # The chosen model may stand among the rivals too, and is then the same one.
    named = models.values() if isinstance(models, Mapping) else rivals
    chosen = model_entry(
        next(
            (rival for rival, given in zip(rivals, named, strict=True) if given is model),
            OURS if model is None else model,
        )
    )
    entries = model_entries([OURS, chosen, *(rival for rival in rivals if rival is not model)])
    for name, entry in entries.items():
        if not entry.offered:
            raise InputError(f"The model {quoted(name)} cannot be checked: it assumes what no data can test.")
    return entries, None if model is None else chosen.name


def _with_overlap(units: Units, runs: Runs, progress: Progress) -> Checks:
    labels, fits = units.arm_labels, " and quick fits" * runs.quick
    summary = f"Checked {len(runs.units):,} measured units as {runs.composition}, with seed {runs.seed}{fits}."
    if unmeasured := len(units) - len(runs.units):
        summary += f" Left out, lacking a treatment or an outcome: {unmeasured:,} of {len(units):,}."
    overlap = overlap_by_arm(runs.units, seed=runs.seed, progress=progress, by_unit=runs.any_chance)
    terms = Terms(arms=("control", "treated") if labels == NUMBERED_ARMS else labels)
    return Checks(terms, summary, labels, {arm: ArmChecks(each) for arm, each in overlap.items()})


def _stages(count: int, progress: Progress) -> Iterator[Progress]:
    for stage in range(count):
        yield lambda done, stage=stage: progress((stage + done) / count)  # type: ignore[misc]


def _for_arms(checks: Checks, name: str, results: Mapping[int, Any]) -> Checks:
    changed = {arm: replace(checks.by_arm[arm], **{name: result}) for arm, result in results.items()}
    return replace(checks, by_arm={**checks.by_arm, **changed})


def _with_rest(checks: Checks, verdict: Verdict) -> Checks:
    """The same verdict for every check that has none."""
    for name in QUESTIONS:
        if name in FOR_EACH_ARM:
            checks = _for_arms(checks, name, {arm: getattr(own, name) or verdict for arm, own in checks.by_arm.items()})
        else:
            checks = replace(checks, **{name: getattr(checks, name) or verdict})  # type: ignore[arg-type]
    return checks
