"""The ramp loss, the hard margin and LSP in the one form that their searches read."""

import math
from dataclasses import dataclass

import numpy as np

from ramp_models.arrays import Floats, Integers
from ramp_models.problems import LinearSeparation, RampLoss
from ramp_models.problems.base import Separation
from ramp_models.problems.merging import distinct_rows

RAMP, HARD, COUNT = 0, 1, 2


@dataclass(frozen=True)
class Points:
    """Distinct rows `y_i (x_i, 1)`. `costs` are for a unit of hinge under RAMP, and otherwise for an outlier."""

    kind: int
    rows: Floats
    costs: Floats
    constant: float
    index: Integers  # of each of the problem's points among the rows, or -1
    radius: float  # some optimum has `|w| <= radius`
    resolution: float

    @classmethod
    def of(cls, problem: Separation, level: float) -> "Points":
        first, index = distinct_rows(problem.X, problem.y)
        rows, weights = problem.signed_rows()[first], np.bincount(index, problem.weights)
        if not isinstance(problem, LinearSeparation):
            kind, radius = RAMP if isinstance(problem, RampLoss) else HARD, math.sqrt(2 * level) * (1 + 1e-9)
            return cls(kind, rows, vars(problem)["C"] * weights, 0.0, index, radius, problem.resolution)
        # Of a point with both labels exactly one is lost, so the lighter cancels out at a constant cost.
        _, place = distinct_rows(rows[:, :-1] * rows[:, -1:], np.zeros(len(rows)))
        net = np.bincount(place, weights * rows[:, -1])[place] * rows[:, -1]
        left = net > 0
        constant = (weights.sum() - net[left].sum()) / 2
        index = np.where(left, np.cumsum(left) - 1, -1)[index]
        return cls(COUNT, rows[left], net[left], float(constant), index, math.inf, problem.resolution)

    @property
    def offset_reach(self) -> float:
        """Some optimum has `|b|` at most this: beyond it one class has no loss, and the other no less."""
        return 1 + self.radius * float(np.linalg.norm(self.rows[:, :-1], axis=1).max(initial=1e-300))
