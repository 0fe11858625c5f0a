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
        kind = RAMP if isinstance(problem, RampLoss) else COUNT if isinstance(problem, LinearSeparation) else HARD
        costs, constant = weights * getattr(problem, "C", 1), 0.0
        if kind != HARD:
            # A point with both labels loses one count, or two units of ramp, at any plane: the lighter label cancels.
            _, place = distinct_rows(rows[:, :-1] * rows[:, -1:], np.zeros(len(rows)))
            net = np.maximum(np.bincount(place, costs * rows[:, -1])[place] * rows[:, -1], 0)
            constant, left = float((costs - net).sum()) / (1 if kind == RAMP else 2), net > 0
            rows, costs, index = rows[left], net[left], np.where(left, np.cumsum(left) - 1, -1)[index]
        radius = math.inf if kind == COUNT else math.sqrt(2 * max(level - constant, 0) + 1e-9 * level)
        return cls(kind, rows, costs, constant, index, radius, problem.resolution)

    @property
    def offset_reach(self) -> float:
        """Some optimum has `|b|` at most this: beyond it one class has no loss, and the other no less."""
        return 1 + self.radius * float(np.linalg.norm(self.rows[:, :-1], axis=1).max(initial=1e-300))
