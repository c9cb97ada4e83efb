"""Choosing one class's terms: grow products of the terms so far, and keep those that the evidence supports."""

import itertools
import math
from functools import cache

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import COUNT, LEAF
from compcate.models.compositional.learners import evidence
from compcate.models.compositional.learners.spline.basis import (
    BEND,
    COARSE,
    FINE,
    LINE,
    SPAN,
    START,
    WIDTH,
    OwnAtoms,
    Term,
    atoms_of_class,
    lines_among,
    multiplied,
    pooled_atoms,
)
from compcate.models.compositional.learners.spread import row_weights

MAX_FACTORS = 4
POLYNOMIAL_ROUNDS = 3
_NEW_COLUMNS = 80
_RIVAL_COLUMNS = 40


@cache
def width(term: Term) -> int:
    return math.prod(WIDTH[kind] for _, kind in term)


class TermSearch:
    """The state of the search for one class. Without `curved`, terms are straight lines, shared or per arm.

    `logged` says that the outcomes are logarithms.
    """

    def __init__(self, examples: Examples, curved: bool, logged: bool) -> None:
        self.curved, self.first_pool = curved, examples.rows.own.shape[1]
        self.atoms = atoms_of_class(examples.scaling, int(examples.rows.component[0]), curved, logged)
        self.lines = lines_among(self.atoms)
        self.arm_columns, self.pools = examples.rows.arm_columns, examples.scaling.pools
        self.treatments = [atom for atom in self.atoms if atom[0] in self.arm_columns]
        self.offset = float(np.median(examples.outcome))
        self.terms: list[Term] = [()]
        self.precision = np.full(1, 1e-3)
        self.mean = np.array([examples.outcome.mean() - self.offset])
        self.rounds = 0
        self.settled = False
        self._verdicts: dict[Term, bool] = {}
        # Each atom's rows in `table`: the constant's is 0, and the own variables' come before the pools'.
        ends = itertools.accumulate((WIDTH[kind] for _, kind in self.atoms), initial=1)
        self.span = dict(zip(self.atoms, itertools.starmap(range, itertools.pairwise(ends)), strict=True))
        self.move_to(examples)

    def move_to(self, examples: Examples) -> FloatArray:
        """Go on with these rows of the class. Returns their means under the fit so far."""
        rows, scaling, code = examples.rows, examples.scaling, examples.rows.component[:1]
        column, at = self._places()
        own, self.table = column < self.first_pool, np.empty((1 + len(column), len(rows.arm)))
        self.table[0] = 1
        variables, variable = np.unique(column[own], return_inverse=True)
        OwnAtoms(scaling, code[0], variables, variable * SPAN + at[own]).fill(rows, self.table[1:])
        for pool in np.unique(column[~own]) - self.first_pool:
            wanted = (column == pool + self.first_pool).nonzero()[0]
            atoms = pooled_atoms(examples.inputs[pool, 0, 0], scaling, code, pool, at[wanted[-1]] + 1)
            self.table[1 + wanted] = atoms[at[wanted]] * (1 - rows.own[:, LEAF])
        self.outcome = examples.outcome - self.offset
        self.residual = self.outcome - self.mean @ self.design(self.terms)
        return examples.outcome - self.residual

    def _places(self) -> IntArray:
        """(2, rows of `table` after the constant) each one's variable, and its place among that one's SPAN columns."""
        places = [(column, START[kind] + at) for column, kind in self.atoms for at in range(WIDTH[kind])]
        return np.array(places, np.int64).reshape(-1, 2).T

    def factors(self, terms: list[Term]) -> list[tuple[int, ...]]:
        """Each column of these terms, as the rows of `table` whose product it is."""
        return [each or (0,) for term in terms for each in itertools.product(*map(self.span.__getitem__, term))]

    def design(self, terms: list[Term]) -> FloatArray:
        """(columns, rows)"""
        return multiplied(self.table, self.factors(terms))

    def _cost(self, term: Term) -> float:
        """Nats of evidence that a term must bring: more for each variable and curve, and if it compounds with depth."""
        untreated = tuple(atom for atom in term if atom not in self.treatments)
        if not untreated:
            return 0
        variables = len({column for column, _ in untreated} - {LEAF})
        curves = sum(kind >= COARSE for _, kind in term)
        column, kind = term[-1]
        compounds = column >= self.first_pool and (2 if kind == BEND else kind == LINE and len(term) > 1)
        if untreated != term and untreated in self.terms:  # an effect is likely to act through what is there
            return 0.2 + 1.5 * compounds
        repeats = len(term) - len({column for column, _ in term})
        return 0.3 * math.log(len(self.atoms)) * max(2 * variables - 1, 1) + 2 * curves + 1.5 * compounds + repeats / 2

    def _costs(self, terms: list[Term]) -> FloatArray:
        return np.array([self._cost(term) for term in terms])

    def _allowed(self, term: Term) -> bool:
        if term not in self._verdicts:
            self._verdicts[term] = self._may_have(term)
        return self._verdicts[term]

    def _may_have(self, term: Term) -> bool:
        if len(term) > MAX_FACTORS or width(term) > 25 or sum(column >= self.first_pool for column, _ in term) > 1:
            return False
        treated = sum(atom in self.treatments for atom in term)
        if treated > 1:
            return False
        if not self.curved:
            return len(term) == 1 or (len(term) == 2 and bool(treated or (LEAF, LINE) in term) and term[0] != term[1])
        for (column, kind), (other, other_kind) in itertools.pairwise(term):
            if column == other and ((column, COARSE) not in self.atoms or max(kind, other_kind) >= COARSE):
                return False
        columns = [column for column, _ in term]
        if max(map(columns.count, columns)) > 2:
            return False
        return LEAF not in columns or not (COUNT in columns or columns[-1] >= self.first_pool)

    def _candidates(self, weight: FloatArray) -> list[Term]:
        """New terms, those that agree best with the residual first."""
        shorter = (term[:i] + term[i + 1 :] for term in self.terms for i in range(len(term)))
        stems = list(dict.fromkeys([*self.terms, *shorter, *[(atom,) for atom in self.treatments]]))
        design = self.design(stems)
        atoms = self.table[1:] - (self.table[1:] @ weight / weight.sum())[:, None]
        agreement = ((design * (weight * self.residual)) @ atoms.T) ** 2
        scatter = (design**2 * weight) @ (atoms**2).T * float((weight * self.residual**2).mean()) + 1e-300
        stem_width, atom_width = np.array([width(s) for s in stems]), np.array([WIDTH[k] for _, k in self.atoms])
        score = np.add.reduceat(agreement / scatter, np.cumsum(stem_width) - stem_width, axis=0)
        score = np.add.reduceat(score, np.cumsum(atom_width) - atom_width, axis=1)
        degrees = np.outer(stem_width, atom_width)
        best = np.argsort(-((score - degrees) / np.sqrt(degrees)).ravel(), kind="stable")[:400]
        pairs = (divmod(at, len(self.atoms)) for at in best.tolist())
        grown = [tuple(sorted((*stems[stem], self.atoms[atom]))) for stem, atom in pairs]
        nearby = self._nearby(stems)
        straight = [term for term in nearby if width(term) == 1]
        curved = [term for term in nearby if width(term) > 1][self.rounds % 2 :: 2]
        mixed = [term for some in itertools.zip_longest(grown, curved, *[iter(straight)] * 6) for term in some if term]
        return [term for term in dict.fromkeys(mixed) if term not in self.terms and self._allowed(term)]

    def _nearby(self, stems: list[Term]) -> list[Term]:
        """Terms that differ too little from those so far for their agreement with the residual to show."""
        lines = self.lines
        in_use = {column for term in self.terms for column, _ in term}
        terms: list[Term] = [
            (atom,) for atom in lines if not LEAF < atom[0] < self.first_pool or atom in self.treatments
        ]
        for term in self.terms:
            terms += [(atom, *term) for atom in self.treatments]
            for i, (column, kind) in enumerate(term):
                rest = term[:i] + term[i + 1 :]
                kinds = (LINE, BEND, COARSE, FINE) if kind == COARSE else (LINE, BEND, COARSE)
                forms: list[Term] = [((column, other),) for other in kinds]
                forms += [((column, LINE), (column, BEND)), ((column, LINE), (column, LINE))]
                terms += [rest + form for form in forms]
        terms += stems
        terms += [(*stem, atom) for stem in stems if width(stem) == 1 for atom in lines if atom[0] in in_use]
        known = set(self.atoms)
        ordered = dict.fromkeys(tuple(sorted(term)) for term in terms if term and known.issuperset(term))
        return [term for term in ordered if term not in self.terms and self._allowed(term)]

    def _widened(self, weight: FloatArray, room: int) -> list[Term]:
        """The terms so far, then the most promising new ones that fit in `room` columns."""
        fresh = self._candidates(weight) if self.atoms else []
        if self.rounds == 0:  # curves must earn their place beside straight lines, not instead of them
            fresh = [term for term in fresh if all(atom in self.lines for atom in term)]
        elif self.rounds < POLYNOMIAL_ROUNDS:
            fresh = [term for term in fresh if width(term) == 1]
        count = np.searchsorted(np.cumsum([width(term) for term in fresh]), min(room, len(weight) // 2), side="right")
        return self.terms + fresh[:count]

    def _select(
        self, terms: list[Term], costs: FloatArray, design: FloatArray, weight: FloatArray
    ) -> evidence.Posterior:
        return evidence.select(
            *evidence.weighed(design, self.outcome, weight),
            len(weight),
            np.repeat(np.arange(len(terms)), [width(term) for term in terms]),
            costs,
            self.precision,
        )

    def grow(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """One round, under these weights of the rows. Returns the fitted means and leave-one-out residuals."""
        weight = row_weights(weights)
        terms = self.terms if self.settled else self._widened(weight, _NEW_COLUMNS * (3 + len(self.arm_columns)) // 4)
        design = self.design(terms)
        posterior = self._select(terms, self._costs(terms), design, weight)
        kept = [terms[group] for group in posterior.groups]
        self.settled = self.rounds > POLYNOMIAL_ROUNDS + 1 and kept == self.terms
        self.terms, self.precision, self.rounds = kept, posterior.precision, self.rounds + 1
        self.mean, design = posterior.mean, design[posterior.columns]
        self.residual = self.outcome - posterior.mean @ design
        leverage = ((posterior.covariance @ design) * design).sum(axis=0) * weight
        fitted = self.outcome - self.residual + self.offset
        return fitted, self.residual / np.maximum(1 - leverage, 0.2)

    def coefficients(self, weights: FloatArray, members: FloatArray) -> FloatArray:
        """(members, columns) under each member's weights (members, rows), for the terms that this leaves in `terms`.

        Each member chooses its terms again, so that the members' spread includes the doubt about that choice.
        """
        weight = row_weights(weights)
        terms = self._widened(weight, _RIVAL_COLUMNS)
        design, costs = self.design(terms), self._costs(terms)
        result, used = np.zeros((len(members), len(design))), np.zeros(len(terms), bool)
        for member, own in enumerate(members + 1e-6):
            posterior = self._select(terms, costs, design, weight * own)
            result[member, posterior.columns], used[posterior.groups] = posterior.mean, True
        result[:, 0] += self.offset
        self.terms = list(itertools.compress(terms, used))
        return result[:, np.repeat(used, [width(term) for term in terms])]

    def split(self) -> tuple[list[int], IntArray, IntArray]:
        """The chosen columns as (own variables, factors among their atoms, input factor).

        The input factor is 0 for none, else 1 + pool * SPAN + the column among that pooled input's atoms.
        """
        own = sorted({column for term in self.terms for column, _ in term if column < self.first_pool})
        slot = {column: at for at, column in enumerate(own)}
        moved = [0] + [
            1 + slot.get(column, len(own) + column - self.first_pool) * SPAN + at
            for column, at in self._places().T.tolist()
        ]
        padded = [each + (0,) * (MAX_FACTORS - len(each)) for each in self.factors(self.terms)]
        factors, last_own = np.array(moved)[np.array(padded)], len(own) * SPAN
        return (
            own,
            np.where(factors > last_own, 0, factors),
            (factors.max(axis=1) - last_own).clip(0, self.pools * SPAN),
        )
