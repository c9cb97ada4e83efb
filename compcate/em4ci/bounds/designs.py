"""What a diagram guarantees about (Y₀, Y₁): variables that are independent of them, within strata of others."""

from dataclasses import dataclass

from compcate.diagrams import Diagram
from compcate.diagrams.diagram import Names
from compcate.em4ci.bounds.question import Question

_MOST_CANDIDATES = 30  # earlier variables that are tried as instruments, the nearest first


@dataclass(frozen=True)
class Design:
    """(Y₀, Y₁) ⫫ instruments | strata. Where adjustment is enough, the treatment is its own instrument.

    It `is_complete` if the diagram says nothing more than that, so that bounds from it are sharp.
    """

    instruments: Names = ()
    strata: Names = ()
    is_complete: bool = False


def designs(diagram: Diagram, question: Question) -> list[Design]:
    """From the one that uses most of the diagram to the one that uses nothing."""
    x, y = question.treatment, question.outcome
    affected = diagram.descendants([x])
    near = diagram.ancestors([x, y]).union(*(diagram.projection.siblings[name] for name in (x, y)))
    earlier = [name for name in reversed(diagram.observed) if name not in affected and name != y]
    earlier = sorted(earlier, key=lambda name: name not in near)[:_MOST_CANDIDATES]

    def independent(name: str, given: set[str]) -> bool:
        return diagram.separated([name], [y], given, no_arrows_from=[x])

    def least_strata(name: str, given: set[str]) -> Names | None:
        for start in (set(), given, given & diagram.ancestors([name, y])):
            if independent(name, start):
                for other in diagram.ordered(start):
                    start = start - {other} if independent(name, start - {other}) else start
                return diagram.ordered(start)
        return None

    related = {name for name in earlier if not diagram.separated([name], [x, y], set(earlier) - {name})}
    found: list[tuple[Names, Names]] = []
    if (adjusted := least_strata(x, set(earlier))) is not None:
        causes = diagram.ordered(diagram.projection.parents[y] - affected | {*adjusted})
        found += [((x,), strata) for strata in (causes, adjusted) if independent(x, set(strata))]
    else:
        free = {name for name in related if independent(name, related - {name})}
        found.append((diagram.ordered(free), diagram.ordered(related - free) if free else ()))
        for name in earlier:
            strata = least_strata(name, set(earlier) - {name})
            if strata is not None and not diagram.separated([name], [x], strata):
                found.append(((name,), strata))
    return [Design(*pair, _is_complete(diagram, x, y, *pair)) for pair in dict.fromkeys([*found, ((), ())])]


def _is_complete(diagram: Diagram, x: str, y: str, instruments: Names, strata: Names) -> bool:
    """Whether every solution of the design's program is a model with this diagram. It errs towards no."""
    parents, siblings = diagram.projection.parents, diagram.projection.siblings
    if x not in parents[y] or not parents[y] - {x} >= set(strata):
        return False
    if instruments == (x,):
        return parents[y] == {x, *strata} and not siblings[y]
    if siblings[x] != {y} or siblings[y] != {x} or parents[y] & diagram.descendants([x]) != {x}:
        return False
    if not instruments:  # the outcome can tell which arm a case would take only if it sees all of that arm's causes
        return parents[x] <= parents[y]
    return parents[x] == {*instruments, *strata} and parents[y] == {x, *strata}
