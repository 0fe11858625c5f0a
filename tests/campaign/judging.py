"""Runs a trial, and says what is false in its result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import ramp_models as rm

TIME_LIMIT = 3  # none of these needs it: it only keeps a stall from holding up the rest
DECIDED = ("optimal", "infeasible", "unbounded")


@dataclass(frozen=True)
class Trial:
    route: str
    subject: object
    options: dict = field(default_factory=dict)
    function: Callable = rm.solve

    def run(self):
        return self.function(self.subject, **{"time_limit": TIME_LIMIT} | self.options)


@dataclass(frozen=True)
class Case:
    """Trials that share an optimum, `best`, which is of the objective times `sense`.

    Where `best` is None the least value found stands in for it, which still exposes any bound above a solution.
    `flaw` checks a result's solution. A bound may be `slack` too high, and a solution's value `leak` too low.
    """

    description: str
    best: float | None
    trials: list[Trial]
    flaw: Callable
    slack: float
    leak: float = 0.0
    sense: int = 1


def falsehood(case, best, trial, result):
    """What the result says that is not so, or None."""
    bound, rounding = case.sense * result.bound, case.slack + 1e-5 * abs(best) if math.isfinite(best) else 0
    if result.status == "infeasible" and best < math.inf:
        return "called infeasible"
    if result.status == "unbounded" and best > -math.inf:
        return "called unbounded"
    if not bound <= best + rounding:
        return "the bound is beyond the optimum"
    if result.objective is None:
        return f"{result.status} without a solution" if result.status in ("optimal", "feasible") else None
    objective = case.sense * result.objective
    if flaw := case.flaw(result):
        return flaw
    if not objective >= best - rounding - case.leak:
        return "the objective is better than the optimum"
    if result.status == "optimal" and objective > best + rounding + trial.options.get("gap", 1e-4) * abs(objective):
        return "called optimal"
    return None


@dataclass(frozen=True)
class Verdict:
    kind: str  # proved, open, refused, failed or false
    seconds: float = 0.0
    detail: str = ""


def _attempt(trial):
    try:
        return trial.run()
    except (rm.Unsupported, rm.LicenceLimit) as refusal:
        return Verdict("refused", detail=str(refusal))
    except Exception as error:
        return Verdict("failed", detail=f"{type(error).__name__}: {error}"[:300])


def verdicts(case, trials):
    results, best = [_attempt(trial) for trial in trials], case.best
    if best is None:
        solved = [one for one in results if isinstance(one, rm.Result) and one.objective is not None]
        best = min((case.sense * one.objective for one in solved if not case.flaw(one)), default=math.inf)
    for trial, result in zip(trials, results, strict=True):
        if isinstance(result, Verdict):
            yield result
            continue
        said = f"{result.status} at {result.objective}, bound {result.bound}, for {case.sense * best}"
        if false := falsehood(case, best, trial, result):
            yield Verdict("false", result.seconds, f"{false}: {said}")
        else:
            kind = "proved" if result.status in DECIDED else "open"
            yield Verdict(kind, result.seconds, f"{said} ({result.reason or result.stopped_by})")
