"""Run the solver or a heuristic on an instance, as the options ask."""

from typing import Any

import ramp_models as rm
from ramp_models.cli.live import watching
from ramp_models.cli.options import was_given
from ramp_models.result import Interrupted, Result


def train(problem: Any, options: dict[str, Any]) -> tuple[Result, bool]:
    """The result, and whether Ctrl-C cut the run short."""
    try:
        with watching("solving") as observe:
            return _run(problem, options, seed=options["seed"], on_progress=observe), False
    except Interrupted as interruption:
        return interruption.result, True


def _run(problem: Any, options: dict[str, Any], **common: Any) -> Result:
    backend, method, limit = options["backend"], options["heuristic"], options["time_limit"]
    if method is None:
        return rm.solve(problem, backend=backend, time_limit=limit, **common)
    if not was_given("backend"):
        return rm.heuristic(problem, method, time_limit=limit, **common)
    guess = rm.heuristic(problem, method, time_limit=limit / 2, **common)
    left = max(limit - guess.seconds, limit / 2)
    return rm.solve(problem, backend=backend, start=guess.hyperplane, time_limit=left, **common)
