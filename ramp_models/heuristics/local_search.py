"""The exact refit and the local search on the outlier set, for the ramp loss, the hard margin and LSP."""

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.kernels.annealing import Annealer, anneal, new_annealer
from ramp_models.problems import RampLoss
from ramp_models.problems.base import Separation, dense

MOST_FEATURES = 150
MOST_ENTRIES = 3_000_000
_MOST_RAMP_POINTS = 600


def point_costs(problem: Separation) -> Floats:
    """LSP is treated as a hard margin whose penalty on w is too light to matter."""
    return np.asarray(getattr(problem, "C", 100.0 * problem.n**2 / problem.weights.min()) * problem.weights)


class LocalSearch:
    def __init__(self, problem: Separation, random: np.random.Generator) -> None:
        self._problem, self._random = problem, random
        self._ramp, self._costs = isinstance(problem, RampLoss), point_costs(problem)
        self.whole = problem.n <= _MOST_RAMP_POINTS if self._ramp else problem.n * problem.d <= MOST_ENTRIES
        self.possible = problem.d <= MOST_FEATURES and (self._ramp or self.whole)
        self._all_points = self._annealer(problem.signed_rows(), self._costs) if self.possible and self.whole else None

    def _annealer(self, rows: Floats, costs: Floats) -> Annealer:
        return new_annealer(rows, costs, self._ramp, int(self._random.integers(2**62)))

    def _near_points(self, plane: Floats) -> Annealer:
        """The points nearest to a kink, and each class's other sloped points as their mean, whose loss is the same."""
        X, y, costs = self._problem.X, self._problem.y, self._costs
        margins = y * (X @ plane[:-1] + plane[-1])
        count = min(60 + 4 * len(plane), len(y) - 1)
        near = np.argpartition(np.abs(np.abs(margins) - 1), count)[:count]
        sloped = np.abs(margins) < 1
        sloped[near] = False
        rows, weights = [np.column_stack([dense(X[near]), np.ones(count)]) * y[near, None]], [costs[near]]
        for label in (-1, 1):
            if total := (share := costs * (sloped & (y == label))).sum():
                rows.append(label * np.append(share @ X / total, 1)[None, :])
                weights.append(np.array([total]))
        return self._annealer(np.concatenate(rows), np.concatenate(weights))

    def improve(self, plane: Floats, moves: int, heat: float = 0.0) -> Floats:
        """The best plane met in `moves` moves from the exact refit of `plane`. `heat` is in points' costs."""
        if not self.possible:
            return plane
        search = self._all_points or self._near_points(plane)
        least_kept = -1.0 if self._ramp else 1 - 1e-6
        found = anneal(search, plane, least_kept, moves, heat * float(self._costs.mean()))
        return search.best.copy() if found < np.inf else plane
