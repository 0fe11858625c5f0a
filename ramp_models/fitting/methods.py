"""`heuristic`: one entry point for every method."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ramp_models.exact import find_solution
from ramp_models.hyperplane import Hyperplane
from ramp_models.incumbent import FramedIncumbent
from ramp_models.ledger import Ledger, Observer
from ramp_models.problems import MarginProblem, Separation, library_problem
from ramp_models.result import Result


@dataclass(frozen=True)
class _Method:
    module: str  # imported on first use
    function: str
    accepts: Callable[[Separation], bool]


def _has_a_ramp(problem: Separation) -> bool:
    return isinstance(problem, MarginProblem) and problem.loss.sloped


_METHODS = {
    "descent": _Method("heuristics.descent", "descend", lambda _: True),
    "relaxation": _Method("fitting.matheuristics", "relaxation", _has_a_ramp),
    "reduced-svm": _Method("fitting.matheuristics", "reduced_svm", _has_a_ramp),
    "truncated": _Method("fitting.matheuristics", "truncated", _has_a_ramp),
    "vns": _Method("heuristics.vns", "vns", lambda problem: not isinstance(problem, MarginProblem)),
}


def find_method(name: str, problem: Separation) -> Callable[..., str]:
    suited = [other for other, method in _METHODS.items() if method.accepts(problem)]
    if name not in suited:
        fault = "does not suit" if name in _METHODS else "is unknown for"
        raise ValueError(f"the method {name!r} {fault} {type(problem).__name__}: choose from {', '.join(suited)}")
    run: Callable[..., str] = getattr(import_module(f"ramp_models.{_METHODS[name].module}"), _METHODS[name].function)
    return run


def heuristic(
    problem: Separation,
    method: str = "auto",
    start: Hyperplane | None = None,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    on_incumbent: Observer | None = None,
    on_progress: Observer | None = None,
    **options: Any,
) -> Result:
    """A good plane, without a proof. `options` are the method's own: see docs/heuristics.md."""
    if library_problem(problem) is None:
        if method not in ("auto", "descent"):
            raise ValueError(f"the method {method!r} does not suit {type(problem).__name__}: choose descent")
        observers: dict[str, Any] = {"on_incumbent": on_incumbent, "on_progress": on_progress}
        return find_solution(problem, start=start, seed=seed, time_limit=time_limit, **observers, **options)
    name = "descent" if method == "auto" else method
    ledger = Ledger(name, time_limit, on_incumbent=on_incumbent, on_progress=on_progress)
    run = find_method(name, problem)

    def work() -> str:
        incumbent = FramedIncumbent(problem, ledger)
        if start is not None:
            incumbent.offer_start(start)
        return run(incumbent, seed, **options)

    return ledger.conclude(work)
