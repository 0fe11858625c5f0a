"""CBC, through python-mip."""

import math
import re
from typing import Any

import mip
import numpy as np
from mip.cbc import cbc_set_parameter

from ramp_backends.adapter import Monitor, Outcome, Settings, Stop
from ramp_backends.errors import Unsupported
from ramp_backends.program import Program

_STOPS = {
    "OPTIMAL": Stop.GAP,
    "INFEASIBLE": Stop.INFEASIBLE_OR_UNBOUNDED,
    "INT_INFEASIBLE": Stop.INFEASIBLE,
    "UNBOUNDED": Stop.UNBOUNDED,
    "ERROR": Stop.OTHER,
}


def _load(model: Any, program: Program) -> list[Any]:
    kinds = np.where(program.integer, mip.INTEGER, mip.CONTINUOUS).tolist()
    columns = zip(program.lower.tolist(), program.upper.tolist(), program.cost.tolist(), kinds, strict=True)
    x = [model.add_var(f"x{j}", *column) for j, column in enumerate(columns)]  # starts are matched by name
    rows = program.rows.one_sided()
    for (indices, values), lower in zip(rows.entries(), rows.lower.tolist(), strict=True):
        # python-mip leaves out a row with no terms, even one that cannot hold.
        terms = dict(zip(map(x.__getitem__, indices), values, strict=True)) or {x[0]: 0.0}
        model.add_constr(mip.LinExpr(expr=terms, const=-lower, sense=">"))
    return x


def _configure(model: Any, program: Program, settings: Settings) -> None:
    model.max_mip_gap, model.max_mip_gap_abs = settings.gap, 0.0
    model.integer_tol, model.seed = settings.integrality, settings.seed
    model.threads = settings.threads if settings.threads and settings.threads > 1 else 0
    if settings.cutoff is not None:
        model.cutoff = settings.cutoff - program.offset
    for name, value in settings.options.items():
        cbc_set_parameter(model.solver, name, str(value))


def solve(program: Program, settings: Settings, monitor: Monitor) -> Outcome:
    model = mip.Model(solver_name="CBC")
    model.verbose = 1  # only the log tells what became of the start and the options
    x = _load(model, program)
    integer = bool(program.integer.any())
    start = settings.start if integer else None
    if start is not None:
        model.start = [(x[j], start[j]) for j in np.flatnonzero(program.integer)]
    monitor.loaded()
    _configure(model, program, settings)
    nodes = 0

    def on_progress(event: Any) -> bool:
        nonlocal nodes
        nodes = max(nodes, event.nodes)
        if event.dual is not None and event.kind != "final":
            monitor.bound(event.dual + program.offset, event.nodes)
        return monitor.stopped

    model.cbc_progress_callback = on_progress
    node_limit = mip.INT_MAX if settings.node_limit is None else settings.node_limit
    status = model.optimize(max_seconds=max(settings.seconds_left(), 1e-3), max_nodes=node_limit).name
    log = monitor.read_log()
    if "Exiting because of the error" in log:
        complaint = re.search(r"(Unrecognized|Illegal|.*valid).*", log)
        raise Unsupported(f"CBC refused the options {dict(settings.options)}: {complaint[0] if complaint else log}")
    limit = Stop.NODE_LIMIT if nodes >= node_limit else Stop.TIME_LIMIT
    stop = Stop.INTERRUPT if monitor.stopped else _STOPS.get(status, limit)
    accepted: bool | None = bool(re.search(r"MIPStart.*Solution with cost", log))
    needless = "No integer variables" in log or (stop is Stop.GAP and "MIPStart" not in log)  # settled by presolve
    if start is None or needless:
        accepted = None
    known = model.objective_bound is not None and abs(model.objective_bound) < 1e19
    return Outcome(
        stop,
        status,
        x=np.array([variable.x for variable in x]) if model.num_solutions else None,
        bound=model.objective_bound + program.offset if known else -math.inf,
        nodes=nodes,
        start_accepted=accepted,
    )
