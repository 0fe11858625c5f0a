"""Descent for the ramp loss, the hard margin and LSP: robust starts, smoothed Newton steps, then local search."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.heuristics.local_search import LocalSearch, point_costs
from ramp_models.heuristics.newton import NO_FLOOR, Newton
from ramp_models.heuristics.starts import Bisectors
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems import RampLoss

_SAMPLE = 1500  # points on which starts are compared
T = dict(gentle=100, w1=0.5, w2=0.1, tol=1e-4, heat=0.3, moves=10, effort=12, rheat=0.3, rmoves=3, reffort=6)


class MarginDescent:
    def __init__(self, incumbent: FramedIncumbent, seed: int) -> None:
        self._incumbent, self._random = incumbent, np.random.default_rng(seed)
        problem = self._problem = incumbent.problem
        self._ramp = isinstance(problem, RampLoss)
        self._C = float(point_costs(problem)[0] / problem.weights[0])
        self._local = LocalSearch(problem, self._random)
        self.rugged = self._local.possible and self._local.whole
        self.trivial = np.append(np.zeros(problem.d), problem.trivial_plane().b)

    @cached_property
    def _bisectors(self) -> Bisectors:
        return Bisectors(self._problem.X, self._problem.y, self._random)

    @cached_property
    def newton(self) -> Newton:
        return Newton(self._problem.X, self._problem.y, self._problem.weights, self._incumbent.ledger)

    @cached_property
    def _sampled(self) -> Newton:
        problem, size = self._problem, max(_SAMPLE, 20 * self._problem.d)
        if problem.n < 2 * size:
            return self.newton
        rows = self._random.choice(problem.n, size, replace=False)
        weights = problem.weights[rows] * problem.n / size
        return Newton(problem.X[rows], problem.y[rows], weights, self._incumbent.ledger)

    def gentle_penalty(self, C: float) -> float:
        """C, or a smaller one at which the smoothed ramp still has few local minima."""
        sample = self._problem.X[:: max(self._problem.n // 200, 1)]
        variances = (sample * sample).mean(axis=0) - sample.mean(axis=0) ** 2
        spread = np.median(variances[variances > 1e-100]) if np.any(variances > 1e-100) else 1.0
        return float(min(C, T["gentle"] * max(len(variances) / 10, 1) / (spread * self._problem.weights.sum())))

    def basins(self, C: float) -> list[Floats]:
        """Different, roughly converged planes from a hinge SVM and from bisectors, the best first."""
        newton, d = self._sampled, self._problem.d
        starts = [newton.descend(np.zeros(d + 1), C, [2.0], NO_FLOOR, 1e-2), self._bisectors.draw()]
        starts += [self._bisectors.draw(5) for _ in range(2 if d <= 50 else 0)]
        planes = [newton.descend(start, C, [1.0], tolerance=2e-3) for start in starts]
        best, *others = sorted(planes, key=lambda plane: newton.value(plane, C))
        return [best, *(plane for plane in others if np.linalg.norm(plane - best) > 0.2 * np.linalg.norm(best))]

    def follow(self, plane: Floats, C: float, goal: float) -> Floats:
        """Track the ramp loss's local optimum from the penalty C to `goal`."""
        for penalty in np.geomspace(C, goal, math.ceil(abs(math.log(goal / C, 4.01))) + 1)[1:-1][-12:]:
            plane = self.newton.descend(plane, penalty, [T["w1"]], tolerance=5 * T["tol"])
        return self.newton.descend(plane, goal, [T["w1"], T["w2"]], tolerance=T["tol"])

    def _climb(self, plane: Floats, C: float) -> Floats:
        """From a basin at the penalty C to a local optimum of the problem itself."""
        goal = self._C if self._ramp else min(self._C / 2, 1e4 * C)
        plane = self.follow(plane, C, goal)
        if self._ramp:
            return self.newton.descend(plane, goal, [0.02, 0.004], tolerance=2e-5)
        for floor in (0.0, 0.5, 0.8):  # a steeper and steeper ramp tends to the step at margin 1
            plane = self.newton.descend(plane, 2 * goal / (1 - floor), [(1 - floor) / 2], floor, 2e-4)
        return plane

    def _best_scaled(self, plane: Floats) -> Floats:
        """The multiple of the plane with the least hard-margin cost."""
        problem = self._problem
        margins, costs = problem.y * (problem.X @ plane[:-1] + plane[-1]), self._C * problem.weights
        order = np.argsort(-margins)[: np.count_nonzero(margins > 1e-12)]
        totals = plane[:-1] @ plane[:-1] / 2 / margins[order] ** 2 - np.cumsum(costs[order])
        return plane / margins[order[np.argmin(totals)]] if len(order) else plane

    def _anneal(self, plane: Floats, moves_a_point: float) -> None:
        """Offer the plane, after local search from it if the problem is small enough."""
        n, d = self._problem.n, self._problem.d
        if not self._ramp:
            plane = self._best_scaled(plane)
        if self.rugged:
            moves = min(moves_a_point * n, 3e8 / ((n + 10 * d) * (d + 8) ** 2))  # a few hundredths of a second
            plane = self._local.improve(plane, int(moves), T["rheat" if self._ramp else "heat"])
        self._incumbent.offer_vector(plane)

    def refit(self) -> None:
        """Fit the exact SVM on the points that the incumbent keeps, until that set is stable."""
        for _ in range(4):
            plane = self._incumbent.vector if self._ramp else self._best_scaled(self._incumbent.vector)
            if not self._incumbent.offer_vector(self._local.improve(plane, 0)) or self.rugged:
                break

    def rounds(self) -> Iterator[bool]:
        """Endless. Yields whether the default effort has been spent."""
        problem = self._problem
        self._incumbent.offer_vector(self.trivial)
        if self.rugged and problem.n <= 200:
            self._anneal(self._bisectors.draw(), 1)
            yield False
        gentle = self.gentle_penalty(self._C)
        basins = self.basins(gentle)
        effort = len(basins) if problem.n <= 100_000 else 1
        if self.rugged:
            effort = (T["reffort"] if self._ramp else T["effort"]) if problem.n <= 2000 else 4
        for turn in itertools.count():
            if turn < len(basins):
                start = self._climb(basins[turn], gentle)
            elif self.rugged and turn % 3:
                start = self._incumbent.vector if turn % 3 == 1 else self._bisectors.draw(1 + turn % 4)
            else:
                start = self._sampled.descend(self._bisectors.draw(1 + turn % 4), gentle, [1.0], tolerance=2e-3)
                start = self._climb(start, gentle)
            self._anneal(start, 1 if turn == 0 else T["rmoves" if self._ramp else "moves"])
            yield turn + 1 >= effort
