"""Estimands: expressions in the observed distribution, kept simple as they are built, and written as LaTeX."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from compcate.diagrams.diagram import Names


@dataclass(frozen=True)
class Probability:
    """P(names | given)."""

    names: Names
    given: Names = ()

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset(self.names + self.given)

    @property
    def terms(self) -> int:
        return 1


# Sums and ratios are shared many times within an estimand, so they compare by identity rather than in depth.
@dataclass(frozen=True, eq=False)
class Sum:
    """The sum of a product."""

    over: Names
    factors: "Product"

    @cached_property
    def free(self) -> frozenset[str]:
        return free_in(self.factors).difference(self.over)

    @cached_property
    def terms(self) -> int:
        return terms_in(self.factors)


@dataclass(frozen=True, eq=False)
class Ratio:
    top: "Product"
    bottom: "Product"

    @cached_property
    def free(self) -> frozenset[str]:
        return free_in(self.top + self.bottom)

    @cached_property
    def terms(self) -> int:
        return terms_in(self.top + self.bottom)


Term = Probability | Sum | Ratio
Product = tuple[Term, ...]


def free_in(factors: Iterable[Term]) -> frozenset[str]:
    return frozenset().union(*(factor.free for factor in factors))


def terms_in(factors: Iterable[Term]) -> int:
    return sum(factor.terms for factor in factors)


def summed(over: Names, factors: Product) -> Product:
    """Sum a product over variables, dropping conditionals that sum to one and moving constant factors out."""
    left, kept = set(over), list(factors)
    dropped = True
    while dropped:
        dropped = False
        for i in reversed(range(len(kept))):
            factor = kept[i]
            if isinstance(factor, Probability) and left.issuperset(factor.names):
                others = kept[:i] + kept[i + 1 :]
                if all(other.free.isdisjoint(factor.names) for other in reversed(others)):
                    left, kept, dropped = left.difference(factor.names), others, True
    if not left:
        return tuple(kept)
    inside = tuple(factor for factor in kept if not left.isdisjoint(factor.free))
    outside = tuple(factor for factor in kept if left.isdisjoint(factor.free))
    return (*outside, Sum(tuple(name for name in over if name in left), inside))


def divided(top: Product, bottom: Product) -> Product:
    above, below = list(top), []
    for factor in bottom:
        if factor in above:
            above.remove(factor)
        else:
            below.append(factor)
    return (Ratio(tuple(above), tuple(below)),) if below else tuple(above)


def latex(factors: Product, bound: Collection[str]) -> str:
    """A variable that is summed while its name is in use, as those in `bound` are, gets a prime."""
    return _product(factors, dict.fromkeys(bound, 0))


def _product(factors: Product, primes: dict[str, int]) -> str:
    ordered = sorted(factors, key=lambda factor: isinstance(factor, Sum))
    parts = [_term(factor, primes) for factor in ordered]
    closed = [rf"\left[{p}\right]" if isinstance(f, Sum) else p for f, p in zip(ordered[:-1], parts, strict=False)]
    return r"\, ".join(closed + parts[-1:]) or "1"


def _term(term: Term, primes: dict[str, int]) -> str:
    if isinstance(term, Ratio):
        return rf"\frac{{{_product(term.top, primes)}}}{{{_product(term.bottom, primes)}}}"
    if isinstance(term, Sum):
        primes = primes | {name: primes.get(name, -1) + 1 for name in term.over}
        return rf"\sum_{{{symbols(term.over, primes)}}} {_product(term.factors, primes)}"
    given = rf" \mid {symbols(term.given, primes)}" if term.given else ""
    return f"P({symbols(term.names, primes)}{given})"


_ESCAPES = {sign: "\\" + sign for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textquoteleft{}",
}


def symbols(names: Iterable[str], primes: dict[str, int]) -> str:
    def symbol(name: str) -> str:
        marks = "'" * primes.get(name, 0)
        if short := re.fullmatch(r"([A-Za-z])([0-9]*)", name):
            return short[1] + marks + (f"_{{{short[2]}}}" if short[2] else "")
        return r"\text{" + "".join(_ESCAPES.get(sign, sign) for sign in " ".join(name.split())) + "}" + marks

    return ", ".join(map(symbol, names))
