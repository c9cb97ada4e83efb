"""One column as people save it: which spellings are one state, which say that nothing was measured."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Names
from compcate.diagrams.query import state_key
from compcate.em4ci.samples.bins import Bins
from compcate.em4ci.samples.coded import EMPTY, MAX_STATES
from compcate.errors import InputError, LimitError, listed, quoted
from compcate.io import numerals
from compcate.io.tables import Table

FEW_VALUES = 20  # a column with more different numbers measures something; scales and codes have fewer
_SPELLINGS = 3  # of a state, on average, at most
_DOUBTFUL = {"na", "n/a", "#n/a", "<na>", "nan", "null"}  # beside words, NA may be North America
# "None" is a state of smoking or treatment. SAS and Stata write a point, and ARFF a question mark.
NOT_MEASURED = {*numerals.MISSING, ".", "?"} - {"none"}
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false", "t", "f"}


@dataclass(frozen=True, eq=False)
class Column:
    """`codes[row]` is an index into `states`, or EMPTY. A column of numbers also has each state's value, in order."""

    states: Names
    codes: IntArray
    values: FloatArray | None = None
    is_continuous: bool = False
    remarks: Names = ()  # on how it was read

    @property
    def numbers(self) -> FloatArray:
        """Of each row, with NaN where it is empty."""
        assert self.values is not None
        return np.append(self.values, np.nan)[self.codes]

    def binned(self, count: int, weights: IntArray, narrow: bool = False) -> "Column":
        """In at most `count` bins: equally full, or as narrow as can be. A bin's value is the mean within it."""
        assert self.values is not None
        filled = self.codes != EMPTY
        numbers = self.numbers[filled]
        bins = (Bins.narrow if narrow else Bins.equally_full)(numbers, count)
        _, first, of_state = np.unique(bins.of(self.values), return_index=True, return_inverse=True)
        last = np.append(first[1:], len(self.states)) - 1
        ends = self.values[np.column_stack([first, last])]
        labels = ([f"[{low:.{digits}g}, {high:.{digits}g}]" for low, high in ends] for digits in (4, 8, 17))
        states = next(states for states in labels if len(set(states)) == len(states))
        codes = np.append(of_state, EMPTY)[self.codes]
        weight = weights[filled] + 1e-9
        means = np.bincount(codes[filled], weight * numbers) / np.bincount(codes[filled], weight)
        return Column(tuple(states), codes, means)

    def __str__(self) -> str:
        shown = f"continuous, {self.states[0]} to {self.states[-1]}" if self.is_continuous else listed(self.states, 12)
        return "; ".join([shown, *self.remarks])


def read_column(table: Table, name: str, declared: Names, missing: Collection[str], as_typed: bool) -> Column:
    """`declared` are the states in the diagram's file. An empty text in `missing` says that nothing else is."""
    spelling = pd.factorize(table.data[name], use_na_sentinel=False)[0]
    first = np.unique(spelling, return_index=True)[1]  # row of each spelling
    texts = _part(table, name, first).text(name)
    lowered = texts.str.casefold()
    empty = (texts == "") | (texts.map(state_key).isin(list(map(state_key, missing))) if missing else False)
    doubtful = lowered.isin(NOT_MEASURED) & ~empty & ~texts.isin(declared) & (not as_typed)
    plain = ~(empty | doubtful).to_numpy()
    values = None if as_typed else _values(table, name, first[plain])
    if values is not None or (not as_typed and lowered[plain].isin(_YES_OR_NO).all()):
        empty |= doubtful
    elif "" not in missing and (asked := (doubtful & lowered.isin(_DOUBTFUL)).to_numpy()).any():
        word = texts[asked].iloc[0]
        raise InputError(
            f"{table.place(first[asked][0])}: {name} is {quoted(word)}, which beside {listed(texts[plain], 3)} could "
            f'be a state or a missing value. If it is missing, give --missing {word}; if it is a state, --missing "".'
        )
    kept = ~empty.to_numpy()
    if not kept.any():
        raise InputError(
            f"{table.name}: column {quoted(name)} has no values. "
            "If it was not measured, mark it [latent] in the diagram."
        )
    if values is None:
        # Ages with a "90+" can be states, but not measurements with fractions.
        fractions = not as_typed and texts[kept].str.fullmatch(r"-?[0-9]*[.,][0-9]+").sum() > FEW_VALUES
        if fractions or kept.sum() > _SPELLINGS * MAX_STATES:
            raise _too_many(table, name, first[kept])
    uses = np.bincount(spelling)[kept]
    if values is None or (declared and len(values) <= MAX_STATES):
        column = _of_words(texts[kept].tolist(), uses, declared, as_typed)
    else:
        column = _of_numbers(values)
    if len(column.states) > MAX_STATES and not column.is_continuous:
        raise _too_many(table, name, first[kept])
    lookup = np.full(len(texts), EMPTY)
    lookup[kept] = column.codes
    blank = int((~kept[spelling]).sum())
    words = [text for text in texts[~kept] if text]
    remarks = [f"{blank:,} missing" + f", as {listed(words)}" * bool(words)] * bool(blank)
    if not column.is_continuous:
        merged = [text for text, code in zip(texts[kept], column.codes, strict=True) if text != column.states[code]]
        remarks += [f"also spelled {listed(merged, 4)}"] * bool(merged)
    return replace(column, codes=lookup[spelling], remarks=tuple(remarks))


