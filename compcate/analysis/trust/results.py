"""What the checks found."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from compcate.analysis.overlap import Overlap
from compcate.analysis.trust.policy import Better, Cost, Evidence, Policy, choose_units, treatment_costs
from compcate.analysis.trust.questions.average import Average
from compcate.analysis.trust.questions.composition import CompositionCheck
from compcate.analysis.trust.questions.factual import Factual
from compcate.analysis.trust.questions.independence import Independence
from compcate.analysis.trust.questions.overlap import overlap_verdict
from compcate.analysis.trust.questions.placebo import Placebo
from compcate.analysis.trust.questions.ranking import Ranking
from compcate.analysis.trust.questions.sensitivity import Sensitivity
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms
from compcate.errors import InputError, quoted
from compcate.units import arm_named

if TYPE_CHECKING:
    from compcate.models.estimator import Estimator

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
FOR_EACH_ARM = ("overlap", "average", "sensitivity", "placebo")
POLICY_QUESTION = "Which units should be treated?"
MARKS = {"pass": "Passed", "warning": "Warning", "unknown": "Cannot tell"}


@dataclass(frozen=True, eq=False)
class ArmChecks:
    """The checks of one arm against the control."""

    overlap: Overlap
    average: Average | Verdict | None = None
    sensitivity: Sensitivity | Verdict | None = None
    placebo: Placebo | Verdict | None = None


@dataclass(frozen=True, eq=False)
class Answer:
    """One check, and for some of them one arm."""

    name: str  # in `QUESTIONS`
    key: str  # tells apart the arms' answers to one check
    question: str
    verdict: Verdict
    checks: "Checks"  # against that arm


@dataclass(frozen=True, eq=False)
class Checks:
    """Each check's result; a bare `Verdict` where there is nothing to compute, and None until it has run.

    `overlap`, `average`, `sensitivity`, `placebo` and `verdicts` set the arm `treated` against the control.
    """

    terms: Terms  # with a name for every arm
    summary: str  # what was checked
    arm_labels: tuple[str, ...]
    by_arm: Mapping[int, ArmChecks]
    treated: int = 1
    factual: Factual | Verdict | None = None
    composition: CompositionCheck | Verdict | None = None
    independence: Independence | Verdict | None = None
    ranking: Ranking | Verdict | None = None
    chosen: str | None = None  # the name of the model that decides: the one that was asked for, or the recommended
    model: "Estimator | None" = None  # that model, fitted to all units
    effects: pd.DataFrame | None = None  # its predictions, with a note on each unit without overlap
    evidence: Evidence | None = None

    def against(self, arm: str | int) -> "Checks":
        """The same checks, with this arm as the treated one."""
        treated = arm_named(self.arm_labels, arm)
        if not treated:
            raise InputError(f"{quoted(self.arm_labels[0])} is the control. Name another arm to set against it.")
        return replace(self, treated=treated)

    @property
    def pair_terms(self) -> Terms:
        return replace(self.terms, arms=(self.terms.arms[0], self.terms.arms[self.treated]))

    @property
    def overlap(self) -> Overlap:
        return self.by_arm[self.treated].overlap

    @property
    def average(self) -> Average | Verdict | None:
        return self.by_arm[self.treated].average

    @property
    def sensitivity(self) -> Sensitivity | Verdict | None:
        return self.by_arm[self.treated].sensitivity

    @property
    def placebo(self) -> Placebo | Verdict | None:
        return self.by_arm[self.treated].placebo

    @property
    def recommended(self) -> str | None:
        """The best model's name."""
        return self.ranking.best if isinstance(self.ranking, Ranking) else None

    @property
    def chosen_label(self) -> str:
        return self.ranking.labels[self.chosen] if self.chosen and isinstance(self.ranking, Ranking) else ""

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """By the names in `QUESTIONS`, for the checks that have run."""
        verdicts = {"overlap": overlap_verdict(self.overlap, self.pair_terms)}
        for name in list(QUESTIONS)[1:]:
            if result := getattr(self, name):
                verdicts[name] = result if isinstance(result, Verdict) else result.verdict(self.pair_terms)
        return verdicts

    @property
    def answers(self) -> list[Answer]:
        """Every verdict so far, for every arm, in the order of `QUESTIONS`."""
        arms, answers = [(each, each.verdicts) for each in map(self.against, self.by_arm)], []
        for name, question in QUESTIONS.items():
            several = name in FOR_EACH_ARM and len(arms) > 1
            for checks, verdicts in arms if several else arms[:1]:
                if name in verdicts:
                    pair = f"{self.terms.arm(checks.treated)} against {self.terms.arm(0)}: " * several
                    key = f"{name}-{checks.treated}" if several else name
                    answers.append(Answer(name, key, pair + question, verdicts[name], checks))
        return answers

    @property
    def tally(self) -> str:
        levels = [answer.verdict.level for answer in self.answers]
        words = {"pass": "Passed", "warning": "Warnings", "unknown": "Cannot tell"}
        return " ".join(f"{word}: {levels.count(level)}." for level, word in words.items() if level in levels)

    @property
    def can_decide(self) -> bool:
        return self.effects is not None and self.evidence is not None

    def policy(self, better: Better, *, cost: Cost = 0.0, budget: int | None = None) -> Policy:
        """Which units to treat, and with which arm, if at most `budget` can be.

        Treating one has a `cost` in the outcome's unit: one amount, or an amount for each arm's label.
        """
        if self.chosen and self.model is None:
            raise InputError("No units can be chosen without a model fitted to all of them. Leave out refit=False.")
        if self.effects is None or self.evidence is None:
            raise InputError(f"No units can be chosen. {self.verdicts.get('average', '')}".strip())
        return choose_units(self.effects, self.evidence, better, treatment_costs(self.arm_labels, cost), budget)

    def text(self, policy: Policy | None = None) -> str:
        answers = [(answer.question, answer.verdict) for answer in self.answers]
        answers += [(POLICY_QUESTION, policy.verdict(self.terms))] if policy else []
        paragraphs = [
            f"[{MARKS[verdict.level]}] {question}\n"
            + textwrap.fill(str(verdict), 100, initial_indent="  ", subsequent_indent="  ")
            for question, verdict in answers
        ]
        return "\n\n".join([f"{self.summary} {self.tally}", *paragraphs])

    def __repr__(self) -> str:
        return self.text()
