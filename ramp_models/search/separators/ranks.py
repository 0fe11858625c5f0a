"""Rank inequalities: every feasible plane misclassifies at least a known weight within a set of points."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from ramp_backends.core.debug import DebugSolutionLost
from ramp_models.arrays import Floats, Integers
from ramp_models.hyperplane import Hyperplane
from ramp_models.kernels.conflicts import incidence
from ramp_models.states.plane import PlaneState

MOST_CUTS = 300  # handed to an engine, which keeps the model within the free licences


class Rank(NamedTuple):
    points: Integers
    weight: float


@runtime_checkable
class RankSource(Protocol):
    """A task whose bound is made of ranks."""

    def ranks(self) -> list[Rank]: ...


def rank_cuts(state: PlaneState, sources: list[RankSource]) -> tuple[sparse.csr_array, Floats] | None:
    """The strongest ranks: their sets, and their weights."""
    count = state.problem.n
    ranks = [rank for source in sources for rank in source.ranks() if rank.weight > 0]
    ranks = sorted(ranks, key=lambda rank: -rank.weight)[: min(30 + count // 10, MOST_CUTS)]
    if not ranks:
        return None
    members = incidence([rank.points for rank in ranks], count)
    weights = np.array([rank.weight for rank in ranks])
    if state.debug is not None and isinstance(state.debug.point, Hyperplane):
        wrong = state.problem.margins(state.inward(state.debug.point)) <= 1e-9
        if np.any(members @ (wrong * state.problem.weights) < weights * (1 - 1e-9)):
            raise DebugSolutionLost("a rank cut cuts the debug solution off")
    return members, weights
