"""`solve`: checks the request, then chooses its route."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal

from numpy.typing import ArrayLike

from ramp_backends import Feature, Unsupported, engines, find_engine
from ramp_backends.adapter import Settings
from ramp_backends.isolation import warm_up
from ramp_models.algebra import BigM, Model
from ramp_models.algebra.model import Separator
from ramp_models.exact import routes
from ramp_models.exact.engine_run import run_model
from ramp_models.hyperplane import Hyperplane
from ramp_models.incumbent import is_plain
from ramp_models.ledger import Ledger, Observer
from ramp_models.problems import Problem
from ramp_models.result import Progress, Result


def available_backends() -> list[str]:
    """The installed engines, and `"native"`."""
    return [name for name, engine in engines().items() if engine.installed] + ["native"]


def _check_numbers(gap: float, cutoff: float | None, node_limit: int | None, threads: int | None, seed: int) -> None:
    if not 0 <= gap < 1:
        raise ValueError(f"gap must be at least 0 and below 1, not {gap}")
    if cutoff is not None and not math.isfinite(cutoff):
        raise ValueError(f"cutoff must be a finite number, not {cutoff}")
    for name, value, least in (("node_limit", node_limit, 0), ("threads", threads, 1), ("seed", seed, 0)):
        if value is not None and not (isinstance(value, Integral) and least <= value < 2**31):
            raise ValueError(f"{name} must be a whole number from {least} to 2**31 - 1, not {value!r}")


def _check_request(subject: object, formulation: str, start: object, separate: object) -> None:
    if not isinstance(subject, Model | Problem):
        needs = "a Model, or a problem with formulate, fill_in, objective and is_feasible"
        raise TypeError(f"solve takes {needs}, not {type(subject).__name__}")
    if formulation not in ("tight", "textbook"):
        raise ValueError(f"formulation must be 'tight' or 'textbook', not {formulation!r}")
    kind, wanted = (Mapping, "values by block name") if isinstance(subject, Model) else (Hyperplane, "a Hyperplane")
    if not (start is None or isinstance(start, kind) or (isinstance(start, str) and start == "auto")):
        hint = " (problem.fill_in(hyperplane) gives them)" if kind is Mapping else ""
        raise ValueError(f"start must be 'auto', None or {wanted}{hint}, not {type(start).__name__}")
    if separate is not None and not isinstance(subject, Model):
        raise ValueError("separate adds rows to a Model: pass problem.formulate()")


def _refuse_for_native(subject: object, formulation: str, big_m: BigM, options: Mapping[str, Any]) -> None:
    if not is_plain(subject):
        raise Unsupported("'native' solves only the library's four problems, unextended: name an engine, such as scip")
    if formulation == "textbook" or big_m is not None:
        raise Unsupported("'native' builds no model, so it takes neither big_m nor formulation='textbook'")
    if unknown := set(options) - {"search"}:
        raise Unsupported(f"'native' has no option {', '.join(map(repr, sorted(unknown)))}: it has only 'search'")


def _automatic(subject: object, formulation: str, big_m: BigM) -> str:
    if isinstance(subject, Model):
        program = subject.compile()
        if program.quadratic_rows or program.rows.switched.any():
            return "scip"
        return ("scip" if program.integer.any() else "cvxpy") if program.squares.any() else "highs"
    return "native" if is_plain(subject) and formulation == "tight" and big_m is None else "scip"


def _printing(observer: Observer | None) -> Observer:
    def show(progress: Progress) -> None:
        objective = "none" if progress.objective is None else f"{progress.objective:.7g}"
        print(f"{progress.seconds:8.2f} s  objective {objective}  bound {progress.bound:.7g}", flush=True)
        if observer:
            observer(progress)

    return show


def solve(
    problem: Problem | Model,
    *,
    backend: str = "auto",
    formulation: str = "tight",
    start: Literal["auto"] | Hyperplane | Mapping[str, ArrayLike] | None = "auto",
    cutoff: float | None = None,
    time_limit: float | None = None,
    node_limit: int | None = None,
    gap: float = 1e-4,
    threads: int | None = None,
    seed: int = 0,
    big_m: BigM = None,
    options: Mapping[str, Any] | None = None,
    separate: Separator | None = None,
    on_incumbent: Observer | None = None,
    on_progress: Observer | None = None,
    verbose: bool = False,
) -> Result:
    """Solve a problem or a `Model` exactly, and check the answer. docs/api.md describes each argument."""
    observer, floor = _printing(on_progress) if verbose else on_progress, -math.inf if isinstance(problem, Model) else 0
    ledger = Ledger(backend, time_limit, gap, on_incumbent, observer, floor)
    _check_numbers(gap, cutoff, node_limit, threads, seed)
    _check_request(problem, formulation, start, separate)
    if backend == "auto":
        backend = ledger.backend = _automatic(problem, formulation, big_m)
    # A little of the gap is kept back for recomputing the objective in the user's units.
    settings = Settings(ledger.deadline, node_limit, 0.9 * ledger.gap, cutoff, threads, seed, verbose, options or {})
    if backend == "native":
        _refuse_for_native(problem, formulation, big_m, settings.options)
        return ledger.conclude(lambda: routes.natively(problem, start, settings, ledger))
    engine = find_engine(backend)
    if isinstance(big_m, str) and big_m == "indicator" and Feature.INDICATORS not in engine.features:
        raise Unsupported(f"{backend} has no indicator rows: use big_m='derived', or scip, gurobi or cplex")
    warm_up(engine)
    if isinstance(problem, Model):
        model = problem if big_m is None else problem.with_big_m(big_m)
        values = start if isinstance(start, Mapping) else None
        return ledger.conclude(lambda: run_model(model, values, separate, engine, settings, ledger))
    tight = formulation == "tight"
    return ledger.conclude(lambda: routes.problem_on_engine(problem, start, tight, big_m, engine, settings, ledger))
