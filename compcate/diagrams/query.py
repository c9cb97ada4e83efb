"""A causal question: P(outcome | do(...), given)."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray
from compcate.diagrams.diagram import Diagram, Names
from compcate.errors import InputError, LimitError, listed, quoted

MAX_CELLS = 100_000

# One name, several, or names with the one state to report (None for all states).
Variables = str | Iterable[str] | Mapping[str, object]
States = Mapping[str, Names]


def state_key(state: str) -> str:
    """The same for all spellings of a state: `1` and `1.0`, or `yes` and `Yes`."""
    state = unicodedata.normalize("NFKC", state)
    if re.fullmatch(r"[+-]?(?:0|[1-9][0-9]*)(?:\.[0-9]*)?", state):
        return (state.rstrip("0").rstrip(".") if "." in state else state).removeprefix("+")
    return re.sub(r"(?<=[a-z])\.$", "", " ".join(state.casefold().split()))


def state_number(name: str, state: object, states: States) -> int:
    """Where a state that a user typed stands among the variable's."""
    known, typed = states[name], str(state)
    alike = [i for i, other in enumerate(known) if state_key(other) == state_key(typed)]
    if typed not in known and len(alike) != 1:
        raise InputError(f"{quoted(name)} has no state {quoted(typed)}: it has {listed(known)}.")
    return known.index(typed) if typed in known else alike[0]


def names_in(*parts: Variables) -> Names:
    return tuple(name for part in parts for name in ((part,) if isinstance(part, str) else part))


@dataclass(frozen=True)
class Query:
    """Answers are arrays with an axis for each of `variables`; `chosen` narrows only the table that is shown."""

    outcome: Names
    do: Names = ()
    given: Names = ()
    chosen: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, diagram: Diagram, outcome: Variables, do: Variables = (), given: Variables = ()) -> "Query":
        """The query, checked against the diagram."""
        parts = [names_in(part) for part in (outcome, do, given)]
        mappings = [part for part in (outcome, do, given) if isinstance(part, Mapping)]
        chosen = tuple((name, str(state)) for part in mappings for name, state in part.items() if state is not None)
        query = cls(parts[0], parts[1], parts[2], chosen)
        if not query.outcome:
            raise InputError("The query needs an outcome.")
        for name in query.variables:
            if name in diagram.latents:
                raise InputError(f"{quoted(name)} is latent, so it cannot be part of a query.")
            if name not in diagram.parents:
                raise InputError(f"{quoted(name)} is not in the diagram, which has {listed(diagram.observed)}.")
            if query.variables.count(name) > 1:
                raise InputError(f"{quoted(name)} appears twice in the query.")
        return query

    @property
    def conditions(self) -> Names:
        return self.do + self.given

    @property
    def variables(self) -> Names:
        return self.conditions + self.outcome

    def shape(self, states: States) -> tuple[int, ...]:
        """The answer's shape, after checking the chosen states and the size."""
        for name, state in self.chosen:
            state_number(name, state, states)
        shape = tuple(len(states[name]) for name in self.variables)
        if np.prod(shape, dtype=float) > MAX_CELLS:
            raise LimitError(
                f"The answer to {self} would have more than {MAX_CELLS:,} cells. Ask about fewer variables."
            )
        return shape

    def normalised(self, joint: FloatArray) -> FloatArray:
        """Scale the trailing outcome axes to sum to one; uniform where there is no mass."""
        joint = joint.astype(float) + 1e-300
        return joint / joint.sum(axis=tuple(range(-len(self.outcome), 0)), keepdims=True)

    def table(self, states: States, **columns: np.ndarray) -> pd.DataFrame:
        """A row for each cell: its states, then the columns."""
        if clash := [name for name in self.variables if name in columns]:
            raise InputError(f"The variable {listed(clash)} has the name of a column of the answer. Rename it.")
        shape = self.shape(states)
        cells = pd.MultiIndex.from_product([states[name] for name in self.variables], names=self.variables)
        frame = cells.to_frame(index=False)
        for label, values in columns.items():
            frame[label] = np.broadcast_to(values, shape).ravel()
        for name, state in self.chosen:
            frame = frame[frame[name] == states[name][state_number(name, state, states)]]
        return frame.reset_index(drop=True)

    def __str__(self) -> str:
        conditions = ([f"do({', '.join(self.do)})"] if self.do else []) + list(self.given)
        return f"P({', '.join(self.outcome)}{' | ' * bool(conditions)}{', '.join(conditions)})"
