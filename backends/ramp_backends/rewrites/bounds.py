"""Finite bounds that keep an optimum of a program, given a value that the optimum does not exceed."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ramp_backends.program import Floats, Program, Rows

_PADDING = 1 + 1e-6  # so that rounding cannot cut off the point that gave the level


def _with_data(matrix: sparse.csr_array, data: Floats) -> sparse.csr_array:
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


@dataclass
class Region:
    """A box, cut by the ellipsoid `squares @ (x - centre)**2 <= budget` on the columns that have a square."""

    lower: Floats
    upper: Floats
    squares: Floats
    centre: Floats
    budget: float

    def least_activity(self, matrix: sparse.csr_array) -> tuple[Floats, Floats]:
        """Each row's minimum over the finite bounds, and how many infinite bounds that leaves out."""
        squared, open_below, open_above = self.squares > 0, np.isinf(self.lower), np.isinf(self.upper)
        lower, upper = np.where(open_below, 0, self.lower), np.where(open_above, 0, self.upper)
        middle, radius = (lower + upper) / 2, (upper - lower) / 2
        scratch = _with_data(matrix, np.abs(matrix.data))
        at_middle, infinite = matrix @ middle, np.zeros(matrix.shape[0])
        least = at_middle - scratch @ radius
        if squared.any() and np.isfinite(self.budget):
            centre = np.where(squared, self.centre, middle)
            centred = at_middle if np.array_equal(centre, middle) else matrix @ centre
            centred -= scratch @ np.where(squared, 0, radius)
            np.square(matrix.data, out=scratch.data)
            reach = scratch @ np.divide(self.budget, self.squares, out=np.zeros_like(lower), where=squared)
            least = np.maximum(least, centred - np.sqrt(reach))
        if open_below.any() or open_above.any():
            rows, columns, values = self.unbounded_entries(matrix)
            infinite += np.bincount(rows, np.where(values > 0, open_below[columns], open_above[columns]), len(least))
        return least, infinite

    def unbounded_entries(self, matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, Floats]:
        """Row, column and value of the nonzeros in the columns that lack a bound."""
        columns = np.flatnonzero(np.isinf(self.upper - self.lower))
        entries = matrix[:, columns].tocoo()
        nonzero = entries.data != 0
        return entries.row[nonzero], columns[entries.col[nonzero]], entries.data[nonzero]

    def _limits(self, rows: Rows, optimistic: bool) -> tuple[np.ndarray, Floats, Floats]:
        """For each unbounded entry, the x at which its row holds with equality while the rest is at an extreme."""
        sign = -1 if optimistic else 1
        least, infinite = self.least_activity(-rows.matrix if optimistic else rows.matrix)
        row, column, value = self.unbounded_entries(rows.matrix)
        own = np.where(sign * value > 0, self.lower[column], self.upper[column])
        rest = sign * least[row] - value * np.where(np.isinf(own), 0, own)
        rest[infinite[row] > np.isinf(own)] = -sign * np.inf
        return column, value, (rows.lower[row] - rest) / value

    def propagate(self, rows: Rows) -> None:
        """Bound a column where a row cannot hold beyond some value of it."""
        column, value, limit = self._limits(rows, optimistic=True)
        limit -= np.sign(value) * 1e-9 * (1 + np.where(np.isinf(limit), 0, np.abs(limit)))
        np.maximum.at(self.lower, column[value > 0], limit[value > 0])
        np.minimum.at(self.upper, column[value < 0], limit[value < 0])

    def cut_useless_range(self, rows: Rows, cost: Floats, free: np.ndarray) -> None:
        """Bound a column where going further helps no row and no cost, as holds for a hyperplane's offset."""
        column, value, limit = self._limits(rows, optimistic=False)
        enough, least = np.full(len(cost), -np.inf), np.full(len(cost), np.inf)
        np.maximum.at(enough, column[value > 0], limit[value > 0])
        np.minimum.at(least, column[value < 0], limit[value < 0])
        above, below = free & np.isinf(self.upper) & (cost >= 0), free & np.isinf(self.lower) & (cost <= 0)
        self.upper[above] = np.ceil(np.maximum(enough, np.maximum(self.lower, 0)))[above]
        self.lower[below] = np.floor(np.minimum(least, np.minimum(self.upper, 0)))[below]


def _objective_region(program: Program, level: float) -> Region:
    """Where the objective can be at most `level`, judged from the columns' bounds alone."""
    cost, squares, lower, upper = program.cost, program.squares, program.lower.copy(), program.upper.copy()
    squared, cheapest = squares > 0, program.cheapest()
    budget = max(level - program.least_objective(), 0) * _PADDING + 1e-12 * abs(level)
    if np.isfinite(budget):
        reach = np.sqrt(np.divide(budget, squares, out=np.full_like(cost, np.inf), where=squared))
        linear = ~squared & (cost != 0) & np.isinf(upper - lower)
        reach[linear] = budget / np.abs(cost[linear])
        lower, upper = np.maximum(lower, cheapest - reach), np.minimum(upper, cheapest + reach)
    for row in program.quadratic_rows:
        reach = np.sqrt(max(row.upper, 0) / row.weights) if row.epigraph is None else np.full(len(row.columns), np.inf)
        lower[row.columns] = np.maximum(lower[row.columns], -reach)
        upper[row.columns] = np.minimum(upper[row.columns], reach)
    return Region(lower, upper, squares, np.where(squared, cheapest, 0), budget)


def implied_region(program: Program, level: float) -> Region:
    """A region that holds a point as good as any feasible point whose objective is at most `level`."""
    region = _objective_region(program, level)
    if np.isfinite(region.upper - region.lower).all():
        return region
    rows = program.rows.one_sided()
    if len(always := rows[~rows.switched]):
        for _ in range(2):
            region.propagate(always)
    linear = program.squares == 0
    for row in program.quadratic_rows:
        linear[row.columns] = False
    region.cut_useless_range(rows, program.cost, linear)
    return region
