"""The count relaxation: if every plane gets a weight r wrong, the losses sum to at least `conflict_cost * r`.

So any bound on the LSP of the same points bounds the other losses. The derivation moves b, so it has no rows on (w, b).
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ramp_backends.core.task import Budget, Job, Task
from ramp_models.problems import LinearSeparation, LossSum
from ramp_models.search.separators.ranks import Rank, RankSource
from ramp_models.states.plane import PlaneState


class CountRelaxation:
    """Several bounds share its state, and so its incumbent."""

    def __init__(self, whole: PlaneState) -> None:
        assert isinstance(whole.problem, LossSum)
        self.whole = whole
        self.problem = whole.problem
        self.rate = self.problem.C * self.problem.loss.conflict_cost

    @cached_property
    def state(self) -> PlaneState:
        problem = self.problem
        budget = problem.max_features or None  # a recognised model may allow no feature at all
        errors = LinearSeparation(problem.X, problem.y, weights=problem.weights, max_features=budget)
        state = self.whole.beside(errors.replace(origin=problem.origin))
        state.offer(errors.trivial_plane())
        return state


class OnTheCount(Task):
    """Another bound, on the count relaxation. `build` makes it when it first gets a job."""

    def __init__(self, name: str, relaxation: CountRelaxation, build: Callable[[PlaneState], Task | None]) -> None:
        super().__init__(relaxation.whole)
        self.name = f"{name} on the count of errors"
        self._relaxation = relaxation
        self._build = build
        self._inner: Task | None = None

    @property
    def _errors(self) -> float:
        return self._relaxation.state.rounded(max(self._inner.bound, 0.0)) if self._inner else 0.0

    @property
    def bound(self) -> float:
        return self._relaxation.rate * self._errors

    def forecast(self, work: float) -> float:
        if self._inner is None:
            return self.state.cutoff
        return self._relaxation.rate * self._inner.forecast(work)

    def ranks(self) -> list[Rank]:
        parts: list[Rank] = self._inner.ranks() if isinstance(self._inner, RankSource) else []
        return [*parts, Rank(np.arange(self._relaxation.problem.n), self._errors)]

    def prepare(self, budget: Budget) -> Job[Any] | None:
        self._inner = self._inner or self._build(self._relaxation.state)
        job = self._inner.next_job(budget) if self._inner else None
        self.review()
        return job

    def review(self) -> None:
        self.finished = self._inner is None or self._inner.finished
