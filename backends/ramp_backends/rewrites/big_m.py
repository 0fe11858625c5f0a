"""Indicator rows as big-M rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from ramp_backends.errors import Unsupported
from ramp_backends.program import Floats, Program, Rows
from ramp_backends.rewrites.bounds import Region, implied_region


def needed_big_m(rows: Rows, region: Region) -> Floats:
    """The most by which each row can fail within the region."""
    least, infinite = region.least_activity(rows.matrix)
    return np.where(infinite > 0, np.inf, np.maximum(rows.lower - least, 0))


def given_big_m(program: Program) -> np.ndarray:
    """The rows whose M is the user's own."""
    return np.asarray(program.rows.switched & np.isfinite(program.rows.big_m))


def given_big_m_suffices(program: Program, level: float) -> bool:
    """Whether the user's M values provably cut off nothing better than `level`."""
    rows = program.rows[given_big_m(program)]
    return not len(rows) or bool(np.all(rows.big_m >= needed_big_m(rows, implied_region(program, level))))


def to_big_m(program: Program, implied: Callable[[], Region], keep_indicators: bool, box: bool = False) -> Program:
    """Switch rows off by a multiple of their binary. `implied` gives the program's implied region, if it is needed.

    A derived M holds only within the implied bounds, so those are then imposed. `box` imposes them in any case.
    """
    rows = program.rows
    chosen = rows.switched & ~(keep_indicators & np.isnan(rows.big_m))
    derived, big_m = chosen & ~np.isfinite(rows.big_m), rows.big_m
    if derived.any() or box:
        region = implied()
        lower, upper = np.where(program.integer, [program.lower, program.upper], [region.lower, region.upper])
        program = replace(program, lower=lower, upper=upper)
        big_m = np.where(derived, needed_big_m(rows, region), big_m)
    if not chosen.any():
        return program
    if np.isinf(big_m[chosen]).any():
        raise Unsupported(
            "no valid big-M can be derived for this model's indicator rows, because their variables are unbounded. "
            "Bound the variables, give a feasible start or a big_m, or use indicators on scip, gurobi or cplex"
        )
    amount = np.where(chosen, big_m, 0)
    index_type = rows.matrix.indices.dtype
    ends = np.concatenate([[0], np.cumsum(chosen)]).astype(index_type)
    entries = np.where(rows.when, -amount, amount)[chosen], rows.switch[chosen].astype(index_type), ends
    matrix = rows.matrix + sparse.csr_array(entries, shape=rows.matrix.shape)
    lower, switch = rows.lower - amount * rows.when, np.where(chosen, -1, rows.switch)
    return replace(program, rows=replace(rows, matrix=matrix, lower=lower, switch=switch))


def anchor_level(program: Program) -> float | None:
    """The objective at the program's anchor, if it has one that meets all its constraints."""
    anchor = program.anchor
    return program.objective(anchor) if anchor is not None and program.is_feasible(anchor) else None
