"""All checks of one table of units, on one set of cross-fits."""

import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from compcate.analysis.overlap import Overlap, measure_overlap
from compcate.analysis.trust.evidence.crossfit import CrossFit, cross_fit
from compcate.analysis.trust.evidence.doubly_robust import DoublyRobust
from compcate.analysis.trust.evidence.runs import FEWEST_PER_ARM, Runs
from compcate.analysis.trust.policy import Better, Policy, choose_units
from compcate.analysis.trust.questions.average import Average, average_effect
from compcate.analysis.trust.questions.composition import CompositionCheck, check_composition
from compcate.analysis.trust.questions.factual import Factual, factual_error
from compcate.analysis.trust.questions.independence import Independence, check_independence
from compcate.analysis.trust.questions.overlap import overlap_verdict
from compcate.analysis.trust.questions.placebo import Placebo, run_placebo
from compcate.analysis.trust.questions.ranking import Ranking, held_out_effects, rank_models
from compcate.analysis.trust.questions.sensitivity import Sensitivity, hidden_confounding
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms
from compcate.arrays import FloatArray
from compcate.errors import InputError, quoted
from compcate.models import MODELS, make_model, models_for
from compcate.units import COMPOSITIONS, CompositionLike, Units

if TYPE_CHECKING:
    from compcate.models.estimator import Estimator

Progress = Callable[[float], None]

OURS = "compositional"
QUESTIONS = {
    "overlap": "Do both arms hold similar cases?",
    "factual": "Are measured outcomes predicted well?",
    "composition": "Does the composition match the outcomes?",
    "independence": "Are components' errors independent?",
    "ranking": "Which model should I use?",
    "average": "What is the average effect?",
    "sensitivity": "Could a hidden confounder overturn it?",
    "placebo": "Does a placebo show nothing?",
}
POLICY_QUESTION = "Which units should be treated?"
MARKS = {"pass": "Passed", "warning": "Warning", "unknown": "Cannot tell"}


@dataclass(frozen=True, eq=False)
class Checks:
    """Each check's result; a bare `Verdict` where there is nothing to compute, and None until it has run."""

    terms: Terms
    summary: str  # what was checked
    overlap: Overlap
    factual: Factual | Verdict | None = None
    composition: CompositionCheck | Verdict | None = None
    independence: Independence | Verdict | None = None
    ranking: Ranking | Verdict | None = None
    average: Average | Verdict | None = None
    sensitivity: Sensitivity | Verdict | None = None
    placebo: Placebo | Verdict | None = None
    model: "Estimator | None" = None  # the recommended one, fitted to all units
    effects: pd.DataFrame | None = None  # its predictions, with a note on each unit without overlap
    evidence: tuple[FloatArray, FloatArray] | None = None  # its held-out effects, and the doubly robust ones

    @property
    def recommended(self) -> str | None:
        """A name in `MODELS`."""
        return self.ranking.best if isinstance(self.ranking, Ranking) else None

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """By the names in `QUESTIONS`, for the checks that have run."""
        verdicts = {"overlap": overlap_verdict(self.overlap, self.terms)}
        for name in list(QUESTIONS)[1:]:
            if result := getattr(self, name):
                verdicts[name] = result if isinstance(result, Verdict) else result.verdict(self.terms)
        return verdicts

    @property
    def tally(self) -> str:
        levels = [verdict.level for verdict in self.verdicts.values()]
        words = {"pass": "Passed", "warning": "Warnings", "unknown": "Cannot tell"}
        return " ".join(f"{word}: {levels.count(level)}." for level, word in words.items() if level in levels)

    @property
    def can_decide(self) -> bool:
        return self.effects is not None and self.evidence is not None

    def policy(self, better: Better, *, cost: float = 0.0, budget: int | None = None) -> Policy:
        """Which units to treat, if treating one has a `cost` in the outcome's unit, and at most `budget` can be."""
        if self.effects is None or self.evidence is None:
            raise InputError(f"No units can be chosen. {self.verdicts.get('average', '')}".strip())
        return choose_units(self.effects, *self.evidence, better, cost, budget)

    def text(self, policy: Policy | None = None) -> str:
        answers = [(QUESTIONS[name], verdict) for name, verdict in self.verdicts.items()]
        answers += [(POLICY_QUESTION, policy.verdict(self.terms))] if policy else []
        paragraphs = [
            f"[{MARKS[verdict.level]}] {question}\n"
            + textwrap.fill(str(verdict), 100, initial_indent="  ", subsequent_indent="  ")
            for question, verdict in answers
        ]
        return "\n\n".join([f"{self.summary} {self.tally}", *paragraphs])

    def __repr__(self) -> str:
        return self.text()


