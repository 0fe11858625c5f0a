"""The one evaluator: every answer is scored from the data, whatever its method claims."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ramp_models.bench.cases import HEURISTICS
from ramp_models.bench.subjects import Grid, Split
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems import RampLoss
from ramp_models.result import Result

MOST_TRACE_POINTS = 200


@dataclass(frozen=True)
class Timed:
    """From a method that times the part of its work that counts. With no `answer`, there is nothing to score."""

    seconds: float
    answer: Any = None
    measures: dict[str, float] = field(default_factory=dict)


def evaluate(subject: Any, answer: Any) -> dict[str, Any]:
    """The fields of a record that follow from the answer."""
    fields: dict[str, Any]
    if isinstance(answer, Timed):
        fields = {"status": "done"} if answer.answer is None else evaluate(subject, answer.answer)
        return fields | {"seconds": answer.seconds, "measures": fields.get("measures", {}) | answer.measures}
    if isinstance(subject, Grid):
        pairs = zip(subject.Cs, answer, strict=True)
        objectives = [RampLoss(subject.X, subject.y, C).objective(_needed_plane(one)) for C, one in pairs]
        return {"status": "feasible", "series": {"C": subject.Cs, "objectives": objectives}}
    plane = _plane(answer)
    fields = {"status": "no_solution"}
    if plane is not None:
        fields = {"status": "feasible", "hyperplane": {"w": plane.w, "b": plane.b}}
    if isinstance(subject, Split):
        return fields | _accuracy(subject, plane, answer)
    if plane is not None:
        if not subject.is_feasible(plane):
            raise ValueError("the method returned a plane that is not feasible")
        fields["objective"] = subject.objective(plane)
    return fields | _claims(answer, fields.get("objective")) if isinstance(answer, Result) else fields


def _plane(answer: Any) -> Hyperplane | None:
    plane = getattr(answer, "hyperplane", answer)
    if plane is None or isinstance(plane, Hyperplane):
        return plane
    raise TypeError(f"a method must return a Hyperplane, a Result or None, not {type(answer).__name__}")


def _needed_plane(answer: Any) -> Hyperplane:
    if (plane := _plane(answer)) is None:
        raise ValueError("the method gave no plane for one value of C")
    return plane


def _accuracy(split: Split, plane: Hyperplane | None, answer: Any) -> dict[str, Any]:
    X, y = split.validation
    measures = {"accuracy": None if plane is None else 100 * np.mean(plane.predict(X) == y)}
    if not hasattr(answer, "Cs"):
        return {"measures": measures}
    curves = {name: 100 * np.asarray(getattr(answer, f"{name}_accuracies")) for name in ("training", "testing")}
    return {"measures": measures | {"chosen_C": answer.C}, "series": {"C": answer.Cs, **curves}}


def _claims(result: Result, objective: float | None) -> dict[str, Any]:
    """A result's bound and status, unless its objective shows that it is about another problem."""
    if not math.isclose(objective or 0, result.objective or 0, rel_tol=1e-6, abs_tol=1e-9):
        return {"message": f"the result's objective, {result.objective}, is not its plane's: its bound is ignored"}
    stride = 1 + len(result.trace) // MOST_TRACE_POINTS
    trace = [(step.seconds, step.objective, step.bound) for step in result.trace[::-stride][::-1]]
    measures = {
        "nodes": result.stats.nodes + result.stats.search_nodes,
        "start_accepted": result.start and result.start.accepted,
        **{f"{phase}_seconds": seconds for phase, seconds in result.timings.items()},
    }
    claims = {"status": str(result.status), "bound": result.bound, "message": result.reason}
    return claims | {"exact": result.backend not in HEURISTICS, "measures": measures, "series": {"trace": trace}}
