"""CVXPY, and through it any solver that it can reach.

CVXPY's own status hides bounds and mislabels limits, so the solver's raw result is read where its adapter is known.
"""

import math
from dataclasses import replace
from importlib import import_module
from typing import Any

import cvxpy as cp
import numpy as np

from ramp_backends.adapter import Monitor, Outcome, Settings, Stop
from ramp_backends.errors import EngineMissing, Unsupported
from ramp_backends.program import Program

_WITH_ADAPTER = ("SCIP", "HIGHS", "GUROBI", "CPLEX")
_PRECISE = {"eps_abs": 1e-9, "eps_rel": 1e-9}  # the first-order solvers stop far too early to give a bound
_OTHER_DEFAULTS = {"OSQP": _PRECISE, "SCS": _PRECISE}
_STOPS = {
    "optimal": Stop.GAP,
    "infeasible": Stop.INFEASIBLE,
    "unbounded": Stop.UNBOUNDED,
    "user_limit": Stop.TIME_LIMIT,
}
_START_ACCEPTED = ("Loaded user MIP start", "found by completesol")


def _load(program: Program) -> tuple[Any, Any]:
    integer = (np.flatnonzero(program.integer),) if program.integer.any() else False
    x = cp.Variable(program.columns, integer=integer, bounds=[program.lower, program.upper])
    objective = program.cost @ x
    if len(squared := np.flatnonzero(program.squares)):
        objective += cp.sum_squares(cp.multiply(np.sqrt(program.squares[squared]), x[squared]))
    equal = program.rows.lower == program.rows.upper
    equations, inequalities = program.rows[equal], program.rows[~equal].one_sided()
    rows = [equations.matrix @ x == equations.lower] if len(equations) else []
    rows += [inequalities.matrix @ x >= inequalities.lower] if len(inequalities) else []
    return cp.Problem(cp.Minimize(objective), rows), x


def _options(solver: str, settings: Settings) -> dict[str, Any]:
    if solver not in _WITH_ADAPTER:
        limits = {"time_limit": settings.seconds_left(), "max_threads": settings.threads or 0}
        return {**(limits if solver == "CLARABEL" else _OTHER_DEFAULTS.get(solver, {})), **settings.options}
    chosen = import_module(f"ramp_backends.{solver.lower()}").parameters(settings)
    if solver == "SCIP":
        return {"scip_params": {"heuristics/completesol/maxunknownrate": 1.0} | chosen}
    return {"cplex_params": chosen} if solver == "CPLEX" else chosen


def _read_raw(solver: str, raw: Any, program: Program) -> Outcome:
    adapter = import_module(f"ramp_backends.{solver.lower()}")
    found = (raw["model_status"], raw["info"], program.integer.any()) if solver == "HIGHS" else (raw["model"],)
    outcome: Outcome = adapter.read(*found)
    if solver == "SCIP":  # at most limits CVXPY discards a point that exists, or looks for one that does not
        raw["status"] = cp.OPTIMAL_INACCURATE if "primal" in raw else cp.SOLVER_ERROR
    return outcome


def _run(problem: Any, solver: str, program: Program, settings: Settings, monitor: Monitor) -> tuple[Any, Any, Any]:
    data, chain, inverse = problem.get_problem_data(solver, solver_opts={})
    monitor.loaded()
    try:
        return chain.solve_via_data(problem, data, True, True, _options(solver, settings)), chain, inverse
    except Exception as error:
        if solver in ("GUROBI", "CPLEX"):
            import_module(f"ramp_backends.{solver.lower()}").check_licence(error.__cause__ or error, program)
        if settings.options:
            raise Unsupported(f"{solver} under CVXPY refused the options {dict(settings.options)}: {error}") from error
        raise


def solve(program: Program, settings: Settings, monitor: Monitor, solver: str | None = None) -> Outcome:
    solver = solver or ("SCIP" if program.integer.any() else "CLARABEL")
    if solver not in cp.installed_solvers():
        raise EngineMissing(f"CVXPY has no solver {solver!r} installed: it has {', '.join(cp.installed_solvers())}")
    problem, x = _load(program)
    start = settings.start if program.integer.any() else None
    if start is not None:
        x.project_and_assign(start)
    raw, chain, inverse = _run(problem, solver, program, settings, monitor)
    known = _read_raw(solver, raw, program) if solver in _WITH_ADAPTER else None
    solution = chain.invert(raw, inverse)
    bound = solution.opt_val if solution.status == cp.OPTIMAL else -math.inf
    outcome = known or Outcome(_STOPS.get(solution.status, Stop.OTHER), solution.status, bound=bound)
    point = solution.primal_vars.get(x.id)
    # Silence is a refusal only if the solver had no reason to skip the start.
    accepted = any(line in monitor.read_log() for line in _START_ACCEPTED) or (outcome.stop is Stop.GAP and None)
    return replace(
        outcome,
        x=None if point is None else np.ravel(point),
        bound=outcome.bound + program.offset,
        root_bound=None if outcome.root_bound is None else outcome.root_bound + program.offset,
        start_accepted=None if start is None else accepted,
    )
