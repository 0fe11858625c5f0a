"""Cells that cover all values of the shared columns, however large.

In whitened coordinates a point is `u / s`, with (u, s) on the faces of a cube. A cell is a box of (u, s), so one far
from the origin is a thin cone, and no bound on the columns is needed. Its last side is that of s.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ramp_backends.program import Floats, Rows
from ramp_backends.splitting.structure import Structure

_DEPENDENT, _NEARLY_DEPENDENT = 1e-14, 1e-9
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Cell:
    lower: Floats
    upper: Floats

    @property
    def reach(self) -> tuple[float, float]:
        """The least and the greatest `1 / s`."""
        return 1 / self.upper[-1], 1 / self.lower[-1] if self.lower[-1] else np.inf

    def ranges(self, rows: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest of `rows @ u / s`, given `sizes = abs(rows)`."""
        lower, upper, (near, far) = self.lower[:-1], self.upper[:-1], self.reach
        middle, radius = rows @ ((upper + lower) / 2), sizes @ ((upper - lower) / 2 + _ROUNDING)
        low, high = middle - radius, middle + radius
        return low * np.where(low < 0, far, near), high * np.where(high > 0, far, near)

    def halves(self, side: int) -> tuple["Cell", "Cell"]:
        upper, lower = self.upper.copy(), self.lower.copy()
        upper[side] = lower[side] = (self.lower[side] + self.upper[side]) / 2
        return Cell(self.lower, upper), Cell(lower, self.upper)


def _unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1), 1e-300)[:, None])


@dataclass(frozen=True)
class Axes:
    """`u / s = forward @ x[shared]`, and the switched rows' shared parts are `rows @ u / s`."""

    forward: Floats
    backward: Floats
    rows: Floats

    @classmethod
    def of(cls, structure: Structure, point: Floats | None) -> "Axes | None":
        """None if doubles cannot tell how many dimensions the rows span. The first axis runs through `point`."""
        normals = structure.normals.toarray()
        _, values, directions = np.linalg.svd(_unit_rows(normals * structure.units), full_matrices=False)
        spanned = values > _DEPENDENT * values[0]
        if not values[spanned].min(initial=np.inf) > _NEARLY_DEPENDENT * values[0] > 0:
            return None
        backward = structure.units[:, None] * directions[spanned].T
        forward = directions[spanned] / structure.units
        # Tyler's estimate of scatter looks only at the rows' directions, so far points do not decide it.
        for _ in range(3):
            _, values, turn = np.linalg.svd(_unit_rows(normals @ backward), full_matrices=False)
            backward, forward = backward @ turn.T / values, values[:, None] * turn @ forward
        if point is not None and np.any(through := forward @ point[structure.shared]):
            turn = np.linalg.qr(np.column_stack([through, np.eye(len(forward))]))[0]
            backward, forward = backward @ turn, turn.T @ forward
        lengths, sides = np.linalg.norm(normals @ backward, axis=1), np.abs(structure.needs)
        scale = (
            np.sqrt(len(forward))
            * (np.median(sides[sides > 0]) if sides.any() else 1)
            / np.median(lengths[lengths > 0])
        )
        return cls(forward / scale, backward * scale, normals @ backward * scale)

    @cached_property
    def sizes(self) -> Floats:
        return np.abs(self.rows)

    def roots(self) -> list[Cell]:
        """The cube at s = 1, and the cone through each of its faces."""
        count = len(self.forward)
        cells = [Cell(np.append(-np.ones(count), 1), np.ones(count + 1))]
        for side in range(count):
            for sign in (-1, 1):
                cells.append(Cell(np.append(-np.ones(count), 0), np.ones(count + 1)))
                cells[-1].lower[side] = cells[-1].upper[side] = sign
        return cells

    def rows_around(self, cell: Cell, shared: np.ndarray, reach: int) -> Rows:
        """The cell's walls: each axis' lower side, then each upper side. Column `reach`, the last, is `1 / s`."""
        dense = np.zeros((2 * len(self.forward), reach + 1))
        dense[:, shared] = np.vstack([self.forward, -self.forward])
        dense[:, reach] = np.concatenate([-cell.lower[:-1], cell.upper[:-1]])
        return Rows.of(dense, lower=0)
