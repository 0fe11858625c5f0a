"""Bounds many cells at once, where the program is a sum of losses and a small core.

In a cell each loss lies above its convex envelope, and each square above its tangents. Those and the core's rows are
hinges, whose sum the engine minimises. The bound comes from its multipliers alone, so it holds whatever they are.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ramp_backends.adapter import Outcome
from ramp_backends.program import Floats, Program
from ramp_backends.rewrites.objective import suitable_scale
from ramp_backends.splitting.cells import Axes, Cell
from ramp_backends.splitting.hinges import Hinges
from ramp_backends.splitting.pieces import Envelope
from ramp_backends.splitting.structure import Structure
from ramp_backends.splitting.terms import Terms

_TANGENTS = np.array([-1e3, -3, -1, -0.3, -0.1, 0, 0.1, 0.3, 1, 3, 1e3])  # in units of a cell's likely width
_STEEP = 30  # times all the other slopes together: a row is a hinge of that weight
_FURTHEST = 1e3  # times the point's size: how far an error in the multipliers is taken to act


@dataclass(frozen=True)
class Sifted:
    """For each cell. The bound is -inf where the engine failed."""

    bounds: Floats
    points: Floats
    values: Floats  # the objective at the point, as far as the terms and the core's costs tell
    errors: Floats  # what the bound misses of each term at the point
    prices: Floats  # of the cell's walls, then of the least and the greatest `1 / s`


def _coordinates(structure: Structure, axes: Axes, terms: Terms, best: Floats) -> Floats:
    """The core's columns in terms of the axes, of the directions that no row sees, and of the unshared columns."""
    units, shared = structure.steps, len(structure.shared)
    seen = np.hstack([axes.backward, units[:, None] * linalg.null_space(axes.forward * units, rcond=1e-15)])
    rows = terms.core_rows.matrix[:, terms.core].toarray()
    lengths, sizes = np.linalg.norm(rows[:, :shared] @ seen, axis=1), []
    for column, value in zip(rows.T[shared:], best[terms.core[shared:]], strict=True):
        beside = (column != 0) & (lengths > 0)
        sizes.append(np.median(lengths[beside] / np.abs(column[beside])) if beside.any() else abs(value) or 1.0)
    return np.asarray(linalg.block_diag(seen, *sizes))