def check(
    units: Units,
    composition: CompositionLike,
    *,
    models: Iterable[str] | None = None,
    outcome: str = "the outcome",
    unit: str = "",
    arms: tuple[str, str] | None = None,
    random_state: int = 0,
    progress: Progress = lambda fraction: None,
) -> Checks:
    """How far effects learned from these units can be trusted, which model to use, and the average effect.

    `models` are names in `MODELS` to rank beside the default compositional model. `outcome`, `unit` and `arms`
    (control, treated) are the words that verdicts use. `print` the result to read them.
    """
    *_, last = check_in_steps(units, composition, models, random_state, progress)
    return replace(last, terms=Terms(outcome, unit, arms or last.terms.arms))


def check_in_steps(
    units: Units, composition: CompositionLike, models: Iterable[str] | None, seed: int, progress: Progress
) -> Iterator[Checks]:
    """The checks so far, each time that one has finished. An exception that `progress` raises cancels the rest."""
    names = _candidates(units, composition, models)
    stage = _stages(len(names) + 4, progress)
    labels = units.arm_labels
    terms = Terms(arms=("control", "treated") if labels == ("0", "1") else labels)
    runs = Runs.of(units, composition, seed)
    summary = f"Checked {len(runs.units):,} measured units as {composition}, with seed {seed}."
    checks = Checks(terms, summary, measure_overlap(runs.units, seed=seed, progress=next(stage)))
    counts = runs.seen.sum(axis=0)
    if counts.min() < FEWEST_PER_ARM:
        need = (
            f"It takes {FEWEST_PER_ARM} units with a whole outcome in each arm; there are {counts[0]} and {counts[1]}."
        )
        yield _with_rest(checks, Verdict("unknown", "There is too little data.", need))
        return
    yield checks

    fits: dict[str, CrossFit] = {}
    unranked: dict[str, str] = {}
    for name in names:
        try:
            fits[name] = cross_fit(runs, name, next(stage))
        except InputError as error:
            unranked[name] = str(error)
        if name == OURS and name in fits:
            checks = replace(
                checks, factual=factual_error(runs, fits[OURS]), independence=check_independence(runs, fits[OURS])
            )
            yield checks
            checks = replace(checks, composition=check_composition(runs, fits[OURS], next(stage)))
            yield checks
    if OURS in unranked:
        unfitted = Verdict("unknown", "The compositional model could not be fitted.", unranked[OURS])
        checks = replace(checks, factual=unfitted, composition=unfitted, independence=unfitted)
        if not fits:
            yield _with_rest(checks, unfitted)
            return

    robust = DoublyRobust.of(runs, fits.values()) if runs.can_compare else None
    ranking = rank_models(runs, fits, robust, unranked)
    checks = replace(checks, ranking=ranking)
    if robust:
        checks = replace(
            checks,
            average=average_effect(runs, robust),
            sensitivity=hidden_confounding(runs, robust),
            evidence=(held_out_effects(runs, fits[ranking.best]), robust.effect),
        )
        yield checks
        checks = replace(checks, placebo=run_placebo(runs, ranking.best, fits[ranking.best], next(stage)))
    else:
        need = f"It takes {FEWEST_PER_ARM} measured units in each arm whose tree is known under the other arm too."
        checks = _with_rest(checks, Verdict("unknown", "Too few units can be compared between the arms.", need))
    yield checks

    model = make_model(ranking.best, composition=composition, random_state=seed).fit(units, next(stage))
    yield replace(checks, model=model, effects=model.predict(units))


def default_models(units: Units) -> list[str]:
    """Where trees differ between the arms the X-learner sees three times the columns, and would take minutes."""
    wanted = {OURS, "tnet", "random-forest", "planner-cost"} | (set() if units.changes_shape.any() else {"x-learner"})
    return [name for name in models_for(units) if name in wanted]


def _candidates(units: Units, composition: CompositionLike, models: Iterable[str] | None) -> list[str]:
    if not isinstance(units, Units):
        raise InputError(f"Expected Units, not {type(units).__name__}. Use compcate.read_units or Units.from_pandas.")
    if composition not in COMPOSITIONS:
        raise InputError(f"composition is {quoted(composition)}; it must be hierarchical or additive.")
    if not units.measured.any():
        raise InputError("No unit has both a treatment and an outcome, so there is nothing to check.")
    if models is None:
        return default_models(units)
    names = list(dict.fromkeys([OURS, *([models] if isinstance(models, str) else models)]))
    for name in names:
        if name not in MODELS:
            raise InputError(f"There is no model {quoted(name)}. Choose from: {', '.join(MODELS)}.")
    return names


def _stages(count: int, progress: Progress) -> Iterator[Progress]:
    for stage in range(count):
        yield lambda done, stage=stage: progress((stage + done) / count)  # type: ignore[misc]


def _with_rest(checks: Checks, verdict: Verdict) -> Checks:
    """The same verdict for every check that has none."""
    return replace(checks, **{name: verdict for name in QUESTIONS if getattr(checks, name) is None})  # type: ignore[arg-type]
