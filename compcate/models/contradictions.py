"""Training data that no model can learn a true effect from, though every cell of it is valid.

Each test asks for a pattern that sound data do not show by chance, since a refusal cannot be waved through.
"""

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.units import ADDITIVE, HIERARCHICAL, Composition, Units, trees

_FEWEST = 20  # cases, below which no pattern is proof
_MOST = 5_000  # cases that are looked at
_NEARLY_ALL = 0.95  # a few mistyped rows neither prove nor excuse
_SURE = 5.0  # standard errors
_SOURCE = {ADDITIVE: "the sum of its components' outcomes", HIERARCHICAL: "its root's outcome"}


class CompositionError(InputError):
    """The data contradict the composition."""


def check_composition(units: Units, composition: Composition) -> None:
    """`unit_outcome` settles the matter where it is given. Otherwise, outcomes to add up must not hold each other."""
    own, other = (each.total(units, units.outcome) for each in (composition, composition.other))
    telling = np.flatnonzero(~np.isnan(own + units.unit_outcome) & (units.tree_size > 1))
    if len(telling):
        _check_totals(units, composition, telling, own[telling], other[telling])
    elif not composition.feeds_inputs:
        _check_not_inclusive(units)


def _check_totals(units: Units, composition: Composition, which: IntArray, own: FloatArray, other: FloatArray) -> None:
    given = units.unit_outcome[which]
    miss = own - given
    fits_other = (np.abs(other - given) < 0.1 * np.abs(miss)) & (np.abs(miss) > 0.02 * np.abs(given))
    if fits_other.sum() > max(len(which) / 2, 2):
        tree = int(fits_other.argmax())
        remedy = f"It matches {_SOURCE[composition.other]}, as most units' do: choose {composition.other}."
    # A fixed overhead, or an error that is small beside the differences between units, leaves effects as they are.
    elif len(which) >= _FEWEST and _spread(miss) > 0.5 * _spread(given) > 0:
        tree = int(np.argsort(np.abs(miss))[len(miss) // 2])
        remedy = (
            "Most units differ like this. Put both in the same unit, add a component for what arises outside the "
            "tree, or leave out the one that does not count (--ignore unit_outcome, or --ignore outcome)."
        )
    else:
        return
    raise CompositionError(
        f"{units.place(units.root[which[tree]])}: unit_outcome is {given[tree]:g}, but {_SOURCE[composition]} is "
        f"{own[tree]:g}, so the composition is not {composition}. {remedy}"
    )


def _spread(values: FloatArray) -> float:
    return float(np.median(np.abs(values - np.median(values))))


def _check_not_inclusive(units: Units) -> None:
    """An outcome that includes its inputs' is never below their sum, or their largest where they overlap in time.

    So is one that is simply larger. What tells them apart is that it also moves with its inputs, beyond what its own
    covariates explain: one for one, or else pressing on that bound from above without crossing it.
    """
    fed = np.flatnonzero(units.parent >= 0)
    total = np.bincount(units.parent[fed], units.outcome[fed], len(units.parent)).astype(float)
    largest = np.zeros(len(total))
    np.fmax.at(largest, units.parent[fed], units.outcome[fed])
    rows = _some(np.flatnonzero((total > 0) & (units.outcome >= 0)))
    outcome = units.outcome[rows]
    if len(rows) < _FEWEST:
        return
    rounding = _scales(outcome)[0][1] * (units.input_count[rows] + 1) / 2
    for below in (total[rows], largest[rows]):
        crossing = below > outcome + rounding
        if crossing.mean() > 1 - _NEARLY_ALL:
            continue
        near = (below > 0.8 * outcome) & ~crossing
        presses = near.sum() >= max(_FEWEST, 0.1 * len(rows), 50 * crossing.sum())
        slope, error = _slope(units, rows, below, outcome, total[rows] - below)
        if slope > _SURE * error and (presses or abs(slope - 1) + 2 * error < 0.2):
            row = rows[np.argmax(near) if near.any() else np.argmin(crossing)]
            raise CompositionError(
                f"{units.place(row)}: the outcome of {units.node(row)} seems to include its inputs' outcomes, as "
                "those of the other nodes do: they rise with them and hardly ever fall below them. A sum would count "
                "those twice. Choose hierarchical. If a unit's outcome really is the sum, give it as unit_outcome."
            )


def _some(rows: IntArray) -> IntArray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST)).astype(int)]


def _slope(units: Units, rows: IntArray, x: FloatArray, y: FloatArray, rest: FloatArray) -> tuple[float, float]:
    """Of y on x, with its standard error, among rows of one class with like covariates and arm.

    The `rest` of the inputs are held alike too: they show any luck that all the parts of a unit share.
    """
    covariates, pairs = units.covariates.iloc[rows], []
    for group in trees.groups(units.component[rows]):
        if len(group) < _FEWEST:
            continue
        both = np.column_stack([x[group], y[group]])
        low, middle, high = np.quantile(both, [0.05, 0.5, 0.95], axis=0)
        usual = (np.abs(both - middle) <= 3 * (high - low)).all(axis=1)
        group, both = group[usual], both[usual] - both[usual].mean(axis=0)
        known = _description(covariates.iloc[group], units.arm[rows[group]], units.input_count[rows[group]])
        known = np.column_stack([known, rest[group]])
        left = both - known @ np.linalg.lstsq(known, both)[0]
        # Where covariates explain nearly all, what is left is only the error of this fit.
        if left[:, 0].var() > 0.05 * both[:, 0].var() > 0:
            pairs.append(left / left[:, 0].std())
    if not pairs:
        return 0.0, np.inf
    x, y = np.concatenate(pairs).T
    slope = x @ y / (x @ x)
    return float(slope), float(np.linalg.norm(x * (y - slope * x)) / (x @ x))


