"""A fixed number of tangents under each square, which follow the LP's points. Wherever they stand they are valid."""

from dataclasses import replace

import numpy as np

from ramp_backends.program import Floats, Program, Rows
from ramp_backends.rewrites.piecewise import sum_of_heights, tangent_rows

_FEW_SQUARES = 30
# In units of a column's likely size. The first two never move, which keeps the LP bounded.
_OFFSETS = {True: [-30, 30, 0, -0.1, 0.1, -0.3, 0.3, -1, 1, -3, 3], False: [-3, 3, 0.5, -0.5, 0]}


class MovingTangents:
    """Each term of the objective and of the convex sides gets a column, its height, after the program's own."""

    def __init__(self, program: Program, best: Floats | None) -> None:
        self._program, squared = program, np.flatnonzero(program.squares)
        self._convex = [row for row in program.quadratic_rows if row.upper < np.inf]
        self._paid = len(squared)
        self._columns = np.concatenate([squared, *(row.columns for row in self._convex)])
        self._weights = np.concatenate([program.squares[squared], *(row.weights for row in self._convex)])
        centre = np.zeros(len(self._columns)) if best is None else best[self._columns]
        size = float(np.sqrt(np.mean(centre**2))) if centre.any() else 1.0
        self.at = centre[:, None] + size * np.array(_OFFSETS[len(centre) <= _FEW_SQUARES])
        self.at = np.clip(self.at, program.lower[self._columns, None], program.upper[self._columns, None])
        self._last_used, self._clock = np.zeros(self.at.shape), 0

    def linear_program(self) -> Program:
        program = replace(self._program, squares=np.zeros(self._program.columns), quadratic_rows=())
        return program.with_columns(len(self._columns), 0, np.inf, np.arange(len(self._columns)) < self._paid)

    def rows(self, width: int) -> Rows:
        """With placeholders for `numbers`."""
        term = np.repeat(np.arange(len(self.at)), self.at.shape[1])
        heights = self._program.columns + term
        return tangent_rows(self._columns[term], heights, self._weights[term], np.ones(len(term)), width)

    def sums(self) -> list[Rows]:
        ends = self._program.columns + self._paid + np.cumsum([len(row.columns) for row in self._convex])
        return [sum_of_heights(row, int(end)) for row, end in zip(self._convex, ends, strict=True)]

    def numbers(self) -> tuple[Floats, Floats]:
        """Each row's coefficient on its column, and its side."""
        slopes = -2 * self._weights[:, None] * self.at
        slopes[np.abs(slopes) < 1e-8] = 0  # engines drop such entries
        return slopes.ravel(), (slopes * self.at / 2).ravel()

    def follow(self, x: Floats) -> float:
        """Move the least used tangent of each square to x, and give what the heights missed there."""
        if not self.at.size:
            return 0.0
        point, terms = x[self._columns], np.arange(len(self.at))
        distances = np.abs(self.at - point[:, None])
        missed, self._clock = self._weights * distances.min(axis=1) ** 2, self._clock + 1
        for side in (self.at <= point[:, None], self.at >= point[:, None]):
            self._last_used[terms, np.where(side, distances, np.inf).argmin(axis=1)] = self._clock
        moving = terms[missed > max(0.01 * missed.max(), 1e-10 * self._weights @ point**2)]
        slots = 2 + self._last_used[moving, 2:].argmin(axis=1)
        self.at[moving, slots], self._last_used[moving, slots] = point[moving], self._clock
        return float(missed.sum())
