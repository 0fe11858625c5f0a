"""Descent for the ramp loss, the hard margin and LSP: robust starts, smoothed Newton steps, then local search."""

from collections.abc import Iterator

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.heuristics.local_search import LocalSearch, point_costs
from ramp_models.heuristics.newton import NO_FLOOR, Newton
from ramp_models.heuristics.starts import Bisectors
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems import RampLoss
from ramp_models.problems.base import Separation

_SAMPLE = 2500  # points on which starts are compared


def gentle_penalty(newton: Newton, C: float) -> float:
    """C, or a smaller one at which the smoothed ramp still has few local minima."""
    sample = newton.X[:: max(len(newton.y) // 200, 1)]
    variances = (sample * sample).mean(axis=0) - sample.mean(axis=0) ** 2
    spread = np.median(variances[variances > 1e-100]) if np.any(variances > 1e-100) else 1.0
    return float(min(C, 100 * max(len(variances) / 10, 1) / (spread * newton.weights.sum())))


class MarginDescent:
    """Each of `rounds` offers a plane or a few to the incumbent."""

    def __init__(self, incumbent: FramedIncumbent, seed: int) -> None:
        self._incumbent, self._random = incumbent, np.random.default_rng(seed)
        problem = self._problem = incumbent.problem
        self._ramp = isinstance(problem, RampLoss)
        self._C = float(point_costs(problem)[0] / problem.weights[0])
        self._bisectors = Bisectors(problem.X, problem.y, self._random)
        self._local = LocalSearch(problem, self._random)
        self.newton = Newton(problem.X, problem.y, problem.weights, incumbent.ledger)

    def _sampled(self, problem: Separation) -> Newton:
        size = max(_SAMPLE, 20 * problem.d)
        if problem.n < 2 * size:
            return self.newton
        rows = self._random.choice(problem.n, size, replace=False)
        weights = problem.weights[rows] * problem.n / size
        return Newton(problem.X[rows], problem.y[rows], weights, self._incumbent.ledger)

    def basins(self, count: int, C: float) -> list[Floats]:
        """Roughly converged planes from a hinge SVM and from bisectors, the best first."""
        newton = self._sampled(self._problem)
        starts = [newton.descend(np.zeros(self._problem.d + 1), C, [2.0], NO_FLOOR, 1e-2), self._bisectors.draw()]
        starts += [self._bisectors.draw(5) for _ in range(count - 2)]
        planes = [newton.descend(start, C, [1.0], tolerance=2e-3) for start in starts]
        return sorted(planes, key=lambda plane: newton.value(plane, C))

    def _climb(self, plane: Floats, C: float) -> Floats:
        """Follow the plane from the penalty C up to the problem's own."""
        goal = self._C if self._ramp else min(self._C / 2, 1e4 * C)
        while goal > C:
            plane, C = self.newton.descend(plane, C, [1.0], tolerance=5e-4), max(8 * C, (C * C * goal) ** (1 / 3))
        if self._ramp:
            return self.newton.descend(plane, goal, [1.0, 0.3, 0.1, 0.02, 0.004], tolerance=2e-5)
        for floor in (-1.0, 0.0, 0.5, 0.8):  # a steeper and steeper ramp tends to the step at margin 1
            plane = self.newton.descend(plane, 2 * goal / (1 - floor), [(1 - floor) / 2], floor, 2e-4)
        return plane

    def _best_scaled(self, plane: Floats) -> Floats:
        """The multiple of the plane with the least hard-margin cost."""
        margins, costs = self.newton.margins(plane), self._C * self._problem.weights
        order = np.argsort(-margins)[: np.count_nonzero(margins > 1e-12)]
        totals = plane[:-1] @ plane[:-1] / 2 / margins[order] ** 2 - np.cumsum(costs[order])
        return plane / margins[order[np.argmin(totals)]] if len(order) else plane

    def _anneal(self, plane: Floats, moves: int) -> None:
        if not self._ramp:
            plane = self._best_scaled(plane)
        if not (self._local.possible and self._local.whole):
            self._incumbent.offer_vector(plane)
        least_kept = None if self._ramp else 1 - 1e-6
        self._incumbent.offer_vector(self._local.improve(plane, moves, 0.3, least_kept))

    def refit(self) -> None:
        """Fit the exact SVM on the points that the incumbent keeps, until that set is stable."""
        for _ in range(4):
            if not self._incumbent.offer_vector(self._local.improve(self._incumbent.vector, 0)):
                break

    def _moves(self, wanted: int) -> int:
        """As many as fit in a few hundredths of a second."""
        n, d = self._problem.n if self._local.whole else 100, self._problem.d
        return int(min(wanted, 3e8 / ((n + 10 * d) * (d + 8) * (d + 8))))

    def rounds(self) -> Iterator[bool]:
        """Endless. Yields whether the default effort has been spent."""
        problem, small = self._problem, self._local.possible and self._local.whole
        self._incumbent.offer(problem.trivial_plane())
        if small and problem.n <= 200:
            self._anneal(self._bisectors.draw(), self._moves(problem.n))
            yield False
        gentle = gentle_penalty(self.newton, self._C)
        basins = self.basins(4 if problem.d <= 50 else 2, gentle)
        planes = [self._climb(basins[0], gentle)]
        self._anneal(planes[0], self._moves(2 * problem.n) if small else 0)
        self.refit()
        yield not small
        effort = (6 if self._ramp else 12) if problem.n <= 2000 else 4
        for turn in range(2**62):
            if turn < len(basins) - 1 and not np.allclose(basins[turn + 1], basins[0], rtol=0.1, atol=0.1):
                start = self._climb(basins[turn + 1], gentle)
            elif turn % 3 == 0:
                start = self._incumbent.vector
            else:
                start = self._bisectors.draw(1 + turn % 4)
                start = (
                    self.newton.descend(start, gentle, [1.0], tolerance=2e-3) if turn % 3 == 1 or not small else start
                )
            self._anneal(
                start if small else self._climb(start, gentle), self._moves((3 if self._ramp else 10) * problem.n)
            )
            yield turn + 1 >= effort
