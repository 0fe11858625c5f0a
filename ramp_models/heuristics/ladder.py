"""Continuation for the ramp loss: find its basins at a gentle penalty, then follow each to the penalty wanted."""

import math
from functools import cached_property

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.heuristics.curvature import MOST_FACTORISED
from ramp_models.heuristics.newton import NO_FLOOR, Newton
from ramp_models.heuristics.starts import Bisectors
from ramp_models.ledger import Ledger
from ramp_models.problems.base import Separation

_SAMPLE = 1500  # points on which starts are compared
_WIDE, _NARROW = 0.5, 0.1  # smoothing widths
_MOST_RUNGS = 24


class Ladder:
    """The rungs are powers of two, so a single fit and a path climb alike. A `rough` ladder skips most of them."""

    def __init__(self, problem: Separation, ledger: Ledger, random: np.random.Generator, rough: bool) -> None:
        self._problem, self._ledger, self._random = problem, ledger, random
        self._rough = rough or problem.d > MOST_FACTORISED or problem.X.size > 3_000_000
        self.newton = Newton(problem.X, problem.y, problem.weights, ledger)
        self._wide = problem.d > max(problem.n, MOST_FACTORISED)

    @cached_property
    def bisectors(self) -> Bisectors:
        return Bisectors(self._problem.X, self._problem.y, self._random)

    @cached_property
    def _sampled(self) -> Newton:
        problem, size = self._problem, max(_SAMPLE, 20 * self._problem.d)
        if problem.n < 2 * size:
            return self.newton
        rows = self._random.choice(problem.n, size, replace=False)
        return Newton(problem.X[rows], problem.y[rows], problem.weights[rows] * problem.n / size, self._ledger)

    @cached_property
    def gentle(self) -> float:
        """A penalty with few local minima, yet large enough to pull away from w = 0."""
        sample = self._problem.X[:: max(self._problem.n // 200, 1)]
        variances = (sample * sample).mean(axis=0) - sample.mean(axis=0) ** 2
        spread = np.median(variances[variances > 1e-100]) if np.any(variances > 1e-100) else 1.0
        penalty = np.clip(10 * len(variances), 100, 2000) / spread / self._problem.weights.sum()
        if self._wide:  # each point nearly has a direction to itself, so its own length sets the scale
            penalty = min(penalty, 8 / (variances.sum() or 1) / self._problem.weights.mean())
        return float(2 ** np.round(np.log2(penalty)))

    def basin(self, start: Floats) -> Floats:
        return self._sampled.descend(start, self.gentle, [1.0], tolerance=2e-3)

    def basins(self) -> list[Floats]:
        """Different, roughly converged planes from a hinge SVM and from bisectors, the best first."""
        newton, d = self._sampled, self._problem.d
        starts = [newton.descend(np.zeros(d + 1), self.gentle, [3.0, 1.0], NO_FLOOR, 1e-2)]
        if not self._wide:
            starts += [self.bisectors.draw(size) for size in ([None, 5, 5] if d <= 50 else [None])]
        valued = sorted(
            ((np.dot(newton.terms(p), [1, self.gentle]), p) for p in map(self.basin, starts)), key=lambda v: v[0]
        )
        kept: list[Floats] = []
        for value, plane in valued:
            # Few points make the comparison noisy, so poorer basins stay in the running.
            close = value < valued[0][0] * (1 + 4 / math.sqrt(len(newton.y)))
            if close and all(np.mean(newton.margins(plane) * newton.margins(other) < 0) > 0.1 for other in kept):
                kept.append(plane)
        return kept or [valued[0][1]]

    def follow(self, plane: Floats, C: float, goal: float, floor: float = -1.0) -> Floats:
        """Track a local optimum from the penalty C to `goal`."""
        low, high = sorted((math.log2(C), math.log2(goal)))
        rungs = np.arange(math.floor(low) + 1, math.ceil(high))[:: 1 if goal > C else -1]
        stride = max(-(-len(rungs) // _MOST_RUNGS), 3 if self._rough or floor == NO_FLOOR else 1)
        for rung in rungs[stride - 1 :: stride].tolist():
            plane = self.newton.descend(plane, 2.0**rung, [_WIDE] if stride > 1 else [_WIDE, _NARROW], floor)
        return self.newton.descend(plane, goal, [_WIDE, _NARROW], floor)

    def sharpen(self, plane: Floats, C: float) -> Floats:
        """Take away most of the smoothing, and all that matters of it where no exact refit will follow."""
        widths = [0.02, 0.004] if self._problem.d <= MOST_FACTORISED else [0.02, 0.003, 3e-4]
        return self.newton.descend(plane, C, widths, tolerance=5e-5)

    def nearly_separable(self, plane: Floats) -> bool:
        """If so, the plain SVM may keep points that the climb gave up on the way."""
        return bool(
            0 < np.count_nonzero(self.newton.margins(plane) < -1) <= 3 * self._problem.d + self._problem.n / 100
        )
