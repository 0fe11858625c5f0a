"""Lp separation as a polytope of directions, for the heuristic and the exact search alike."""

from typing import Self, cast

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.hyperplane import Hyperplane
from ramp_models.incumbent import FramedIncumbent
from ramp_models.kernels.gauge import new_gauge, support, with_own_memory
from ramp_models.kernels.polytope import CUTS, WORK, Polytope, maximise, new_polytope
from ramp_models.problems import NormSeparation
from ramp_models.problems.base import dense

REACH = 300.0  # the artificial box, in units of the incumbent's norm
_SLICE = 50_000_000  # work between looks at the clock


class DirectionSpace:
    """The polytope `g(w) <= level`, over the usable columns, where `level` is the incumbent's value at the outset.

    A point of norm r in it is a plane of objective `level / r`. With `turned`, which only p = 2 allows, the first
    axis is the incumbent and the others follow the data's principal directions.
    """

    def __init__(self, incumbent: FramedIncumbent, turned: bool = False) -> None:
        self._incumbent = incumbent
        problem = self.problem = cast(NormSeparation, incumbent.problem)
        X = dense(problem.X) if problem.usable.all() else dense(problem.X)[:, problem.usable]
        self.width, self.level = X.shape[1], incumbent.level or 1.0  # at 0 nothing is left to search
        self.axes = np.eye(problem.d)[:, problem.usable]
        if turned:
            principal = np.linalg.eigh(np.atleast_2d(np.cov(X.T)))[1]
            w = self.best_direction()
            rest = np.delete(principal, np.argmax(np.abs(w @ principal)), axis=1)
            turn = np.linalg.qr(np.column_stack([w, rest]))[0]
            X, self.axes = X @ turn, self.axes @ turn
        self._gauge = new_gauge(X, problem.y, problem.weights / self.level)
        spread = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
        self.units = np.linalg.norm(spread * self.best_direction()) / spread
        self._gauge.blocks[:] *= self.units[:, None]
        self.lp = self.new_polytope()

    @classmethod
    def settled(cls, incumbent: FramedIncumbent) -> Self:
        """The space of an incumbent that is near a local optimum, so that the artificial box is far away."""
        while True:
            space = cls(incumbent)
            space.descend(space.best_direction(), 1e-3)
            if not space.outgrown or incumbent.ledger.proved:
                return space

    def new_polytope(self, like: Polytope | None = None) -> Polytope:
        """A workspace for one thread, with the cuts of `like`."""
        gauge = with_own_memory(self._gauge)
        lp = new_polytope(gauge, self.units, int(np.clip(self.problem.n // 8, 24 * self.width, 200 * self.width)))
        lp.lower[:], lp.upper[:] = -REACH / self.units, REACH / self.units
        if like is not None:
            lp.cuts[:], lp.inverse_lengths[:], lp.counters[CUTS] = like.cuts, like.inverse_lengths, like.counters[CUTS]
        return lp

    @property
    def outgrown(self) -> bool:
        """Whether the incumbent has improved so much that the artificial box may bind."""
        return self._incumbent.level * REACH < 10 * self.level

    def best_direction(self) -> Floats:
        w = self._incumbent.vector[:-1] @ self.axes
        return w / self.problem.norm(w)

    def offer(self, lp: Polytope) -> bool:
        """Give the incumbent the best point that this workspace has met."""
        if lp.best[-1] * self._incumbent.level <= self.level * (1 + 1e-12):
            return False
        u = lp.best[:-1] / lp.best[-1]
        offset = support(lp.gauge, u, np.empty(self.width))
        lp.best[-1] = 0
        return self._incumbent.offer(Hyperplane(self.axes @ (u * self.units), offset))

    def extent(self, direction: Floats, tolerance: float, enough: float = -np.inf) -> float:
        """An upper bound on `direction @ w` over the polytope, within `tolerance` unless it is below `enough`."""
        lp = self.lp
        lp.objective[:] = direction * self.units
        for _ in range(40):
            limit = lp.counters[WORK] + _SLICE
            bound = maximise(lp, self.problem.q, enough, tolerance, limit)
            self.offer(lp)
            if lp.counters[WORK] < limit or self._incumbent.ledger.out_of_time:
                break
        return bound

    def farthest(self, direction: Floats, tolerance: float, only_if_better: bool = False) -> Floats:
        self.extent(
            direction, tolerance, self.level / max(self._incumbent.level, 1e-300) if only_if_better else -np.inf
        )
        return self.lp.inner * self.units if self.lp.inner.any() else direction

    def descend(self, w: Floats, tolerance: float) -> None:
        """Follow the norm's tangents from w to a local optimum."""
        reached, ledger, limit = 0.0, self._incumbent.ledger, self.lp.counters[WORK] + 40 * _SLICE
        while self.lp.counters[WORK] < limit:
            if self.outgrown or ledger.out_of_time or ledger.objective <= ledger.best.bound:
                break
            w = self.farthest(tangent := self.problem.tangent(w), tolerance)
            length = self.problem.norm(w)
            if length <= reached * (1 + tolerance) or np.array_equal(tangent, self.problem.tangent(w)):
                break
            reached = length

    def refit(self) -> None:
        self.descend(self.best_direction(), 1e-7)

    def cuts(self, most: int) -> Floats:
        """The pooled cuts that are highest at the incumbent, as rows with `g(w) >= cut @ w`."""
        cuts = self.level * (self.lp.cuts[:, : self.lp.counters[CUTS]].T / self.units) @ self.axes.T
        return np.asarray(cuts[np.argsort(-cuts @ self._incumbent.vector[:-1])[:most]])
