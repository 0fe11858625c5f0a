"""Gurobi, through gurobipy."""

import functools
import math
from dataclasses import replace
from typing import Any

import gurobipy
import numpy as np
from gurobipy import GRB
from scipy import sparse

from ramp_backends.adapter import Monitor, Outcome, Settings, Stop
from ramp_backends.errors import LicenceLimit, Unsupported
from ramp_backends.program import Program
from ramp_backends.registry import GUROBI_CAP

_STOPS = {
    GRB.OPTIMAL: Stop.GAP,
    GRB.INFEASIBLE: Stop.INFEASIBLE,
    GRB.CUTOFF: Stop.INFEASIBLE,
    GRB.UNBOUNDED: Stop.UNBOUNDED,
    GRB.INF_OR_UNBD: Stop.INFEASIBLE_OR_UNBOUNDED,
    GRB.TIME_LIMIT: Stop.TIME_LIMIT,
    GRB.NODE_LIMIT: Stop.NODE_LIMIT,
    GRB.INTERRUPTED: Stop.INTERRUPT,
}


def parameters(settings: Settings) -> dict[str, Any]:
    chosen = {
        "TimeLimit": settings.seconds_left(),
        "NodeLimit": settings.node_limit,
        "MIPGap": settings.gap,
        "IntFeasTol": settings.integrality,
        "Cutoff": settings.cutoff,
        "Threads": settings.threads,
        "Seed": settings.seed,
    }
    return settings.overriding(chosen)


def read(model: Any) -> Outcome:
    """All of the outcome but the point."""
    stop = _STOPS.get(model.Status, Stop.OTHER)
    bound = model.ObjVal if stop is Stop.GAP else -math.inf
    if model.IsMIP or model.NumQConstrs:
        bound = getattr(model, "ObjBound", bound)
    return Outcome(stop, str(model.Status), bound=bound, nodes=int(model.NodeCount))


def check_licence(error: BaseException, program: Program) -> None:
    if getattr(error, "errno", None) == GRB.Error.SIZE_LIMIT_EXCEEDED:
        raise LicenceLimit.of("Gurobi", GUROBI_CAP, program.columns, program.row_count) from None


@functools.cache
def _quiet_environment() -> Any:
    return gurobipy.Env(params={"OutputFlag": 0})


def _load(model: Any, program: Program) -> Any:
    x = model.addMVar(program.columns, lb=program.lower, ub=program.upper, vtype=program.kinds)
    squares = sparse.diags_array(program.squares, format="csr") if program.squares.any() else None
    model.setMObjective(squares, program.cost, program.offset)
    rows = program.rows
    plain, equal = ~rows.switched, rows.lower == rows.upper
    for chosen, sense, side in ((equal, "=", rows.lower), (~equal, ">", rows.lower), (~equal, "<", rows.upper)):
        if (chosen := plain & chosen & np.isfinite(side)).any():
            model.addMConstr(rows.matrix[chosen], x, sense, side[chosen])
    for when in (False, True):
        if len(part := rows[rows.switched & (rows.when == when)]):
            model.addGenConstrIndicator(x[part.switch], when, part.matrix @ x >= part.lower)
    for row in program.quadratic_rows:
        total = (row.weights * x[row.columns]) @ x[row.columns]
        if row.lower > -math.inf:
            model.addConstr(total == row.lower if row.lower == row.upper else total >= row.lower)
        if row.lower != row.upper < math.inf:
            model.addConstr(total <= row.upper)
    model.update()
    return x


def solve(program: Program, settings: Settings, monitor: Monitor) -> Outcome:
    model = gurobipy.Model(env=_quiet_environment())
    x = _load(model, program)
    accepted = None
    if settings.start is not None and (model.IsMIP or model.NumQConstrs):
        x.Start, accepted = settings.start, False
    monitor.loaded(model.terminate)
    for name, value in ({"OutputFlag": int(settings.verbose)} | parameters(settings)).items():
        try:
            model.setParam(name, value)
        except (gurobipy.GurobiError, TypeError, ValueError) as error:
            raise Unsupported(f"Gurobi has no option {name!r} that takes the value {value!r}") from error

    def on_event(_: Any, where: int) -> None:
        nonlocal accepted
        if where == GRB.Callback.MIPSOL:
            monitor.incumbent(model.cbGetSolution(x))
        elif where == GRB.Callback.MIP:
            monitor.bound(model.cbGet(GRB.Callback.MIP_OBJBND), int(model.cbGet(GRB.Callback.MIP_NODCNT)))
        elif where == GRB.Callback.MESSAGE and "Loaded user MIP start" in model.cbGet(GRB.Callback.MSG_STRING):
            accepted = True

    try:
        model.optimize(on_event)
    except gurobipy.GurobiError as error:
        check_licence(error, program)
        raise
    return replace(read(model), x=np.array(x.X) if model.SolCount else None, start_accepted=accepted)