def _description(covariates: pd.DataFrame, arm: IntArray, inputs: IntArray) -> FloatArray:
    """Columns for a quick fit that can bend, with few enough of them that it cannot fit noise."""
    numbers = covariates.select_dtypes("number").dropna(axis=1, how="all")
    scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
    levels = [
        cells for _, cells in covariates.select_dtypes(exclude="number").items() if cells.nunique() < len(arm) / 5
    ]
    arms = pd.get_dummies(arm).to_numpy(float)
    blocks = [arms, inputs[:, None], scaled, *(pd.get_dummies(cells).to_numpy(float) for cells in levels[:_FEWEST])]
    blocks += [scaled * arms[:, :1], numbers.rank(pct=True).fillna(0).to_numpy(), scaled**2]
    return np.column_stack(blocks)[:, : min(len(arm) // 4, 200)]


def check_not_copied(units: Units, composition: Composition) -> None:
    """No covariate may be the outcome again, of components or of whole units, on any scale."""
    totals = np.full(len(units.tree), np.nan)
    totals[units.root] = units.tree_outcomes(composition)
    for outcome, whose in ((units.outcome, "outcome"), (totals, "unit's outcome")):
        rows = _some(np.flatnonzero(~np.isnan(outcome) & (units.arm >= 0)))
        if len(rows) < _FEWEST:
            continue
        y, ranks = outcome[rows], pd.Series(outcome[rows]).rank().to_numpy()
        for name, cells in units.covariates.iloc[rows].items():
            x = _as_numbers(cells)
            filled = ~np.isnan(x)
            # One class's outcome may truly be one of its covariates, such as a fixed fee or a ceiling.
            enough = filled.sum() >= max(_FEWEST, len(rows) / 2)
            if enough and _is_copy(x[filled], y[filled], ranks[filled], units.arm[rows][filled]):
                raise InputError(
                    f"{units.place(rows[filled][0])}: the covariate {quoted(name)} is the {whose} again, on the same "
                    "or another scale, in nearly every row. It was not known before treatment, and would hide the "
                    f"effect. Leave it out (--ignore {quoted(name)})."
                )


def _as_numbers(cells: pd.Series) -> FloatArray:
    """A category of two levels as 0 and 1; any other is all NaN."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float)
    code, levels = pd.factorize(cells)
    return np.where((code >= 0) & (len(levels) == 2), code, np.nan)


def _is_copy(x: FloatArray, y: FloatArray, ranks: FloatArray, arm: IntArray) -> bool:
    """Whether y is a line in x, on the plain or the log scale, to within rounding and under every arm alike."""
    if not (np.ptp(x) and np.ptp(y)) or abs(np.corrcoef(pd.Series(x).rank(), ranks)[0, 1]) < 0.9:
        return False
    if min(len(np.unique(x)), len(np.unique(y))) < 10:  # rounding would excuse anything
        return bool(abs(np.corrcoef(x, y)[0, 1]) > 0.99) and not _differs_by_arm(x, y, arm, np.ones(len(x), bool))
    for u, u_step in _scales(x):
        for v, v_step in _scales(y):
            low, high = np.nanquantile([u, v], [[0.03], [0.97]], axis=1).reshape(2, 2, 1)
            inner = ((low <= [u, v]) & (high >= [u, v])).all(axis=0)
            close = inner
            for _ in range(2):  # the second time without the rows that were far from the first line
                if close.sum() < _FEWEST / 2 or not np.ptp(u[close]):
                    break
                slope, level = np.polyfit(u[close] - u[close].mean(), v[close], 1)
                miss = np.abs(v - level - slope * (u - u[close].mean()))
                close = inner & (miss <= np.quantile(miss[inner], 0.9))
            else:
                close = miss <= 0.75 * (v_step + abs(slope) * u_step) + 0.005 * _spread(v[inner])
                if close.sum() >= _NEARLY_ALL * np.isfinite(miss).sum() and not _differs_by_arm(u, v, arm, close):
                    return True
    return False


def _scales(values: FloatArray) -> list[tuple[FloatArray, FloatArray]]:
    """The values, and their logarithms if most have one, each with the step to which they seem to be rounded."""
    grids = (10.0**-digits for digits in range(7))
    step = next((grid for grid in grids if np.allclose(np.round(values / grid), values / grid, 0, 1e-4)), 0.0)
    plain = (values, step + 1e-4 * np.abs(values))
    positive = np.where(values > 0, values, np.nan)
    return [plain, (np.log(positive), plain[1] / positive)] if (values > 0).mean() > 0.8 else [plain]


def _differs_by_arm(x: FloatArray, y: FloatArray, arm: IntArray, rows: BoolArray) -> bool:
    """Whether each arm has a line of its own. Then x is a very good predictor, and the effect still shows."""
    x, y, arms = x[rows] - x[rows].mean(), y[rows] - y[rows].mean(), pd.get_dummies(arm[rows]).to_numpy(float)
    one, each = (
        np.sum((y - columns @ np.linalg.lstsq(columns, y)[0]) ** 2)
        for columns in (x[:, None], np.column_stack([arms, arms * x[:, None]]))
    )
    return bool(one - each > (_SURE**2 + 2 * arms.shape[1]) * each / len(y) + 1e-18 * (y @ y))