class Sieve:
    """A point's coordinates are the axes, then the rest of the core, and last `1 / s`."""

    def __init__(
        self, structure: Structure, axes: Axes, terms: Terms, solve_lp: Callable[[Program], Outcome], best: Floats
    ) -> None:
        program, core = structure.program, terms.core
        self._terms, self._solve_lp, self._best, self._axes = terms, solve_lp, best, len(axes.forward)
        self._scale, self._offset = suitable_scale(program, program.objective(best)), program.offset
        to_core = _coordinates(structure, axes, terms, best)
        self.first_point = np.append(np.linalg.solve(to_core, best[core]), 1)
        self._to_core = np.pad(to_core, [(0, 0), (0, 1)])
        self._cost, squared = program.cost[core] @ self._to_core, program.squares[core] > 0
        self._squared, self._squares = self._to_core[squared], program.squares[core][squared]
        self._arguments = np.pad(axes.rows[terms.leading], [(0, 0), (0, len(core) + 1 - self._axes)])
        rows = np.vstack([terms.core_rows.matrix[:, core] @ self._to_core, self._to_core, -self._to_core])
        sides = np.concatenate([terms.core_rows.lower, program.lower[core], -program.upper[core]])
        needed = np.isfinite(sides) & rows.any(axis=1)
        self._rows, self._sides = rows[needed], sides[needed]
        knots = len(terms.losses.knots)
        normals = [np.tile(self._arguments, (knots, 1)), np.repeat(self._squared, len(_TANGENTS) - 1, axis=0)]
        self._soft = sum(map(len, normals))
        walls = np.eye(len(core) + 1)[[*range(self._axes)] * 2 + [-1, -1]]
        walls *= np.repeat([1, -1, 1, -1], [self._axes, self._axes, 1, 1])[:, None]
        self._normals = np.vstack([*normals, self._rows, walls])
        self._lengths = np.linalg.norm(self._normals, axis=1)
        self._walls = len(self._normals) - len(walls)

    def point(self, coordinates: Floats) -> Floats:
        """Of the program, with the core and the terms' binaries filled in."""
        x = self._best.copy()
        x[self._terms.core] = self._to_core @ coordinates
        return self._terms.with_binaries(x, self._arguments @ coordinates)

    def _ranges(self, cells: Cell, normals: Floats) -> tuple[Floats, Floats]:
        seen = normals[:, : self._axes]
        return cells.ranges(seen, np.abs(seen))

    def _tangent_points(self, cells: Cell, near: Floats) -> Floats:
        centres = near @ self._squared.T
        sizes = np.abs(centres) + np.abs(self._squared).max(axis=1, initial=0) * cells.reach[0]
        offsets = np.where(np.abs(_TANGENTS) > 100, 1, cells.width[:, None] / 2) * _TANGENTS
        return np.asarray(centres[..., None] + sizes[..., None] * offsets[:, None])

    def _hinges(self, cells: Cell, envelope: Envelope, at: Floats, slopes: Floats) -> tuple[Hinges, np.ndarray]:
        """With the place of each among the normals. Those that cannot bite within their cell are left out."""
        count, (near, far), knots = len(at), cells.reach, self._terms.losses.knots.ravel()
        turns = 2 * self._squares[:, None] * np.diff(at)
        soft = np.hstack([*envelope.turns, turns.reshape(count, -1)]) * self._lengths[: self._soft] * self._scale
        crossings = (at[..., 1:] + at[..., :-1]).reshape(count, -1) / 2
        sides = [np.tile(knots, (count, 1)), crossings, np.tile(self._sides, (count, 1))]
        sides = np.hstack([*sides, np.zeros((count, 2 * self._axes)), near, -far])
        least = np.where(self._rows[:, self._axes :].any(axis=1), -np.inf, self._ranges(cells, self._rows)[0])
        biting = np.hstack([least < self._sides, sides[:, self._walls :] > -np.inf])
        steep = _STEEP * (soft.sum(axis=1) + np.abs(slopes).sum(axis=1) + 1)
        weights = np.hstack([soft, biting * steep[:, None]])
        owner, place = np.nonzero(weights > 1e-9)
        normals, wall = self._normals[place] / self._lengths[place, None], place - self._walls
        leaning = (wall >= 0) & (wall < 2 * self._axes)
        normals[leaning, -1] = cells.walls[owner[leaning], wall[leaning]]
        return Hinges(owner, normals, sides[owner, place] / self._lengths[place], weights[owner, place]), place

    def sift(self, cells: Cell, near: Floats) -> Sifted:
        """`near` has a point for each cell, around which the answer is looked for."""
        losses, arguments, squares, count = self._terms.losses, self._arguments, self._squares, len(near)
        envelope, at = Envelope(losses, *self._ranges(cells, arguments)), self._tangent_points(cells, near)
        last_slopes = 2 * squares * at[..., -1]
        slopes = (self._cost + envelope.last_slope @ arguments + last_slopes @ self._squared) * self._scale
        hinges, place = self._hinges(cells, envelope, at, slopes)
        points, found = hinges.minimised(slopes, near, self._solve_lp)
        multipliers = np.zeros((count, len(self._normals)))
        multipliers[hinges.owner, place] = found / self._lengths[place] / self._scale
        on_knots, on_tangents, on_rows, prices = np.split(multipliers, [losses.knots.size, self._soft, self._walls], 1)
        loss_slopes = envelope.last_slope - on_knots.reshape(count, -1, len(arguments)).sum(axis=1)
        loss_slopes = np.maximum(loss_slopes, envelope.first_slope)
        square_slopes = last_slopes - on_tangents.reshape(count, len(squares), len(_TANGENTS) - 1).sum(axis=2)

        # The objective is at least `constant + residual @ point` throughout the cell, and the residual is rounding.
        intercepts, (least_reach, greatest_reach) = envelope.intercepts(loss_slopes), cells.reach
        reach = np.hstack([least_reach, -np.where(prices[:, -1:] > 0, greatest_reach, 0)])
        parts = np.hstack(
            [intercepts, -(square_slopes**2) / (4 * squares), on_rows * self._sides, prices[:, -2:] * reach]
        )
        factors = np.hstack([loss_slopes, square_slopes, -on_rows, -prices])
        normals = np.vstack([arguments, self._squared, self._normals[self._soft :]])
        residuals = self._cost + factors @ normals
        residuals[:, -1] -= (prices[:, :-2] * cells.walls).sum(axis=1)
        extent = np.maximum(np.abs(points), np.maximum(np.abs(self.first_point), 1))
        doubt = np.abs(residuals) * _FURTHEST + 1e-14 * np.abs(factors) @ np.abs(normals)
        bounds = self._offset + parts.sum(axis=1) - (doubt * extent).sum(axis=1) - 1e-14 * np.abs(parts).sum(axis=1)

        t = points @ arguments.T
        costs = losses.at(t, self._terms.slack)
        values = self._offset + points @ self._cost + (points @ self._squared.T) ** 2 @ squares + costs.sum(axis=1)
        errors = np.maximum(costs - intercepts - loss_slopes * t, 0)
        return Sifted(np.nan_to_num(bounds, nan=-np.inf), points, values, errors, prices)
