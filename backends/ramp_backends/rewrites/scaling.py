"""Engines' tolerances are absolute, so rows and columns of very small or large numbers are moved to where they work."""

from dataclasses import replace

import numpy as np

from ramp_backends.adapter import Outcome
from ramp_backends.certificate import Unfounded
from ramp_backends.program import Floats, Program, QuadraticRow, Rows, per_row, with_entries
from ramp_backends.rewrites.base import Job, Rewrite

_SMALL, _LARGE = 2.0**-7, 2.0**14
_MOST_LEVERAGE = 1e7  # of a continuous column over the rest of its row
HUGE_ENTRY = "a row has a coefficient {:.0e} times its others, which is beyond the engine's tolerances"


def _towards_one(least: Floats, greatest: Floats) -> Floats:
    """The power of two that brings numbers which are all small, or all large, near to 1. Scaling by it is exact."""
    size = np.where((greatest > 0) & (greatest < _SMALL), greatest, np.where(least > _LARGE, least, 1))
    return np.asarray(2.0 ** -np.round(np.log2(np.where(np.isfinite(size), size, 1))))


def _row_factors(rows: Rows) -> Floats:
    factors = _towards_one(per_row(rows.matrix, np.minimum, rows.sizes.data, 1.0), rows.largest)
    return np.where(factors < 1, factors * 2**10, factors)  # a row that shrinks loses precision, so it stays largish


def _column_units(program: Program, row_factors: Floats) -> Floats:
    matrix = program.rows.sizes
    sizes = matrix.data * np.repeat(row_factors, np.diff(matrix.indptr))
    least, greatest = np.full(program.columns, np.inf), np.zeros(program.columns)
    np.minimum.at(least, matrix.indices, sizes)
    np.maximum.at(greatest, matrix.indices, sizes)
    fixed = program.integer.copy()
    fixed[[row.epigraph for row in program.quadratic_rows if row.epigraph is not None]] = True
    return np.where(fixed, 1, _towards_one(least, greatest))


def _in_units(rows: Rows, factors: Floats, units: Floats) -> Rows:
    entries = rows.matrix.data * np.repeat(factors, np.diff(rows.matrix.indptr)) * units[rows.matrix.indices]
    sides = {name: getattr(rows, name) * factors for name in ("lower", "upper", "big_m")}
    return replace(rows, matrix=with_entries(rows.matrix, entries), **sides)


def _quadratic_in_units(row: QuadraticRow, units: Floats) -> QuadraticRow:
    factor = 1 / min(row.size, 1)
    weights = row.weights * units[row.columns] ** 2 * factor
    return replace(row, weights=weights, lower=row.lower * factor, upper=row.upper * factor)


class Rescale(Rewrite):
    """The engine's column j is `x_j / units_j`. The units stay as first chosen, as later rewrites remember points."""

    def __init__(self) -> None:
        self._units: Floats | None = None

    def accepts(self, job: Job) -> bool:
        program, (least, greatest) = job.program, job.program.rows.size_range
        if least >= _SMALL and greatest <= _LARGE and not program.quadratic_rows:
            self._factors = np.ones(len(program.rows))
            self._units = np.ones(program.columns) if self._units is None else self._units
        else:
            self._factors, units = program.rows.remembered("scaling", program.integer, lambda: _scaling(program))
            self._units = units if self._units is None else self._units
        return bool(np.any(self._factors != 1) or np.any(self._units != 1) or program.quadratic_rows)

    def apply(self, job: Job) -> Job:
        program, units = job.program, self.units
        scaled = replace(
            program,
            cost=program.cost * units,
            squares=program.squares * units**2,
            lower=program.lower / units,
            upper=program.upper / units,
            rows=_in_units(program.rows, self._factors, units),
            quadratic_rows=tuple(_quadratic_in_units(row, units) for row in program.quadratic_rows),
        )
        return replace(job, program=scaled, start=None if job.start is None else job.start / units)

    @property
    def units(self) -> Floats:
        assert self._units is not None
        return self._units

    def back(self, outcome: Outcome) -> Outcome:
        units, factors, reduced = self.units, self._factors, outcome.reduced_costs
        return replace(
            outcome,
            x=None if outcome.x is None else outcome.x[: len(units)] * units,
            pool=tuple(x[: len(units)] * units for x in outcome.pool),
            duals=None if outcome.duals is None else outcome.duals[: len(factors)] * factors,
            reduced_costs=None if reduced is None else reduced[: len(units)] / units,
        )

    def forward(self, rows: Rows) -> Rows:
        return _in_units(rows, np.ones(len(rows)), self.units)


