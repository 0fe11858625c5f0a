"""Each column's natural unit: the size at which its terms resemble the others in their rows, and the rows' sides.

It is the scaling of Curtis and Reid, a least-squares fit of logarithms, so it follows any change of units. Sides,
bounds and integers tie it to an absolute size.
"""

import numpy as np
from scipy import sparse

from ramp_backends.presolve.fitting import least_squares
from ramp_backends.program import Floats, Mask, Program, Rows, per_entry, per_row, size_range

# Weights in the fit, beside 1 for a continuous entry or a side.
_INTEGER = 0.3
_LOOSE = 0.03  # bounds and big-M values are often far larger than they need be
_COST = 0.001
_OUTLIER = 4.0  # bits of misfit, beyond which a number counts for less


def _with_a_lone_binary(rows: Rows, program: Program) -> Mask:
    """The inequalities in which one binary stands beside other columns."""
    matrix = rows.matrix
    binaries = per_row(matrix, np.add, program.zero_one.astype(np.float32)[matrix.indices], 0.0)
    return np.asarray((binaries == 1) & (np.diff(matrix.indptr) > 1) & (rows.lower < rows.upper))


def big_m_entries(rows: Rows, program: Program) -> Mask:
    """The entries of binaries that stand alone beside other columns in an inequality."""
    lone = per_entry(rows.matrix, _with_a_lone_binary(rows, program))
    return np.asarray(program.zero_one[rows.matrix.indices] & lone)


def engaged_sides(rows: Rows, program: Program) -> tuple[Floats, Floats]:
    """The sides that the other terms must meet where a hand-written M is not in effect."""
    if not program.integer.any():
        return rows.lower, rows.upper

    def sides() -> tuple[Floats, Floats]:
        lone = _with_a_lone_binary(rows, program)
        big_m = rows.matrix @ program.zero_one[: rows.matrix.shape[1]]
        big_m *= lone
        return rows.lower - np.minimum(big_m, 0), rows.upper - np.maximum(big_m, 0)

    return rows.remembered("engaged", program.integer, sides)


def engaged_range(program: Program) -> tuple[float, float]:
    """The least and the greatest size of those sides."""
    return size_range(*engaged_sides(program.rows, program)) if program.integer.any() else program.rows.side_range


def _attainable_sides(program: Program) -> tuple[Floats, Floats]:
    """The engaged sides, but 0 for one that the bounds rule out. It only fixes its binary, and tells of no size."""
    rows = program.rows
    matrix = rows.matrix
    lower, upper = engaged_sides(rows, program)
    if not program.integer.any():
        return lower, upper
    counts = (matrix.data != 0) & ~big_m_entries(rows, program)
    ends = matrix.data * np.where(counts, np.array([program.lower, program.upper])[:, matrix.indices], 0)
    least = per_row(matrix, np.add, ends.min(axis=0), 0.0)
    greatest = per_row(matrix, np.add, ends.max(axis=0), 0.0)
    return np.where(lower > greatest, 0, lower), np.where(upper < least, 0, upper)


