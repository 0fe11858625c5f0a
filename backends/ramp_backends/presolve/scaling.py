"""A change of a program's units and origin, both ways. All factors are powers of two, so they round nothing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ramp_backends.compensated import exact_products, residuals
from ramp_backends.presolve.shears import Shear
from ramp_backends.presolve.units import big_m_entries, engaged_sides
from ramp_backends.program import EPSILON, Floats, Integers, Mask, Program, Rows, compact, per_row, with_entries
from ramp_backends.quadratic import QuadraticRows, at_columns

SMALL = 2.0**-4  # sizes from here up to LARGE are ordinary
LARGE = 2.0**7


def power_of_two(sizes: Floats) -> Floats:
    return np.asarray(2.0 ** np.round(np.log2(sizes)))


def extraordinary(sizes: Floats) -> Floats:
    """The nearest powers of two, but 1 for a size that is ordinary or unknown."""
    chosen = ((sizes > 0) & (sizes < SMALL)) | ((sizes > LARGE) & (sizes < np.inf))
    return power_of_two(np.where(chosen, sizes, 1))


def _row_factors(rows: Rows, program: Program) -> Floats:
    """For rows whose terms are all small, or all large. One of integers stays largish, to keep its last digits."""
    if rows.size_range[0] >= SMALL and rows.size_range[1] <= LARGE:
        return compact(1.0, len(rows))
    matrix = rows.matrix
    sizes = rows.sizes.data
    big_m = big_m_entries(rows, program)
    sides = np.fmin(*np.abs(engaged_sides(rows, program))) if big_m.any() else 0.0
    greatest = per_row(matrix, np.maximum, sizes * ~big_m, 0.0)
    greatest = np.maximum(greatest, np.where(per_row(matrix, np.add, big_m * 1.0, 0.0) > 0, sides, 0))
    whole = program.integer[matrix.indices]
    least = per_row(matrix, np.minimum, np.where(whole | (sizes == 0), np.inf, sizes), np.inf)
    least = np.where(np.isinf(least), per_row(matrix, np.minimum, sizes, 1.0) / LARGE, least)
    return 1 / extraordinary(np.where(greatest < SMALL, greatest, np.maximum(least, 1)))


def _in_units(rows: QuadraticRows, units: Floats) -> tuple[QuadraticRows, Floats]:
    """And the factors that the rows are multiplied by."""
    factors = 1 / np.where(rows.epigraph < 0, extraordinary(rows.sizes), units[rows.epigraph])
    weights = rows.weights * units[rows.columns] ** 2 * (factors / at_columns(units, rows.divisor, 1.0))[rows.row]
    return replace(rows, weights=weights, lower=rows.lower * factors, upper=rows.upper * factors), factors


@dataclass(frozen=True)
class ProgramScaling:
    """The user's point x is sheared, and then becomes `(x - origin) / units`.

    Its rows are the user's, each times a factor, and then one for each bounded pivot of a shear.
    """

    units: Floats
    origin: Floats
    whole: Mask
    shears: tuple[Shear, ...] = ()
    factor: float = 1.0  # of the objective

    @classmethod
    def none(cls, program: Program) -> "ProgramScaling":
        return cls(compact(1.0, program.columns), compact(0.0, program.columns), program.integer)

    @cached_property
    def _pivots(self) -> Mask:
        return np.isin(np.arange(len(self.units)), [shear.pivot for shear in self.shears])

    @cached_property
    def changes_columns(self) -> bool:
        return bool(self.shears or self.origin.any() or np.any(self.units != 1))

    def inward(self, x: Floats) -> Floats:
        """An entry that is NaN, or depends on one, stays so."""
        for shear in self.shears:
            x = shear.moved(x, 1)
        return (x - self.origin) / self.units

    def outward(self, x: Floats) -> Floats:
        x = x * self.units + self.origin
        for shear in reversed(self.shears):
            x = shear.moved(x, -1)
        return x

    def errors(self, x: Floats) -> Floats:
        """How far the entries of a scaled point are rounded on their way to the user's."""
        sizes = np.abs(self.origin)
        for shear in self.shears:
            sizes[shear.pivot] += np.abs(shear.multiples) @ np.abs(self.outward(x))
        return 2 * EPSILON * sizes / self.units * ~self.whole

    def bounds_inward(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """A box that holds this one."""
        return (
            np.where(self._pivots, -np.inf, (lower - self.origin) / self.units),
            np.where(self._pivots, np.inf, (upper - self.origin) / self.units),
        )

    def forms_inward(self, matrix: sparse.csr_array, constants: Floats) -> tuple[sparse.csr_array, Floats]:
        """The affine forms `matrix @ x - constants`, of which there may be several sets of constants."""
        for shear in self.shears:
            matrix = shear.applied(matrix)
        if self.origin.any():
            constants = residuals(constants, matrix, self.origin)
        return with_entries(matrix, matrix.data * self.units[matrix.indices]), constants

    def _rows_moved(self, rows: Rows) -> Rows:
        if not self.changes_columns:
            return rows
        matrix, (lower, upper) = self.forms_inward(rows.matrix, np.array([rows.lower, rows.upper]))
        return replace(rows, matrix=matrix, lower=lower, upper=upper)

    def _objective_moved(self, program: Program) -> tuple[Floats, float]:
        """Its slopes and its value at the origin, where its terms may cancel all but their last digits."""
        cost = program.cost
        for shear in self.shears:
            cost = shear.applied(sparse.csr_array(cost[None])).toarray()[0]
        if not self.origin.any():
            return cost, program.offset
        products, errors = exact_products(program.squares, self.origin)
        terms = sparse.csr_array(np.concatenate([cost, products, errors])[None])
        (offset,) = residuals(np.array([program.offset]), terms, np.tile(-self.origin, 3))
        return cost + 2 * products + 2 * errors, float(offset)

    def _bounded_pivots(self, program: Program) -> Integers:
        return np.flatnonzero(self._pivots & (np.isfinite(program.lower) | np.isfinite(program.upper)))

    def on_new_columns(self, program: Program) -> Program:
        """With the linear rows and the objective not yet multiplied."""
        if not (self.changes_columns or program.quadratic_rows):
            return program
        quadratic_rows = _in_units(program.quadratic_rows, self.units)[0]
        if not self.changes_columns:
            return replace(program, quadratic_rows=quadratic_rows)
        rows = program.rows
        bounded = self._bounded_pivots(program)
        if len(bounded):
            own = sparse.eye_array(program.columns, format="csr")[bounded]
            rows = program.with_rows(Rows.of(own, program.lower[bounded], program.upper[bounded])).rows
        cost, offset = self._objective_moved(program)
        lower, upper = self.bounds_inward(program.lower, program.upper)
        return Program(
            cost=cost * self.units,
            squares=program.squares * self.units**2,
            offset=offset,
            lower=lower,
            upper=upper,
            integer=program.integer,
            rows=rows.remembered("moved", self, lambda: self._rows_moved(rows)),
            quadratic_rows=quadratic_rows,
            anchor=None if program.anchor is None else self.inward(program.anchor),
        )

    def rows_inward(self, rows: Rows, scaled: Program) -> Rows:
        """Further rows of the user's, for the program that `apply` gave."""
        rows = self._rows_moved(rows)
        return rows.times(_row_factors(rows, scaled))

    def apply(self, program: Program) -> tuple[Program, Floats]:
        """The scaled program, and the factors of its linear rows."""
        moved = self.on_new_columns(program).times(self.factor)
        factors = moved.rows.remembered("factors", self, lambda: _row_factors(moved.rows, moved))
        rows = moved.rows.remembered("multiplied", self, lambda: moved.rows.times(factors))
        return moved if rows is moved.rows else replace(moved, rows=rows), factors

    def reduced_costs_outward(self, written: Program, row_prices: Floats, reduced_costs: Floats) -> Floats:
        """The user's reduced costs. `row_prices` are the user's too, and then those of the pivots' bounds."""
        reduced_costs = reduced_costs / (self.units * self.factor)
        reduced_costs[self._bounded_pivots(written)] = row_prices[len(written.rows) :]
        return reduced_costs

    def quadratic_factors(self, written: Program) -> Floats:
        return _in_units(written.quadratic_rows, self.units)[1] / self.factor
