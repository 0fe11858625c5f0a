"""CPLEX, through its own Python package."""

import functools
import math
import sys
from dataclasses import replace
from typing import Any

import cplex
import numpy as np
from cplex.callbacks import Context
from cplex.exceptions import CplexError, CplexSolverError

from ramp_backends.adapter import Monitor, Outcome, Settings, Stop
from ramp_backends.errors import LicenceLimit, Unsupported
from ramp_backends.program import Program
from ramp_backends.registry import CPLEX_CAP

_SIZE_LIMIT = 1016
_CODES = {
    Stop.GAP: (1, 101, 102),
    Stop.INFEASIBLE: (3, 103),
    Stop.UNBOUNDED: (2, 118),
    Stop.INFEASIBLE_OR_UNBOUNDED: (4, 119),
    Stop.TIME_LIMIT: (11, 107, 108),
    Stop.NODE_LIMIT: (105, 106),
    Stop.INTERRUPT: (13, 113, 114),
}


def parameters(settings: Settings) -> dict[str, Any]:
    chosen = {
        "timelimit": settings.seconds_left(),
        "mip.limits.nodes": settings.node_limit,
        "mip.tolerances.mipgap": settings.gap,
        "mip.tolerances.absmipgap": 0.0,
        "mip.tolerances.integrality": settings.integrality,
        "mip.tolerances.uppercutoff": settings.cutoff,
        "threads": settings.threads,
        "randomseed": settings.seed,
    }
    return settings.overriding(chosen)


def read(model: Any) -> Outcome:
    """All of the outcome but the point."""
    solution, code = model.solution, model.solution.get_status()
    stop = next((stop for stop, codes in _CODES.items() if code in codes), Stop.OTHER)
    if code < 100:
        return Outcome(stop, str(code), bound=solution.get_objective_value() if stop is Stop.GAP else -math.inf)
    bound = solution.MIP.get_best_objective()
    nodes = solution.progress.get_num_nodes_processed()
    return Outcome(stop, str(code), bound=bound if abs(bound) < 1e19 else -math.inf, nodes=nodes)


def check_licence(error: BaseException, program: Program) -> None:
    if isinstance(error, CplexSolverError) and error.args[2] == _SIZE_LIMIT:
        raise LicenceLimit.of("CPLEX", CPLEX_CAP, program.columns, program.row_count) from None


def _load(model: Any, program: Program) -> None:
    types = "".join(program.kinds) if program.integer.any() else ""  # any types at all make it a MIP
    model.variables.add(obj=program.cost.tolist(), lb=program.lower.tolist(), ub=program.upper.tolist(), types=types)
    model.objective.set_offset(program.offset)
    if program.squares.any():
        model.objective.set_quadratic((2 * program.squares).tolist())
    plain, switched = program.rows[~program.rows.switched].one_sided(), program.rows[program.rows.switched]
    model.linear_constraints.add(lin_expr=list(plain.entries()), senses="G" * len(plain), rhs=plain.lower.tolist())
    sides = zip(switched.lower.tolist(), switched.switch.tolist(), switched.when.tolist(), strict=True)
    for terms, (lower, switch, when) in zip(switched.entries(), sides, strict=True):
        model.indicator_constraints.add(list(terms), "G", lower, switch, complemented=int(not when))


class _Progress:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._best = 1e74  # CPLEX says 1e75 for no incumbent

    def invoke(self, context: Any) -> None:
        if (objective := context.get_incumbent_objective()) < self._best:
            self._best = objective
            self._monitor.incumbent(context.get_incumbent())
        nodes = context.get_long_info(context.info.node_count)
        self._monitor.bound(context.get_double_info(context.info.best_bound), nodes)


def solve(program: Program, settings: Settings, monitor: Monitor) -> Outcome:
    model = cplex.Cplex()
    for set_stream in (model.set_log_stream, model.set_results_stream, model.set_warning_stream):
        set_stream(sys.stdout)  # only the log tells what became of the start
    _load(model, program)
    integer = bool(program.integer.any())
    start = settings.start if integer else None
    if start is not None:
        model.MIP_starts.add([list(range(len(start))), start.tolist()], model.MIP_starts.effort_level.auto)
    if integer:
        model.set_callback(_Progress(monitor), Context.id.global_progress)
    monitor.loaded(model.use_aborter(cplex.Aborter()).abort)
    for name, value in parameters(settings).items():
        try:
            functools.reduce(getattr, name.split("."), model.parameters).set(value)
        except (AttributeError, TypeError, CplexError) as error:
            raise Unsupported(f"CPLEX has no option {name!r} that takes the value {value!r}") from error
    try:
        model.solve()
    except CplexSolverError as error:
        check_licence(error, program)
        raise
    x = np.array(model.solution.get_values()) if model.solution.is_primal_feasible() else None
    accepted = None if start is None else "defined initial solution" in monitor.read_log()
    return replace(read(model), x=x, start_accepted=accepted)
