"""Descent for the ramp loss, the hard margin and LSP: robust starts, smoothed Newton steps, then local search."""

import itertools
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.heuristics.ladder import Ladder
from ramp_models.heuristics.local_search import LocalSearch, point_costs
from ramp_models.heuristics.newton import NO_FLOOR
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems import RampLoss


class MarginDescent:
    """A `rugged` problem is small enough for local search on all its points, and needs it."""

    def __init__(self, incumbent: FramedIncumbent, seed: int) -> None:
        self._incumbent, self._random = incumbent, np.random.default_rng(seed)
        problem = self._problem = incumbent.problem
        self._ramp = isinstance(problem, RampLoss)
        self._C = float(point_costs(problem)[0] / problem.weights[0])
        self._local = LocalSearch(problem, self._random)
        self.rugged = self._local.possible and self._local.whole
        self.trivial = np.append(np.zeros(problem.d), problem.trivial_plane().b)

    @cached_property
    def ladder(self) -> Ladder:
        return Ladder(self._problem, self._incumbent.ledger, self._random, rough=self.rugged)

    def _climb(self, basin: Floats) -> Floats:
        """From a basin to a local optimum of the problem itself."""
        ladder = self.ladder
        goal = self._C if self._ramp else min(self._C / 2, 1e4 * ladder.gentle)
        plane = ladder.follow(basin, ladder.gentle, goal)
        if self._ramp:
            return ladder.sharpen(plane, goal)
        for floor in (0.0, 0.5, 0.8):  # a steeper and steeper ramp tends to the step at margin 1
            plane = ladder.newton.descend(plane, 2 * goal / (1 - floor), [(1 - floor) / 2], floor, 2e-4)
        return plane

    def _best_scaled(self, plane: Floats) -> Floats:
        """The multiple of the plane with the least hard-margin cost."""
        problem = self._problem
        margins, costs = problem.y * (problem.X @ plane[:-1] + plane[-1]), self._C * problem.weights
        order = np.argsort(-margins)[: np.count_nonzero(margins > 1e-12)]
        totals = plane[:-1] @ plane[:-1] / 2 / margins[order] ** 2 - np.cumsum(costs[order])
        return plane / margins[order[np.argmin(totals)]] if len(order) else plane

    def _affordable(self, moves: float) -> int:
        """No more moves than take a few hundredths of a second."""
        n, d = self._problem.n, self._problem.d
        return int(min(moves, 3e8 / ((n + 10 * d) * (d + 8) ** 2)))

    def _anneal(self, plane: Floats, moves: float) -> None:
        """Offer the plane, after local search from it if the problem is rugged."""
        if not self._ramp:
            plane = self._best_scaled(plane)
        if self.rugged:
            plane = self._local.improve(plane, self._affordable(moves), heat=2.0 if self._ramp else 1.0)
        self._incumbent.offer_vector(plane)

    def begin(self) -> None:
        if (plane := self._problem.feasible_plane()) is not None:
            self._incumbent.offer(plane)

    def touch_up(self) -> None:
        """A brief local search from the incumbent."""
        self._anneal(self._incumbent.vector, min(0.3 * self._problem.n, 40))

    def refit(self) -> None:
        """Fit the exact SVM on the points that the incumbent keeps, until that set is stable."""
        for _ in range(4):
            plane = self._incumbent.vector if self._ramp else self._best_scaled(self._incumbent.vector)
            if not self._incumbent.offer_vector(self._local.improve(plane, 0)) or self.rugged:
                break

    def _shaken(self) -> Floats:
        """The incumbent, stretched and tilted, and for the ramp loss brought down to a local optimum again."""
        plane, ladder = self._incumbent.vector, self.ladder
        tilt = ladder.bisectors.draw(2) - ladder.bisectors.draw(2)
        sample = self._problem.X[:: max(self._problem.n // 200, 1)]
        size, tilt_size = (np.abs(sample @ part[:-1] + part[-1]).mean() for part in (plane, tilt))
        plane = plane + tilt * self._random.uniform(0, 0.8) * size / (tilt_size or 1)
        plane *= self._random.lognormal(sigma=1)
        return ladder.newton.descend(plane, self._C, [0.3, 0.02]) if self._ramp else plane

    def _first_starts(self) -> Iterator[Floats]:
        ladder, basins = self.ladder, self.ladder.basins()
        yield from map(self._climb, basins)
        if self._ramp and ladder.gentle < self._C and ladder.nearly_separable(self._incumbent.vector):
            yield ladder.sharpen(ladder.follow(basins[0], ladder.gentle, self._C, NO_FLOOR), self._C)

    def _later_start(self, turn: int) -> Floats:
        if turn % 3:
            return self._shaken()
        start = self.ladder.bisectors.draw(1 + turn % 4)
        return start if self.rugged and turn % 2 else self._climb(self.ladder.basin(start))

    def _patience(self) -> int:
        """Later rounds without a gain. The more points, the smoother the landscape, and the dearer a round."""
        if self._problem.n <= 3000 and self._problem.X.size <= 100_000:
            return 12 if self._ramp else 9
        return 3 if self.rugged and self._problem.n <= 20_000 else 0

    def rounds(self) -> Iterator[bool]:
        """Endless. Yields whether the default effort has been spent."""
        n, d = self._problem.n, self._problem.d
        self.begin()
        if self.rugged and n <= 200:
            self._anneal(self.ladder.bisectors.draw(), n)
            yield False
        for start in self._first_starts():
            self._anneal(start, 0.3 * n)
            yield False
        patience, last_gain = self._patience(), 0
        for turn in itertools.count():
            yield turn - last_gain >= patience or turn >= 2 * patience
            level = self._incumbent.level
            self._anneal(self._later_start(turn), max(0.3 * n, 10 * d) if self._ramp else n * min(d**2 / 8, 10))
            last_gain = turn + 1 if self._incumbent.level < level * (1 - 1e-5) else last_gain
