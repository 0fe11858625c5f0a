"""Exact rewrites of the objective."""

from dataclasses import replace

import numpy as np

from ramp_backends.program import Floats, Program, QuadraticRow, Rows


def scaled(program: Program, factor: float) -> Program:
    """Engines' tolerances are absolute, so a very small or very large objective is moved to where they work."""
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
