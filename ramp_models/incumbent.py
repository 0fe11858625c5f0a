"""The best plane of a problem. Methods work in a well-scaled frame, and only true objectives are believed."""

import math

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.hyperplane import Hyperplane
from ramp_models.ledger import Ledger
from ramp_models.problems import HardMargin, LinearSeparation, NormSeparation, Problem, RampLoss
from ramp_models.problems.base import Separation
from ramp_models.problems.frame import Frame
from ramp_models.result import StartReport


def is_plain(problem: object) -> bool:
    """A subclass may have added constraints, so only the four classes themselves are tightened and searched."""
    return type(problem) in (RampLoss, HardMargin, LinearSeparation, NormSeparation)


class Incumbent:
    """For any problem. `plane` and `level` are the best plane and its objective as the methods see them."""

    factor = 1.0

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        self._original, self.ledger = problem, ledger
        self.plane: Hyperplane | None = None

    @property
    def level(self) -> float:
        return self.ledger.objective * self.factor

    def _keep(self, plane: Hyperplane) -> bool:
        objective = self._original.objective(plane) if self._original.is_feasible(plane) else math.inf
        if better := objective < self.ledger.objective * (1 - 1e-12):
            self.plane = self.inward(plane)
            self.ledger.record(float(objective), plane)
        return better

    def inward(self, plane: Hyperplane) -> Hyperplane:
        return plane

    def offer(self, plane: Hyperplane) -> bool:
        """Keep the plane if it is the best so far, and say so."""
        return self._keep(plane)

    def offer_vector(self, plane: Floats) -> bool:
        return bool(np.isfinite(plane).all()) and self.offer(Hyperplane(plane[:-1], plane[-1]))

    def offer_start(self, plane: Hyperplane) -> None:
        """The user's plane, in the user's units."""
        feasible = self._original.is_feasible(plane)
        self.ledger.start = StartReport(self._original.objective(plane) if feasible else None, None, feasible)
        self._keep(plane)

    def set_bound(self, bound: float) -> None:
        self.ledger.set_bound(max(bound / self.factor, 0))


class FramedIncumbent(Incumbent):
    """For the plain problems. `problem` is the centred and scaled one that the methods work on."""

    _original: Separation

    def __init__(self, problem: Separation, ledger: Ledger, frame: Frame | None = None) -> None:
        super().__init__(problem, ledger)
        self.frame = frame or Frame.of(problem)
        self.problem, self.factor = self.frame.problem, self.frame.factor
        ledger.dropped_columns = getattr(problem, "dropped_columns", ())

    @property
    def vector(self) -> Floats:
        plane = self.plane or self.problem.trivial_plane()
        return np.append(plane.w, plane.b)

    def _keep(self, plane: Hyperplane) -> bool:
        if (better := super()._keep(plane)) and self._original.is_zero(plane, self.ledger.objective):
            self.ledger.set_bound(self.ledger.objective)
        return better

    def inward(self, plane: Hyperplane) -> Hyperplane:
        return self.frame.inward(plane)

    def offer(self, plane: Hyperplane) -> bool:
        return self._keep(self._original.polished(self.frame.outward(plane)))

    def set_bound(self, bound: float) -> None:
        best = self.ledger.best
        if best.hyperplane is None or not self._original.is_zero(best.hyperplane, self.ledger.objective):
            super().set_bound(self.problem.rounded_bound(bound))
