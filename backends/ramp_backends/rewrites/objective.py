"""Rewrites of the objective."""

import math
from dataclasses import replace

import numpy as np

from ramp_backends.program import Floats, Program, QuadraticRow, Rows


def suitable_scale(program: Program, best: float) -> float:
    """Engines' tolerances are absolute, so a very small or very large objective is moved to where they work."""
    size = abs(best)
    if size == math.inf:
        size = float(np.abs(program.cost).max(initial=0) or program.squares.max(initial=0))
    return float(2.0 ** (4 - round(math.log2(size)))) if 1e-12 < size < 1 or size > 1e6 else 1.0


def with_capped_costs(program: Program, most: float) -> Program:
    """A relaxation for a tiny optimum beside huge costs, where a tolerance times a cost would exceed the gap."""
    return replace(program, cost=np.where(program.lower >= 0, np.minimum(program.cost, most), program.cost))


def scaled(program: Program, factor: float) -> Program:
    return replace(
        program, cost=program.cost * factor, squares=program.squares * factor, offset=program.offset * factor
    )


def to_epigraph(program: Program, start: Floats | None) -> tuple[Program, Floats | None]:
    """Move the squares into a row `squares @ x**2 <= t`, and pay for t."""
    columns = np.flatnonzero(program.squares)
    row = QuadraticRow(columns, program.squares[columns], -np.inf, 0, epigraph=program.columns)
    linear = replace(program, squares=np.zeros(program.columns), quadratic_rows=(*program.quadratic_rows, row))
    lifted = None if start is None else np.append(start, program.squares @ start**2)
    return linear.with_columns(1, 0, np.inf, cost=1), lifted


def with_cutoff_row(program: Program, cutoff: float) -> Program:
    """A cutoff for an engine that has none. The objective must be linear."""
    return program.with_rows(Rows.of(program.cost[None, :], upper=cutoff - program.offset))
