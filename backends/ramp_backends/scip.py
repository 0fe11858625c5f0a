"""SCIP, through PySCIPOpt."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pyscipopt
from pyscipopt import SCIP_EVENTTYPE, quicksum
from pyscipopt.scip import Expr, ExprCons

from ramp_backends.adapter import Monitor, Outcome, Settings, Stop
from ramp_backends.errors import Unsupported
from ramp_backends.program import Floats, Program

_STOPS = {
    "optimal": Stop.GAP,
    "gaplimit": Stop.GAP,
    "infeasible": Stop.INFEASIBLE,
    "unbounded": Stop.UNBOUNDED,
    "inforunbd": Stop.INFEASIBLE_OR_UNBOUNDED,
    "timelimit": Stop.TIME_LIMIT,
    "nodelimit": Stop.NODE_LIMIT,
    "totalnodelimit": Stop.NODE_LIMIT,
    "userinterrupt": Stop.INTERRUPT,
}


def parameters(settings: Settings) -> dict[str, Any]:
    chosen = {
        "limits/time": settings.seconds_left(),
        "limits/totalnodes": settings.node_limit,
        "limits/gap": settings.gap,
        "numerics/feastol": settings.integrality,
        "lp/threads": settings.threads,
        "randomization/randomseedshift": settings.seed,
    }
    return settings.overriding(chosen)


def read(model: Any) -> Outcome:
    """All of the outcome but the point."""
    status, bound, root = model.getStatus(), model.getDualbound(), None
    if model.getNTotalNodes() > 1 and abs(model.getDualboundRoot()) < 1e19:
        root = min(model.getDualboundRoot(), bound)
    bound = bound if abs(bound) < 1e19 else -math.inf
    return Outcome(_STOPS.get(status, Stop.OTHER), status, bound=bound, nodes=model.getNTotalNodes(), root_bound=root)


def _between(expression: Any, lower: float, upper: float) -> Any:
    return ExprCons(expression, lhs=lower if lower > -math.inf else None, rhs=upper if upper < math.inf else None)


def _load(model: Any, program: Program) -> tuple[list[Any], list[Any]]:
    """The variables, and the hidden slack of each indicator row."""
    kinds = program.kinds
    columns = zip(kinds.tolist(), program.lower.tolist(), program.upper.tolist(), program.cost.tolist(), strict=True)
    x = [model.addVar("", kind, lower, upper, cost) for kind, lower, upper, cost in columns]
    model.addObjoffset(program.offset)
    rows, slacks = program.rows, []
    sides = zip(rows.lower.tolist(), rows.upper.tolist(), rows.switch.tolist(), rows.when.tolist(), strict=True)
    for (indices, values), (lower, upper, switch, when) in zip(rows.entries(), sides, strict=True):
        if switch < 0:
            row = model.addCons(_between(Expr(), lower, upper))
        else:
            # An indicator is stored as `<=`, so it is built that way round.
            indicator = model.addConsIndicator(ExprCons(Expr(), rhs=-lower), x[switch], activeone=when)
            row, values = model.getLinearConsIndicator(indicator), [-value for value in values]
            slacks.append(model.getSlackVarIndicator(indicator))
        for index, value in zip(indices, values, strict=True):
            model.addCoefLinear(row, x[index], value)
    for row in program.quadratic_rows:
        total = quicksum(weight * x[j] * x[j] for j, weight in zip(row.columns, row.weights.tolist(), strict=True))
        model.addCons(_between(total if row.epigraph is None else total - x[row.epigraph], row.lower, row.upper))
    return x, slacks


def _add_start(model: Any, variables: list[Any], program: Program, start: Floats) -> bool:
    rows = program.rows
    shortfall = np.maximum(rows.lower - rows.matrix @ start, 0)
    slacks = np.where((start[rows.switch] > 0.5) == rows.when, 0, shortfall)[rows.switched]
    solution = model.createSol()
    for variable, value in zip(variables, np.concatenate([start, slacks]).tolist(), strict=True):
        model.setSolVal(solution, variable, value)
    # `addSol` says yes to infeasible points too.
    return bool(model.checkSol(solution, printreason=False, original=True) and model.addSol(solution))


def solve(program: Program, settings: Settings, monitor: Monitor) -> Outcome:
    model = pyscipopt.Model()
    model.hideOutput(not settings.verbose)
    x, slacks = _load(model, program)
    accepted = None if settings.start is None else _add_start(model, x + slacks, program, settings.start)
    monitor.loaded(model.interruptSolve)
    for name, value in parameters(settings).items():
        try:
            model.setParam(name, value)
        except (KeyError, ValueError, TypeError) as error:
            raise Unsupported(f"SCIP has no option {name!r} that takes the value {value!r}") from error
    if settings.cutoff is not None:
        model.setObjlimit(settings.cutoff)

    def best() -> Floats:
        solution = model.getBestSol()
        return np.array([model.getSolVal(solution, variable) for variable in x])

    def on_bound(*_: Any) -> None:
        if model.getStage() == pyscipopt.SCIP_STAGE.SOLVING:
            monitor.bound(model.getDualbound(), max(model.getNTotalNodes() - 1, 0))

    model.attachEventHandlerCallback(lambda *_: monitor.incumbent(best()), [SCIP_EVENTTYPE.BESTSOLFOUND], "incumbent")
    model.attachEventHandlerCallback(on_bound, [SCIP_EVENTTYPE.DUALBOUNDIMPROVED], "bound")
    try:
        model.optimizeNogil()
    except Exception as error:
        if "LP solver" not in str(error):
            raise
        return Outcome(Stop.PRECISION, str(error), start_accepted=accepted)
    return replace(read(model), x=best() if model.getNSols() else None, start_accepted=accepted)
