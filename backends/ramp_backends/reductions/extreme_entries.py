"""Entries that stay huge or tiny in any units, and that engines therefore misread."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ramp_backends.core.certificate import Unfounded, UpToLevel
from ramp_backends.presolve.bounds import propagated_region
from ramp_backends.program import (
    FEASIBILITY,
    READ_AS_ZERO,
    Floats,
    Program,
    Rows,
    per_entry,
    per_row,
    size_range,
    with_entries,
)
from ramp_backends.reductions.base import EngineRun, Reduction

_HUGE_VALUE = 1e10
_MOST_LEVERAGE = 1e7  # of a continuous column over the rest of its row
_NEGLIGIBLE_TERM = 1e-4
_TINY_ENTRY = "a row has a coefficient of {:.0e}, which engines read as 0, on a variable that can be huge"
_HUGE_ENTRY = "a row has a coefficient {:.0e} times its others, which is beyond the engine's tolerances"


def ordinary_sizes(rows: Rows, continuous: np.ndarray) -> Floats:
    """For each row, the size of what matters in it apart from its largest terms: its side or its least coefficient."""
    sizes = rows.sizes.data
    chosen = continuous[rows.matrix.indices]
    least = per_row(rows.matrix, np.minimum, np.where(chosen, sizes, np.inf), np.inf)
    least = np.where(np.isinf(least), per_row(rows.matrix, np.minimum, sizes, 1.0), least)
    greatest = rows.largest_among(continuous)
    sides = np.fmin(np.abs(rows.lower), np.abs(rows.upper))
    return np.asarray(np.maximum.reduce([np.where(np.isfinite(sides), sides, 0), least, np.minimum(greatest, 1)]))


def _leverages(program: Program) -> Floats:
    """For each row, how many times its largest continuous coefficient exceeds its ordinary size."""
    rows = program.rows
    continuous = ~program.integer
    return np.asarray(rows.largest_among(continuous) / np.maximum(ordinary_sizes(rows, continuous), 1e-300))


def without_huge_entries(program: Program) -> np.ndarray:
    """The rows that an engine can be trusted with."""
    return _leverages(program) <= (1e12 if program.is_linear else _MOST_LEVERAGE)


class HugeEntries(Reduction):
    """No scaling mends one huge coefficient in a row and a column of ordinary ones.

    Such rows are first left out, which is a relaxation. If that proves nothing, their entries are cut down to a size
    that gives points of the right signs, but no bound.
    """

    _clipping = False

    def accepts(self, run: EngineRun) -> bool:
        if run.program.rows.size_range[1] <= _MOST_LEVERAGE:
            return False
        self._kept = without_huge_entries(run.program)
        return not self._kept.all()

    def apply(self, run: EngineRun) -> EngineRun:
        program = run.program
        rows = run.program.rows
        if not self._clipping:
            sides = np.where(self._kept, [rows.lower, rows.upper], np.array([[-1], [np.inf]]))
            emptied = with_entries(rows.matrix, rows.matrix.data * per_entry(rows.matrix, self._kept))
            relaxed = replace(rows, matrix=emptied, lower=sides[0], upper=sides[1])
            return run.after("rows with huge coefficients left out", program=replace(program, rows=relaxed))
        most = np.where(self._kept, np.inf, 1e4 * ordinary_sizes(rows, ~program.integer))
        most = np.where(program.integer[rows.matrix.indices], np.inf, per_entry(rows.matrix, most))
        clipped = replace(rows, matrix=with_entries(rows.matrix, np.clip(rows.matrix.data, -most, most)))
        doubt = Unfounded(_HUGE_ENTRY.format(_leverages(program).max()))
        return run.after("huge coefficients cut down", program=replace(program, rows=clipped)).assuming(doubt)

    def refine(self, x: Floats) -> bool:
        first = not self._clipping
        self._clipping = True
        return first


class HugeValues(Reduction):
    """A far origin that the door has missed. It changes only what the bound assumes."""

    def accepts(self, run: EngineRun) -> bool:
        rows = run.program.rows
        possible = run.program.integer.any() and rows.side_range[1] / _HUGE_VALUE > rows.size_range[0]
        return bool(possible and rows.greatest_need > _HUGE_VALUE)

    def apply(self, run: EngineRun) -> EngineRun:
        return run.assuming(
            Unfounded("a row needs values so large that their rounding exceeds the engine's tolerances")
        )


class FaintRows(Reduction):
    """A row of tiny integer terms, which a few ordinary entries kept from being scaled up.

    Where those few are held at 0, the row is decided within the tolerances. It changes only what the bound assumes.
    """

    def accepts(self, run: EngineRun) -> bool:
        rows = run.program.rows
        if rows.size_range[0] >= FEASIBILITY:
            return False
        sizes = rows.sizes.data
        is_faint = (sizes < FEASIBILITY) & run.program.integer[rows.matrix.indices]
        majority = per_row(rows.matrix, np.add, np.where(is_faint, 1.0, -1.0) * (sizes > 0), 0.0) > 0
        return bool(np.any(majority & (np.fmin(np.abs(rows.lower), np.abs(rows.upper)) < _NEGLIGIBLE_TERM)))

    def apply(self, run: EngineRun) -> EngineRun:
        return run.assuming(Unfounded("a row's side and most of its coefficients are below the engine's tolerances"))


def _tiny_terms_are_negligible(program: Program, are_noise: bool, level: float) -> bool:
    """Rounding noise counts for nothing on a column that nothing bounds, except in a claim of infeasibility."""
    region = propagated_region(program, level)
    rows = program.rows
    reach = np.maximum(-region.lower, region.upper)
    reach[np.isinf(reach) & (are_noise and level < math.inf)] = 0
    tiny = rows.sizes.data <= READ_AS_ZERO
    return bool(np.all(rows.sizes.data[tiny] * reach[rows.matrix.indices[tiny]] <= _NEGLIGIBLE_TERM))


class TinyEntries(Reduction):
    """Engines drop them, which is no relaxation. It changes only what the bound assumes."""

    def accepts(self, run: EngineRun) -> bool:
        return 0 < run.program.rows.size_range[0] <= READ_AS_ZERO

    def apply(self, run: EngineRun) -> EngineRun:
        text = _TINY_ENTRY.format(run.program.rows.size_range[0])
        # Entries that only scaling made tiny are no rounding noise.
        are_noise = size_range((run.written or run.program).rows.matrix.data)[0] <= READ_AS_ZERO
        return run.assuming(UpToLevel(partial(_tiny_terms_are_negligible, run.program, are_noise), text))