def _part(table: Table, name: str, rows: IntArray) -> Table:
    return replace(table, data=table.data[[name]].iloc[rows])


def _values(table: Table, name: str, rows: IntArray) -> FloatArray | None:
    """The numbers in these rows; None if one is a word, or a code such as 01."""
    part = _part(table, name, rows)
    texts = part.text(name)
    if not len(rows) or (texts.str.fullmatch(r"0[0-9]+").any() and texts.str.isdigit().all()):
        return None
    if not pd.api.types.is_numeric_dtype(part.data[name]):
        census = part.census[name]
        if census.numbers < len(rows):
            return None
        if not census.marks and len(rows) > FEW_VALUES:  # the other columns may show which mark is decimal
            part = replace(part, whole=table.census)
    try:
        return part.numbers(name)
    except InputError:
        if len(rows) > FEW_VALUES:
            raise
        return None  # states need no value


def _too_many(table: Table, name: str, rows: IntArray) -> InputError:
    texts = _part(table, name, rows).text(name)
    words = ~texts.str.fullmatch(r"[-+]?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?").to_numpy()
    if 0 < words.sum() < len(rows) / 2:
        word = texts[words].iloc[0]
        return InputError(
            f"{table.place(rows[words][0])}: {name} is {quoted(word)}, which is not a number. "
            f"If it means that nothing was measured, give --missing {quoted(word)}."
        )
    return LimitError(f"{table.name}: column {quoted(name)} has {len(rows):,} states; the limit is {MAX_STATES}.")


def _of_numbers(values: FloatArray) -> Column:
    distinct, codes = np.unique(values + 0.0, return_inverse=True)
    states = tuple(repr(value).removesuffix(".0") for value in distinct.tolist())
    return Column(states, codes, distinct, len(states) > FEW_VALUES)


def _of_words(texts: list[str], uses: IntArray, declared: Names, as_typed: bool) -> Column:
    """A state takes the spelling that the diagram declares, or else its commonest."""
    keys = [state_key(text) for text in texts]
    # Where letter case is all that differs, as in the genotypes AA, Aa and aa, it is meant.
    if as_typed or len(set(keys)) == 1:
        keys = list(texts)
    twice = {key for key, times in Counter(map(state_key, declared)).items() if times > 1}
    keys = [text if key in twice else key for text, key in zip(texts, keys, strict=True)]
    spelled = {key: text for _, text, key in sorted(zip(uses, texts, keys, strict=True), key=_preference)}
    if not as_typed:
        spelled |= {state_key(state): state for state in declared if state_key(state) in spelled.keys() - twice}
    states = tuple(sorted(spelled.values(), key=_natural))
    return Column(states, np.array([states.index(spelled[key]) for key in keys]))


def _preference(spelling: tuple[int, str, str]) -> tuple[int, int, str]:
    uses, text, _ = spelling
    return uses, -len(text), text


def _natural(state: str) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", state.casefold())], state
