"""Piecewise-linear relaxations of squares, refined between solves. Every round's bound is valid."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ramp_backends.errors import Unsupported
from ramp_backends.program import Floats, Program, QuadraticRow, Rows
from ramp_backends.rewrites.bounds import Region

_FIRST_TANGENTS = 17


def _merged(known: Floats, new: Floats) -> Floats:
    """The points of both, without near twins, which would only make the rows ill-conditioned."""
    distance = np.abs(new[:, None] - known).min(axis=1)
    return np.unique(np.concatenate([known, new[distance > 1e-5 * np.abs(new) + 1e-9 * np.ptp(known)]]))


class OuterApproximation:
    """Replaces `weight * x**2` by a column that lies above tangents of it."""

    def __init__(self) -> None:
        self._points: dict[int, Floats] = {}

    def _first_points(self, column: int, region: Region) -> Floats:
        lower, upper = region.lower[column], region.upper[column]
        if np.isfinite(upper - lower) and not lower < 0 < upper:
            return np.unique(np.linspace(lower, upper, _FIRST_TANGENTS))
        # The range is often far wider than the optimum needs, so the tangents thin out away from the centre.
        reach = max(-lower, upper) if np.isfinite(upper - lower) else 16.0
        steps = reach * 0.6 ** np.arange(_FIRST_TANGENTS // 2)
        return np.unique(np.clip(region.centre[column] + np.concatenate([-steps, [0], steps]), lower, upper))

    def add_squares(
        self, program: Program, start: Floats | None, region: Region, row: QuadraticRow, cost: float
    ) -> tuple[Program, Floats | None]:
        """Append one column for each term of `row`."""
        for column in set(row.columns.tolist()) - self._points.keys():
            self._points[column] = self._first_points(column, region)
        points = [self._points[column] for column in row.columns.tolist()]
        term, at = np.repeat(np.arange(len(points)), [len(part) for part in points]), np.concatenate(points)
        values = np.column_stack([-2 * row.weights[term] * at, np.ones(len(at))]).ravel()
        columns = np.column_stack([row.columns[term], program.columns + term]).ravel().astype(np.int32)
        program = program.with_columns(len(points), 0, np.inf, cost)
        ends = np.arange(len(at) + 1, dtype=np.int32) * 2
        tangents = sparse.csr_array((values, columns, ends), shape=(len(at), program.columns))
        lifted = None if start is None else np.append(start, row.weights * start[row.columns] ** 2)
        return program.with_rows(Rows.of(tangents, lower=-row.weights[term] * at**2)), lifted

    def for_objective(self, program: Program, start: Floats | None, region: Region) -> tuple[Program, Floats | None]:
        columns = np.flatnonzero(program.squares)
        terms = QuadraticRow(columns, program.squares[columns], -np.inf, np.inf)
        return self.add_squares(replace(program, squares=np.zeros(program.columns)), start, region, terms, cost=1)

    def refine(self, x: Floats) -> bool:
        """Add tangents at and around x. False if there is none to add."""
        before = sum(map(len, self._points.values()))
        for column, points in self._points.items():
            distance = np.abs(points - x[column]).min()
            self._points[column] = _merged(points, x[column] + distance * np.array([-0.5, -0.2, 0, 0.2, 0.5]))
        return sum(map(len, self._points.values())) > before

    def widen(self) -> bool:
        """Add steeper tangents, in case only the approximation is unbounded. False once they are steep indeed."""
        narrow = {column: points for column, points in self._points.items() if np.abs(points).max() < 1e7}
        for column, points in narrow.items():
            self._points[column] = _merged(points, 100 * max(np.abs(points).max(), 1) * np.array([-1, 1]))
        return bool(narrow)


class PiecewiseSphere:
    """Relaxes quadratic rows: tangents for an upper side, and chords chosen by binaries for a lower side."""

    def __init__(self) -> None:
        self._tangents = OuterApproximation()
        self._breaks: dict[int, Floats] = {}

    def _add_chords(
        self, program: Program, start: Floats | None, region: Region, row: QuadraticRow
    ) -> tuple[Program, Floats | None]:
        """x is the first break plus the filled share of each segment, and binaries make segments fill in order."""
        heights, floor = [np.zeros(program.columns)], 0.0
        for column, weight in zip(row.columns.tolist(), row.weights, strict=True):
            ends = np.array([region.lower[column], region.upper[column]])
            if np.isinf(ends).any():
                raise Unsupported("a nonconvex row needs bounded variables on this engine: bound them, or use scip")
            breaks = self._breaks[column] = _merged(self._breaks.get(column, ends), np.append(ends, np.clip(0, *ends)))
            count, first = len(breaks) - 1, program.columns
            program = program.with_columns(count, 0, 1).with_columns(count - 1, 0, 1, integer=True)
            link = np.zeros((1, program.columns))
            link[0, column], link[0, first : first + count] = 1, -np.diff(breaks)
            share, next_share, full = (sparse.eye_array(count - 1, program.columns, k=first + k) for k in (0, 1, count))
            order = Rows.of(sparse.vstack([share - full, full - next_share]), lower=0)
            program = program.with_rows(Rows.of(link, breaks[0], breaks[0]), order)
            heights += [weight * np.diff(breaks**2), np.zeros(count - 1)]
            floor += weight * breaks[0] ** 2
            if start is not None:
                shares = np.clip((start[column] - breaks[:-1]) / np.maximum(np.diff(breaks), 1e-300), 0, 1)
                start = np.concatenate([start, shares, shares[:-1] >= 1])
        return program.with_rows(Rows.of(np.concatenate(heights)[None, :], lower=row.lower - floor)), start

    def apply(self, program: Program, start: Floats | None, region: Region) -> tuple[Program, Floats | None]:
        rows, program = program.quadratic_rows, replace(program, quadratic_rows=())
        for row in rows:
            if row.upper < np.inf:
                program, start = self._tangents.add_squares(program, start, region, row, cost=0)
                total = np.arange(program.columns) >= program.columns - len(row.columns)
                program = program.with_rows(Rows.of(total[None, :].astype(float), upper=row.upper))
            if row.lower > 0:
                program, start = self._add_chords(program, start, region, row)
        return program, start

    def refine(self, x: Floats, best: Floats | None) -> bool:
        """Break the chords at x, and beside the best point, where the proof is hardest."""
        before = sum(map(len, self._breaks.values()))
        for column, breaks in self._breaks.items():
            new = [x[column]] if best is None else [x[column], best[column], 2 * best[column] - x[column]]
            self._breaks[column] = _merged(breaks, np.clip(new, breaks[0], breaks[-1]))
        return self._tangents.refine(x) | (sum(map(len, self._breaks.values())) > before)
