"""The one shape of everything that raises the bound: it hands out short jobs, and says what more work would bring."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from ramp_models.arrays import Integers
from ramp_models.incumbent import FramedIncumbent
from ramp_models.ledger import Ledger
from ramp_models.problems import Separation


@dataclass(frozen=True)
class Turn:
    """What one job may use: a thread's workspaces, work and nodes. `horizon` is the work that its method has left."""

    slot: int
    work: int
    nodes: int
    horizon: float


@dataclass(frozen=True)
class Effort:
    work: int
    nodes: int = 1


# A job runs on any thread and changes nothing that is shared. It gives the step that the main thread then takes.
Job = Callable[[], Callable[[], Effort]]
Rank = tuple[Integers, float]  # some points, and a weight of them that every feasible plane gets wrong


def followed(job: Job, step: Callable[[Effort], None]) -> Job:
    """The job, with one more step for the main thread."""

    def run() -> Callable[[], Effort]:
        first = job()

        def both() -> Effort:
            step(effort := first())
            return effort

        return both

    return run


@dataclass(frozen=True)
class Goal:
    """What is to be proved: that nothing beats the incumbent by more than `gap`, or lies below a `given` cutoff."""

    incumbent: FramedIncumbent
    gap: float
    given: float | None = None

    def beside(self, problem: Separation, gap: float) -> "Goal":
        """The goal for another problem on these features, from the same plane."""
        incumbent = FramedIncumbent(problem, Ledger("native", gap=gap))
        if self.incumbent.plane is not None:
            incumbent.offer(incumbent.inward(self.incumbent.plane))
        return Goal(incumbent, gap)

    @cached_property
    def whole(self) -> bool:
        """Whether the objective counts points, so that a bound may be rounded up."""
        return self.incumbent.problem.counts_whole_points

    def rounded(self, bound: float) -> float:
        return self.incumbent.problem.rounded_bound(bound) if self.whole else bound

    def cutoff_for(self, aim: float) -> float:
        """The least cutoff that proves `aim`. Where the objective counts points, that is just above one point less."""
        return math.ceil(aim - 1e-4) - 1 + 1e-3 if self.whole and aim < 1e5 else aim

    @property
    def cutoff(self) -> float:
        level = self.incumbent.level
        # Half of the gap is kept back, so that the answer is well within it.
        own = min(level * (1 - self.gap / 2), self.cutoff_for(level))
        return own if self.given is None else min(own, self.given + 1e-6 * abs(self.given))

    def met_by(self, bound: float) -> bool:
        return self.rounded(bound) >= self.cutoff


class Method(ABC):
    """Values are in the units of its goal's frame."""

    name: str
    work = 0
    running = 0  # jobs
    spent = False  # whether it has nothing more to give

    @property
    @abstractmethod
    def bound(self) -> float: ...

    @abstractmethod
    def _job(self, turn: Turn) -> Job | None: ...

    def job(self, turn: Turn) -> Job | None:
        """None where it must wait for a running job, or has too little work left for a gain."""
        job = None if self.spent else self._job(turn)
        self.running += job is not None
        return job and followed(job, self._count)

    def _count(self, effort: Effort) -> None:
        self.work, self.running = self.work + effort.work, self.running - 1

    def forecast(self, work: float) -> float:
        """A guess at the bound once it has had this much work in all. It only steers the sharing."""
        return self.bound

    def ranks(self) -> list[Rank]:
        return []
