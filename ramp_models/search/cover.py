"""Overlapping conflicts: every plane gets a point of each conflict wrong, so a covering LP bounds LSP.

It suits sparse and binary features, whose conflicts are small and many. Each round looks for conflicts among the points
that the LP's solution hardly covers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from ramp_models.arrays import Floats, Integers
from ramp_models.kernels.conflicts import Separator
from ramp_models.search.method import Effort, Goal, Job, Method, Rank, Turn

MOST_POINTS, MOST_FEATURES = 2000, 200
_TRIES, _PACKING = 4, 8  # packings in each round, and the most conflicts in each
_SLACK = 0.3  # a conflict that is covered by this much more than 1 is forgotten
_MOST_FAILURES = 30  # rounds in a row that find nothing


def incidence(sets: list[Integers], count: int) -> sparse.csr_array:
    """A 0-1 matrix with a row for each set."""
    ends = np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(ends[-1]), np.concatenate(sets), ends), shape=(len(sets), count))


@dataclass(frozen=True)
class _Round:
    conflicts: list[Integers]
    cover: Floats
    bound: float
    work: int
    fruitful: bool


class Cover(Method):
    name = "overlapping conflicts"

    def __init__(self, goal: Goal, seed: int) -> None:
        self._goal, self._problem, self._random = goal, goal.incumbent.problem, np.random.default_rng(seed)
        self._last = _Round([], np.zeros(self._problem.n), 0.0, 0, True)
        self._history, self._failures = [(1, 0.0)], 0

    @cached_property
    def _separator(self) -> Separator:
        return Separator(self._problem.signed_rows(), self._problem.origin)

    @property
    def bound(self) -> float:
        return self._history[-1][1]

    def forecast(self, work: float) -> float:
        """The gains shrink by about half each time that the work triples."""
        earlier = next((bound for then, bound in reversed(self._history) if 3 * then <= self.work), 0.0)
        left = 0 if self.spent else max(1 - (self.work / work) ** 0.6, 0)
        return min(self.bound + (self.bound - earlier) * left, self._goal.incumbent.level)

    def ranks(self) -> list[Rank]:
        return [(conflict, float(self._problem.weights[conflict].min())) for conflict in self._last.conflicts]

    def _uncovered(self, cover: Floats) -> list[Integers]:
        """Conflicts that the cover gives less than 1. The separator turns to the least covered points first."""
        separator, found = self._separator, {}
        for _ in range(_TRIES):
            noise = self._random.lognormal(sigma=0.1, size=len(cover))
            separator.priority[:] = noise / (cover + 1e-3) ** 2
            chosen = (cover < self._random.uniform(0.3, 1)) & (self._random.random(len(cover)) < 0.9)
            for conflict in separator.peel(chosen, _PACKING)[0]:
                if cover[conflict].sum() < 0.99:
                    found[conflict.tobytes()] = conflict
        return list(found.values())

    def _round(self) -> Callable[[], Effort]:
        before, count = self._separator.work, self._problem.n
        fresh = self._uncovered(self._last.cover)
        work = 100_000 * _TRIES + self._separator.work - before
        if not fresh:
            return partial(self._keep, _Round(self._last.conflicts, self._last.cover, 0.0, work, False))
        conflicts = self._last.conflicts + fresh
        matrix = incidence(conflicts, count)
        unit = float(np.median(self._problem.weights))
        costs = np.minimum(self._problem.weights / unit, 1e6)
        solved = linprog(costs, -matrix, -np.ones(len(conflicts)), bounds=(0, 1), options={"maxiter": 5000})
        if solved.status != 0:
            return partial(self._keep, _Round(conflicts[len(fresh) :: 2], self._last.cover, 0.0, work, False))
        # Any multipliers give a bound: each point pays what its load exceeds its cost by.
        shares = np.maximum(-solved.ineqlin.marginals, 0)
        bound = unit * float(shares.sum() * (1 - 1e-12) - np.maximum(shares @ matrix - costs, 0).sum())
        kept = [conflicts[k] for k in np.flatnonzero(solved.ineqlin.residual < _SLACK)]
        work += 3_000_000 + solved.nit * (10_000 + 5 * matrix.nnz)
        return partial(self._keep, _Round(kept, solved.x, bound, work, True))

    def _keep(self, done: _Round) -> Effort:
        self._last, self._failures = done, 0 if done.fruitful else self._failures + 1
        self._history.append((self.work + done.work, max(self.bound, done.bound)))
        self.spent = self._failures >= _MOST_FAILURES
        return Effort(done.work)

    def _job(self, turn: Turn) -> Job | None:
        return None if self.running else self._round
