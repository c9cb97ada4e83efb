"""EM4CI: identify, learn the whole network once, then answer any identifiable query from it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from compcate.diagrams.diagram import Diagram
from compcate.diagrams.identification import identify
from compcate.diagrams.query import Query, Variables
from compcate.em4ci.answer import LEVEL, Answer, Control
from compcate.em4ci.inference.elimination import TooWideError
from compcate.em4ci.inference.network import check_inference_fits
from compcate.em4ci.inference.support import support
from compcate.em4ci.learning.em import Pulse
from compcate.em4ci.learning.learner import Learner, Settings
from compcate.em4ci.learning.shrinkage import smallest_adequate
from compcate.em4ci.rejections import note_on, rejections
from compcate.em4ci.samples import Samples, SampleSource, read_observations
from compcate.errors import InputError
from compcate.progress import Progress

AUTOMATIC_K = (2, 4, 8, 16, 32)
_AUTOMATIC_WORK = 1_000_000  # the search stops before a k_hyp whose iteration costs more, in the units of `work`
_BIC_MOST_K = 64


@dataclass(eq=False)
class EM4CI:
    """Causal effects from a diagram and observational samples.

    k: the states assumed for each latent. "auto" goes by held-out likelihood, and "bic" is the authors' rule.
    prior: pseudo-counts for each observed cell. None chooses them for each c-component by held-out likelihood.
    restarts: runs of EM from random starts; the good ones are averaged.
    bootstrap: resamples behind the interval; 0 for no interval.
    max_iter, tol: a run ends after this many E-steps, or once it gains fewer nats than this in a cycle.
    """

    diagram: Diagram
    k: int | Literal["auto", "bic"] = "auto"
    prior: float | None = None
    restarts: int = Settings.restarts
    bootstrap: int = 32
    max_iter: int = Settings.max_iter
    tol: float = Settings.tol
    random_state: int | None = 0

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.get_params():
                raise InputError(f"EM4CI has no setting {name}.")
            setattr(self, name, value)
        return self

    def fit(self, samples: SampleSource, progress: Progress | None = None) -> Self:
        """Learn every table. Sets `k_`, `fit_`, `network_` and `search_`, the score of each k_hyp that was tried.

        `progress` is called often with the share of the work that is done, and may raise to cancel it.
        """
        done = 0.0

        def pulse() -> None:
            if progress:
                progress(done)

        self.observations_ = read_observations(samples, self.diagram)
        self.samples_ = self.observations_.samples()
        seed = int(np.random.default_rng().integers(2**32)) if self.random_state is None else self.random_state
        self.settings_ = Settings(self.prior, self.restarts, self.max_iter, self.tol, self.bootstrap, seed)
        self.search_: dict[int, float] = {}
        learner = self._choose(pulse)
        done = 0.4
        self.k_, self.fit_, self.network_ = learner.k, learner.fit, learner.fit.network
        done = 0.7
        self.replicates_ = learner.replicates
        return self

    def _choose(self, pulse: Pulse) -> Learner:
        if self.k not in ("auto", "bic") and not isinstance(self.k, int | np.integer):
            raise InputError(f'k must be a whole number, "auto" or "bic", not {self.k!r}.')
        if not isinstance(self.k, str) or not self.diagram.latents:
            return Learner(
                self.diagram, self.samples_, 1 if isinstance(self.k, str) else int(self.k), self.settings_, pulse
            )
        if self.k == "bic":
            return self._by_bic(pulse)
        learners: dict[int, Learner] = {}
        held_out, counts = {}, self.samples_.counts
        for learner in self._learners(AUTOMATIC_K, pulse):
            if learners and learner.work > _AUTOMATIC_WORK:
                break
            learners[learner.k], held_out[learner.k] = learner, learner.held_out
            self.search_[learner.k] = float(counts @ held_out[learner.k])
            if smallest_adequate(held_out, counts) != learner.k:
                break
        return learners[smallest_adequate(held_out, counts)]

    def _by_bic(self, pulse: Pulse) -> Learner:
        """k = 2, 4, 6, ... until the authors' BIC rises."""
        learners = self._learners(tuple(range(2, _BIC_MOST_K + 1, 2)), pulse)
        best = next(learners)
        self.search_[best.k] = best.fit.latent_bic
        for learner in learners:
            self.search_[learner.k] = learner.fit.latent_bic
            if learner.fit.latent_bic > best.fit.latent_bic:
                break
            best = learner
        return best

    def _learners(self, ks: tuple[int, ...], pulse: Pulse) -> Iterator[Learner]:
        for k in ks:
            try:
                learner = Learner(self.diagram, self.samples_, k, self.settings_, pulse)
            except TooWideError:
                if k == ks[0]:
                    raise
                return
            yield learner

    def query(
        self,
        outcome: Variables,
        do: Variables = (),
        given: Variables = (),
        *,
        level: float = LEVEL,
        contrast: bool = False,
        control: Control = None,
    ) -> pd.DataFrame:
        """P(outcome | do(...), given), a row for each cell. A mapping such as `do={"X": "yes"}` picks states.

        `lower` and `upper` are a bootstrap interval at `level`, `spread` is the range between the good restarts, and
        `note` says where the samples cannot support the cell or contradict the diagram. `contrast` adds each cell's
        difference from the `control` state of the do variable, by default the first, and its ratio to it.
        """
        return self.answer(Query.of(self.diagram, outcome, do, given), level, contrast, control)

    def answer(
        self, query: Query, level: float = LEVEL, contrast: bool = False, control: Control = None
    ) -> pd.DataFrame:
        """As `query`, for a Query that is already made."""
        answer = self.estimate(query)
        rejected = rejections(self.diagram, self.observations_, query.variables)
        return answer.noting(note_on(rejected)).table(level, contrast, control)

    def estimate(self, query: Query) -> Answer:
        """The answer as arrays, taking the diagram on trust."""
        if not hasattr(self, "network_"):
            raise InputError("Call fit before asking a query.")
        identify(self.diagram, query.outcome, query.do, query.given)
        members = self.network_.effects(query)
        found = support(self.network_, self.samples_, query, np.random.default_rng(self.settings_.seed))
        resampled = None if self.replicates_ is None else self.replicates_.effects(query)
        return Answer(query, self.samples_.states, members, resampled, found.unknown, found.notes)


def relevant_part(diagram: Diagram, samples: Samples, query: Query, k: int) -> Diagram:
    """What has to be learned for one query, after checking that the query fits in memory at this k_hyp."""
    check_inference_fits(diagram, samples.states, query, k)
    part = diagram.ancestral(query.variables)
    # Whether a cell is empty may depend on any observed variable, so then they all stay.
    return part if samples.incomplete.isdisjoint(part.observed) else diagram