def _scaling(program: Program) -> tuple[Floats, Floats]:
    factors = _row_factors(program.rows)
    return factors, _column_units(program, factors)


def ordinary_sizes(rows: Rows, continuous: np.ndarray) -> Floats:
    """For each row, the size of what matters in it apart from its largest terms: its side or its least coefficient."""
    sizes, chosen = rows.sizes.data, continuous[rows.matrix.indices]
    least = per_row(rows.matrix, np.minimum, np.where(chosen, sizes, np.inf), np.inf)
    greatest = per_row(rows.matrix, np.maximum, sizes * chosen, 0.0)
    sides = np.fmin(np.abs(rows.lower), np.abs(rows.upper))
    return np.asarray(np.maximum.reduce([np.where(np.isfinite(sides), sides, 0), least, np.minimum(greatest, 1)]))


def leverages(program: Program) -> Floats:
    """For each row, how many times its largest continuous coefficient exceeds its ordinary size."""
    rows, continuous = program.rows, ~program.integer
    greatest = per_row(rows.matrix, np.maximum, rows.sizes.data * continuous[rows.matrix.indices], 0.0)
    return np.asarray(greatest / np.maximum(ordinary_sizes(rows, continuous), 1e-300))


def without_huge_entries(program: Program) -> np.ndarray:
    """The rows that an engine can be trusted with."""
    return leverages(program) <= (1e12 if program.is_linear else _MOST_LEVERAGE)


class HugeEntries(Rewrite):
    """No scaling mends one huge coefficient in a row and a column of ordinary ones.

    Such rows are first left out, which is a relaxation. If that proves nothing, their entries are cut down to a size
    that gives points of the right signs, but no bound.
    """

    def __init__(self) -> None:
        self._clipping = False

    def accepts(self, job: Job) -> bool:
        if job.program.rows.size_range[1] <= _MOST_LEVERAGE:
            return False
        self._kept = without_huge_entries(job.program)
        return not self._kept.all()

    def apply(self, job: Job) -> Job:
        program, rows = job.program, job.program.rows
        reason = HUGE_ENTRY.format(leverages(program).max())
        if not self._clipping:
            sides = np.where(self._kept, [rows.lower, rows.upper], np.array([[-1], [np.inf]]))
            emptied = with_entries(rows.matrix, rows.matrix.data * np.repeat(self._kept, np.diff(rows.matrix.indptr)))
            relaxed = replace(rows, matrix=emptied, lower=sides[0], upper=sides[1])
            return job.after("rows with huge coefficients left out", program=replace(program, rows=relaxed))
        most = np.where(self._kept, np.inf, 1e4 * ordinary_sizes(rows, ~program.integer))
        most = np.where(program.integer[rows.matrix.indices], np.inf, np.repeat(most, np.diff(rows.matrix.indptr)))
        clipped = replace(rows, matrix=with_entries(rows.matrix, np.clip(rows.matrix.data, -most, most)))
        return job.after("huge coefficients cut down", program=replace(program, rows=clipped)).assuming(
            Unfounded(reason)
        )

    def refine(self, x: Floats) -> bool:
        first, self._clipping = not self._clipping, True
        return first
