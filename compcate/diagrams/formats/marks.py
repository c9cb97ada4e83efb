"""The marks that DAGitty and DOT put on a variable."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from compcate.diagrams.diagram import Diagram, Edge, Names
from compcate.errors import InputError, listed

LATENT = {"latent", "unobserved", "l", "u"}
_EXPOSURE = {"exposure", "source", "e"}
_OUTCOME = {"outcome", "target", "o"}
_SELECTED = {"selected", "s"}


def marked_diagram(
    edges: Iterable[Edge], confounded: Iterable[Edge], marks: Mapping[str, set[str]], latent: Iterable[str]
) -> Diagram:
    """`marks` has every variable."""

    def marked(words: set[str]) -> Names:
        return tuple(name for name, own in marks.items() if own & words)

    if selected := marked(_SELECTED):
        raise InputError(
            f"{listed(selected)} is marked as selected: the samples hold only the cases that it let in, and an effect "
            "for everyone cannot be learned from them here. If the samples were not selected on it, remove the mark."
        )
    diagram = Diagram.from_edges(edges, confounded, [*marked(LATENT), *latent], marks)
    return replace(diagram, exposures=marked(_EXPOSURE), outcomes=marked(_OUTCOME))
