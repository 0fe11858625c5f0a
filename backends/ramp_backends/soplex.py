"""SoPlex, which is SCIP's simplex method, for linear programs."""

from typing import Any

import numpy as np
import pyscipopt
from pyscipopt import SCIP_LPPARAM

from ramp_backends.adapter import Monitor, Outcome, Settings, Stop
from ramp_backends.edits import Edits
from ramp_backends.program import Floats, Integers, Program, Rows
from ramp_backends.session import Session, listed

_WALL_CLOCK = 2
_INFINITY = 1e100


def _limits(holder: Program | Rows, at: Integers | slice = slice(None)) -> tuple[Floats, Floats]:
    return np.maximum(holder.lower[at], -_INFINITY), np.minimum(holder.upper[at], _INFINITY)


class Soplex(Session):
    _lp: Any = None
    _dual = True

    def load(self, program: Program) -> None:
        self._lp, self._dual = pyscipopt.LP(), True
        self._lp.setIntParam(SCIP_LPPARAM.TIMING, _WALL_CLOCK)
        lower, upper = _limits(program)
        self._lp.addCols([()] * program.columns, program.cost.tolist(), lower.tolist(), upper.tolist())
        self._add(program.rows)

    def _add(self, rows: Rows) -> None:
        terms = [[term for term in zip(*row, strict=True) if term[1]] for row in rows.entries()]
        self._lp.addRows(terms, *(side.tolist() for side in _limits(rows)))

    def edit(self, program: Program, edits: Edits) -> bool:
        lp, rows = self._lp, program.rows
        if len(edits.entries):
            try:
                basis = lp.getBase()  # a new coefficient makes SoPlex forget it
            except Exception:  # it has none after a failed solve
                return False
            for entry in listed(*edits.coefficients(rows)):
                lp.chgCoef(*entry)
            lp.setBase(*basis)
        for cost in listed(edits.costs, program.cost[edits.costs]):
            lp.chgObj(*cost)
        for bounds in listed(edits.bounds, *_limits(program, edits.bounds)):
            lp.chgBound(*bounds)
        for sides in listed(edits.sides, *_limits(rows, edits.sides)):
            lp.chgSide(*sides)
        if (appended := edits.appended(rows)) is not None:
            self._add(appended)
        self._dual = bool(len(edits.entries) or len(edits.bounds) or len(edits.sides) or appended)
        return True

    def _pivot(self, program: Program, settings: Settings) -> Outcome:
        lp = self._lp
        lp.setIntParam(SCIP_LPPARAM.LPINFO, settings.verbose)
        lp.setRealParam(SCIP_LPPARAM.FEASTOL, min(settings.integrality, 1e-7))
        lp.setRealParam(SCIP_LPPARAM.DUALFEASTOL, 1e-7)
        lp.setRealParam(SCIP_LPPARAM.LPTILIM, max(settings.seconds_left(), 1e-6))
        try:
            bound = lp.solve(self._dual) + program.offset
        except Exception as error:
            if "LP solver" not in str(error):
                raise
            return Outcome(Stop.PRECISION, str(error))
        if lp.isOptimal():
            x, duals, reduced = map(np.array, (lp.getPrimal(), lp.getDual(), lp.getRedcost()))
            return Outcome(Stop.GAP, "optimal", x, bound, root_bound=bound, duals=duals, reduced_costs=reduced)
        if (ray := lp.getDualRay()) is not None:
            return Outcome(Stop.INFEASIBLE, "infeasible", duals=np.array(ray))
        if lp.getPrimalRay() is not None:
            return Outcome(Stop.INFEASIBLE_OR_UNBOUNDED, "primal ray")
        return Outcome(Stop.PRECISION if settings.seconds_left() > 0 else Stop.TIME_LIMIT, "unsolved")

    def solve(self, program: Program, settings: Settings, monitor: Monitor) -> Outcome:
        outcome = self._pivot(program, settings)
        if outcome.stop is Stop.PRECISION:  # the old basis may be the cause
            self.load(program)
            outcome = self._pivot(program, settings)
        return outcome

    def close(self) -> None:
        self._lp = None
