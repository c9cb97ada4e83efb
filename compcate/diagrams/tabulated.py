"""A diagram with its probability tables, as BIF and XDSL files hold it."""

from dataclasses import dataclass
from functools import cached_property

from compcate.arrays import FloatArray
from compcate.diagrams.diagram import Diagram, Names


@dataclass(frozen=True)
class Tabulated:
    """One or more members with the same diagram. `tables[name]` has axes (member, *parents, name)."""

    diagram: Diagram
    states: dict[str, Names]
    tables: dict[str, FloatArray]

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {name: len(states) for name, states in self.states.items()}