class _Fit:
    """Equations `size * unit[column]**power = scale[row]`, with one unknown scale for each row."""

    def __init__(self, program: Program) -> None:
        self._continuous = ~program.integer
        self._parts: list[tuple[np.ndarray, ...]] = []
        self._width = program.columns

    def new_rows(self, count: int) -> np.ndarray:
        self._width += count
        return np.arange(self._width - count, self._width)

    def add(
        self,
        sizes: Floats,
        weights: Floats | float,
        rows: np.ndarray | None,
        columns: np.ndarray | int,
        power: int,
        times: np.ndarray | int = -1,
    ) -> None:
        """Without `rows`, the scale is 1. `times` are second columns, whose units multiply those of the first."""
        known = np.flatnonzero((sizes != 0) & np.isfinite(sizes))
        places = np.zeros((len(sizes), 3), dtype=np.int32)
        powers = np.zeros((len(sizes), 3))
        places[:, 0] = columns
        powers[:, 0] = power * self._continuous[columns]
        if rows is not None:
            places[:, 1] = rows
            powers[:, 1] = -1
        places[:, 2] = np.maximum(times, 0)
        powers[:, 2] = self._continuous[times] & (times >= 0)
        weights = (weights * np.ones(len(sizes)))[known]
        self._parts.append((-np.log2(np.abs(sizes[known])), weights, places[known], powers[known]))

    def logarithms(self) -> Floats:
        target, weights, places, powers = map(np.concatenate, zip(*self._parts, strict=True))
        ends = np.arange(0, places.size + 1, 3, dtype=np.int32)
        matrix = sparse.csr_array((powers.ravel(), places.ravel(), ends), shape=(len(target), self._width))
        matrix.eliminate_zeros()
        fitted = least_squares(matrix, target, weights, 1e-3, 60)
        for _ in range(3):
            misfit = target - matrix @ fitted
            if np.abs(misfit).max(initial=0) < 3 * _OUTLIER and np.abs(fitted).max() < _OUTLIER:
                break
            fitted += least_squares(matrix, misfit, weights / (1 + (misfit / _OUTLIER) ** 2), 1e-3, 60)
        return fitted[: len(self._continuous)]


def _fit_of_entries(program: Program) -> tuple[_Fit, np.ndarray]:
    """And the unknown scales of the linear rows."""
    fit = _Fit(program)
    matrix = program.rows.matrix
    rows = fit.new_rows(matrix.shape[0])
    weights = np.where(program.integer[matrix.indices], _INTEGER, 1)
    weights[big_m_entries(program.rows, program)] = _LOOSE
    fit.add(matrix.data, weights, per_entry(matrix, rows), matrix.indices, 1)
    columns = np.arange(program.columns)
    objective = np.repeat(fit.new_rows(1), program.columns)
    fit.add(program.cost, _COST, objective, columns, 1)
    fit.add(program.squares, _COST, objective, columns, 2)
    quadratic = program.quadratic_rows
    own = fit.new_rows(len(quadratic))
    fit.add(quadratic.weights, 1.0, own[quadratic.row], quadratic.columns, 2)
    fit.add(quadratic.lower, 1.0, own, 0, 0)
    fit.add(quadratic.upper, 1.0, own, 0, 0)
    fit.add(np.where(quadratic.epigraph >= 0, 1.0, 0.0), 1.0, own, quadratic.epigraph, 1, times=quadratic.divisor)
    return fit, rows


def natural_units(program: Program, noise: Floats) -> Floats:
    """Powers of two, and 1 for integers. Distances from 0 within each column's `noise` say nothing."""
    if program.integer.all():
        return np.ones(program.columns)
    fit, rows = _fit_of_entries(program)
    lower, upper = _attainable_sides(program)
    row_noise = program.rows.sizes @ noise
    terms = np.sqrt(np.maximum(np.diff(program.rows.matrix.indptr), 1))
    for sides in (lower, np.where(lower == upper, 0, upper)):
        fit.add(np.where(np.abs(sides) > row_noise, sides / terms, 0), 1.0, rows, 0, 0)
    # Where rows are yet to be generated, a lone bound says less of a column than its cost does.
    telling = np.isfinite(program.upper - program.lower) | (
        np.bincount(program.rows.matrix.indices, minlength=program.columns) > 0
    )
    for bounds in (program.lower, program.upper):
        inverses = np.divide(1, bounds, out=np.zeros_like(bounds), where=np.abs(bounds) > noise + 1e-300)
        fit.add(inverses * telling, _LOOSE, None, np.arange(program.columns), 1)
    reach = np.maximum(-program.lower, program.upper)
    logarithms = np.minimum(fit.logarithms(), np.log2(np.where(reach > noise, reach, np.inf)))
    return np.where(program.integer, 1.0, 2.0 ** np.round(np.clip(logarithms, -200, 200)))
