"""`heuristic`: one entry point for every method."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from ramp_models.incumbent import FramedIncumbent, is_plain
from ramp_models.ledger import Ledger, Observer
from ramp_models.problems import HardMargin, LinearSeparation, NormSeparation, RampLoss
from ramp_models.problems.base import Separation
from ramp_models.result import Result

# For each method: where it lives, and the problems that it suits.
_METHODS: dict[str, tuple[str, str, tuple[type, ...]]] = {
    "descent": ("descent", "descend", (RampLoss, HardMargin, LinearSeparation, NormSeparation)),
    "relaxation": ("matheuristics", "relaxation", (RampLoss,)),
    "reduced-svm": ("matheuristics", "reduced_svm", (RampLoss,)),
    "truncated": ("matheuristics", "truncated", (RampLoss,)),
    "vns": ("vns", "vns", (NormSeparation,)),
}


def find_method(name: str, problem: object) -> Callable[..., str]:
    if not is_plain(problem):
        raise ValueError(f"the heuristics are for the library's four problems, not for {type(problem).__name__}")
    if name not in _METHODS or type(problem) not in _METHODS[name][2]:
        suited = ", ".join(other for other, (*_, problems) in _METHODS.items() if type(problem) in problems)
        fault = "does not suit" if name in _METHODS else "is unknown for"
        raise ValueError(f"the method {name!r} {fault} {type(problem).__name__}: choose from {suited}")
    module, function, _ = _METHODS[name]
    method: Callable[..., str] = getattr(import_module(f"ramp_models.heuristics.{module}"), function)
    return method


def heuristic(
    problem: Separation,
    method: str = "auto",
    *,
    seed: int = 0,
    time_limit: float | None = None,
    on_incumbent: Observer | None = None,
    on_progress: Observer | None = None,
    **options: Any,
) -> Result:
    """A good plane, without a proof. `options` are the method's own: see docs/heuristics.md."""
    name = "descent" if method == "auto" else method
    ledger = Ledger(name, time_limit, on_incumbent=on_incumbent, on_progress=on_progress)
    run = find_method(name, problem)
    return ledger.conclude(lambda: run(FramedIncumbent(problem, ledger), seed, **options))
