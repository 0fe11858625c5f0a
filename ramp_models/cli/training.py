"""Run the solver or a heuristic on an instance, as the options ask."""

from typing import Any

import ramp_models as rm
from ramp_models.cli.live import watching
from ramp_models.cli.options import was_given
from ramp_models.result import Interrupted, Result


def train(problem: Any, options: dict[str, Any]) -> tuple[Result, bool]:
    """The result, and whether Ctrl-C cut the run short."""
    seed, limit, method = options["seed"], options["time_limit"], options["heuristic"]
    try:
        with watching("solving") as observe:
            start: Any = "auto"
            if method is not None:
                if not was_given("backend"):
                    return rm.heuristic(problem, method, seed=seed, time_limit=limit), False
                guess = rm.heuristic(problem, method, seed=seed, time_limit=limit / 2)
                start, limit = guess.hyperplane, max(limit - guess.seconds, limit / 2)
            backend = options["backend"]
            return rm.solve(
                problem, backend=backend, start=start, time_limit=limit, seed=seed, on_progress=observe
            ), False
    except Interrupted as interruption:
        return interruption.result, True
