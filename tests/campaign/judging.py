"""Runs a trial, and says what is false in its result."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import ramp_models as rm

TIME_LIMIT = 10  # no tame case needs it: it only keeps a stall from holding up the rest
WILD_TIME_LIMIT = 0.2  # for data that doubles may be unable to decide
DECIDED = ("optimal", "infeasible", "unbounded")
LIMITS = {"time_limit", "node_limit", "cutoff", "big_m"}


@dataclass(frozen=True)
class Trial:
    route: str
    subject: object
    options: dict = field(default_factory=dict)
    function: Callable = rm.solve

    def run(self, time_limit=TIME_LIMIT):
        """The result's trace gets every bound that `on_progress` could hear, which no later refutation has tidied."""
        heard = []
        options = {"time_limit": time_limit, "on_progress": heard.append} | self.options
        with patch("ramp_models.ledger._BOUND_INTERVAL", -1):
            result = self.function(self.subject, **options)
        return replace(result, trace=(*heard, *result.trace))

    @property
    def may_stay_open(self):
        return self.function is rm.heuristic or bool(LIMITS & self.options.keys())


@dataclass(frozen=True)
class Case:
    """Trials that share an optimum, `best`, which is of the objective times `sense`.

    Where `best` is None the least value found stands in for it, which still exposes any bound above a solution.
    `flaw` checks a result's solution. A bound may be `slack` too high, and a solution's value `leak` too low.
    A `tame` case has no number that excuses a missing proof.
    """

    description: str
    best: float | None
    trials: list[Trial]
    flaw: Callable
    slack: float
    leak: float = 0.0
    sense: int = 1
    tame: bool = True


def falsehood(case, best, trial, result):
    """What the result says that is not so, or None. Each bound of its trace is what a run cut short there says."""
    rounding = case.slack + 1e-5 * abs(best) if math.isfinite(best) else 0
    if result.status == "unbounded" and best > -math.inf:
        return "called unbounded"
    if not result.assumptions:
        if result.status == "infeasible" and best < math.inf:
            return "called infeasible"
        if not case.sense * result.bound <= best + rounding:
            return "the bound is beyond the optimum"
        if not all(case.sense * step.bound <= best + rounding for step in result.trace):
            return "a bound on the way was beyond the optimum"
    if "claimed a bound above" in (result.reason or "") and "engine" not in result.reason:
        return "the certifier had to refute one of the library's own bounds"
    if result.objective is None:
        return f"{result.status} without a solution" if result.status in ("optimal", "feasible") else None
    objective = case.sense * result.objective
    if flaw := case.flaw(result):
        return flaw
    if not objective >= best - rounding - case.leak:
        return "the objective is better than the optimum"
    allowed = best + rounding + trial.options.get("gap", 1e-4) * abs(objective)
    return "called optimal" if result.status == "optimal" and not result.assumptions and objective > allowed else None


@dataclass(frozen=True)
class Verdict:
    """`kind` is proved, open (with an excuse), unproved (without one), refused, failed or false."""

    kind: str
    seconds: float
    detail: str


def _attempt(trial, time_limit):
    began = time.monotonic()
    try:
        return trial.run(time_limit)
    except (rm.Unsupported, rm.LicenceLimit) as refusal:
        return Verdict("refused", time.monotonic() - began, str(refusal))
    except Exception as error:
        return Verdict("failed", time.monotonic() - began, f"{type(error).__name__}: {error}"[:300])


def verdicts(case, trials, wild_limit=WILD_TIME_LIMIT):
    results, best = [_attempt(trial, TIME_LIMIT if case.tame else wild_limit) for trial in trials], case.best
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
            kind = (
                "proved" if result.status in DECIDED else "open" if trial.may_stay_open or not case.tame else "unproved"
            )
            yield Verdict(kind, result.seconds, f"{said} ({result.reason or result.stopped_by})")
