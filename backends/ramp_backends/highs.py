"""HiGHS, through highspy."""

import math
import re
from dataclasses import replace
from typing import Any

import highspy
import numpy as np

from ramp_backends.adapter import Monitor, Outcome, Settings, Stop
from ramp_backends.errors import EngineFailure, Unsupported
from ramp_backends.program import Program

_ERROR = highspy.HighsStatus.kError
_START_ACCEPTED = "feasibility of MIP solution.*: feasible|MIP start solution is feasible"
_STOPS = {
    "kOptimal": Stop.GAP,
    "kInfeasible": Stop.INFEASIBLE,
    "kUnbounded": Stop.UNBOUNDED,
    "kUnboundedOrInfeasible": Stop.INFEASIBLE_OR_UNBOUNDED,
    "kTimeLimit": Stop.TIME_LIMIT,
    "kSolutionLimit": Stop.NODE_LIMIT,
    "kInterrupt": Stop.INTERRUPT,
}


def parameters(settings: Settings) -> dict[str, Any]:
    chosen = {
        "time_limit": settings.seconds_left(),
        "mip_max_nodes": settings.node_limit,
        "mip_rel_gap": settings.gap,
        "mip_abs_gap": 0.0,
        "mip_feasibility_tolerance": settings.integrality,
        "threads": settings.threads,
        "random_seed": settings.seed,
    }
    # The thread count outlives a solve, and a later one with another count fails until this reset.
    highspy.Highs.resetGlobalScheduler(True)
    return settings.overriding(chosen)


def read(status: str, info: Any, integer: bool) -> Outcome:
    """All of the outcome but the point."""
    stop = _STOPS.get(status, Stop.OTHER)
    continuous_bound = info.objective_function_value if stop is Stop.GAP else -math.inf
    bound = info.mip_dual_bound if integer and stop is not Stop.OTHER else continuous_bound
    return Outcome(stop, status, bound=bound, nodes=max(info.mip_node_count, 0))


def _load(highs: Any, program: Program) -> None:
    rows, matrix = program.rows, program.rows.matrix
    sizes = (program.columns, len(rows), matrix.nnz)
    row_wise, minimise = 2, 1
    columns = (program.cost, program.lower, program.upper)
    entries = (matrix.indptr, matrix.indices, matrix.data)
    integer = program.integer.astype(np.int32)
    loaded = highs.passModel(
        *sizes, row_wise, minimise, program.offset, *columns, rows.lower, rows.upper, *entries, integer
    )
    if loaded == _ERROR:
        raise EngineFailure("HiGHS refused the model, whose coefficients may be too large: scale the data")


def solve(program: Program, settings: Settings, monitor: Monitor) -> Outcome:
    highs = highspy.Highs()  # its log stays on, as only that tells what became of the start
    _load(highs, program)
    monitor.loaded()
    for name, value in parameters(settings).items():
        if highs.setOptionValue(name, value) == _ERROR:
            raise Unsupported(f"HiGHS has no option {name!r} that takes the value {value!r}")
    integer = bool(program.integer.any())
    start = settings.start if integer else None
    if start is not None:
        solution = highspy.HighsSolution()
        solution.col_value = start
        highs.setSolution(solution)

    def on_poll(event: Any) -> None:
        monitor.bound(event.data_out.mip_dual_bound, event.data_out.mip_node_count)
        event.interrupt(monitor.stopped)

    highs.cbMipImprovingSolution.subscribe(lambda event: monitor.incumbent(event.data_out.mip_solution))
    highs.cbMipInterrupt.subscribe(on_poll)
    highs.run()
    info = highs.getInfo()
    outcome = read(highs.getModelStatus().name, info, integer)
    x = np.array(highs.getSolution().col_value) if info.primal_solution_status == 2 else None
    accepted = None if start is None else bool(re.search(_START_ACCEPTED, monitor.read_log()))
    return replace(outcome, x=x, start_accepted=accepted)
