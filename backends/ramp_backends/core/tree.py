"""The one queue of open nodes. What a node is, and how it is bounded and branched on, is its relaxator's business."""

import heapq
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from ramp_backends.core.state import SolveState
from ramp_backends.core.task import Budget, Effort, Job, Output, Role, Task

Nodes = TypeVar("Nodes")

_MOST_BYTES = 200_000_000
_ENTRY_BYTES = 400


@dataclass(frozen=True)
class Batch(Generic[Nodes]):
    """One or more open nodes, which the tree does not look into."""

    nodes: Nodes
    bound: float  # the least of theirs
    size: int = 0  # in bytes
    estimate: float = 0.0  # of two with the same bound the lower goes first, or else the newer


@dataclass(frozen=True)
class NodeResult(Generic[Nodes]):
    """Each point of the processed nodes is in `open`, or is worth at least the cutoff, or at least `dropped`."""

    open: Sequence[Batch[Nodes]]
    effort: Effort
    dropped: float = math.inf


class Relaxator(ABC, Generic[Nodes, Output]):
    """Bounds nodes and branches on them. It owns no queue, so that it can serve several trees."""

    name: str
    setup_work = 0  # as a task's
    has_a_work_curve = True  # whether trials at lower cutoffs foretell the work of its proof
    exhausted = False  # whether its trees should give up
    travels = False  # whether a copy of it on another machine can process its nodes

    @abstractmethod
    def roots(self) -> Sequence[Batch[Nodes]]:
        """Nodes that between them hold an optimum."""

    @abstractmethod
    def process(self, batches: list[Batch[Nodes]], cutoff: float, budget: Budget) -> Output:
        """On any thread. The batches come with the weakest bound first."""

    @abstractmethod
    def commit(self, output: Output) -> NodeResult[Nodes]:
        """On the main thread: offer the points that were found, and say what is left."""

    def batches_wanted(self, first: Batch[Nodes], waiting: int, budget: Budget) -> float:
        """How many one job should take, with this one, while that many others wait."""
        return 1

    def priority(self, cutoff: float) -> float:
        """As a task's."""
        return 1.0

    def interrupt(self) -> None:
        """As a task's."""


class _Entry(NamedTuple):
    bound: float
    estimate: float
    age: int
    batch: Batch[Any]


class Tree(Task, Generic[Nodes]):
    """Jobs start from the weakest bound. Once memory is short they start from the newest nodes, which frees it.

    Nodes are pruned at the state's cutoff, or at `trial_cutoff` if that is less. The latter may be lowered on the way.
    """

    role = Role.PROOF

    def __init__(self, relaxator: Relaxator[Nodes, Any], state: SolveState, trial_cutoff: float = math.inf) -> None:
        super().__init__(state)
        self.relaxator = relaxator
        self.name = relaxator.name
        self.setup_work = relaxator.setup_work
        self.trial_cutoff = trial_cutoff
        self.dropped = math.inf  # bounds the nodes that were given up without reaching the cutoff
        self._pruned = math.inf  # bounds those that reached it, should the cutoff rise again
        self._heap: list[_Entry] = []
        self._overflow: list[_Entry] = []
        self._in_process: dict[int, list[_Entry]] = {}  # by slot
        self._age = 0
        self._bytes = 0
        self._begun = False  # a tree that never gets a job costs nothing to set up

    @property
    def cutoff(self) -> float:
        return min(self.trial_cutoff, self.state.cutoff)

    @property
    def priority(self) -> float:
        return self.relaxator.priority(self.state.cutoff)

    @property
    def _open_bound(self) -> float:
        entries = itertools.chain(self._heap[:1], self._overflow, *self._in_process.values())
        return min((entry.bound for entry in entries), default=math.inf if self._begun else -math.inf)

    @property
    def bound(self) -> float:
        return min(self.dropped, self._pruned, self._open_bound, self.cutoff)

    def open_batches(self) -> list[Batch[Nodes]]:
        self._begin()
        cutoff = self.cutoff
        entries = itertools.chain(self._heap, self._overflow, *self._in_process.values())
        return [entry.batch for entry in entries if entry.bound < cutoff]

    def _begin(self) -> None:
        if not self._begun:
            self._push(self.relaxator.roots())
            self._begun = True

    def _push(self, batches: Sequence[Batch[Nodes]]) -> None:
        for batch in batches:
            self._age -= 1
            entry = _Entry(batch.bound, batch.estimate, self._age, batch)
            self._bytes += batch.size + _ENTRY_BYTES
            if self._bytes < _MOST_BYTES:
                heapq.heappush(self._heap, entry)
            else:
                self._overflow.append(entry)

    def _pop(self, cutoff: float) -> _Entry | None:
        if self._overflow:
            return self._overflow.pop()
        return heapq.heappop(self._heap) if self._heap and self._heap[0].bound < cutoff else None

    def prepare(self, budget: Budget) -> Job[Any] | None:
        self._begin()
        cutoff = self.cutoff
        first = None if self.relaxator.exhausted else self._pop(cutoff)
        if first is None:
            self.review()
            return None
        entries = [first]
        # While the nodes are too few to go round, a short job soon gives more of them.
        budget = budget.shortened((1 + len(self._heap) + len(self._overflow)) / budget.workers)
        wanted = self.relaxator.batches_wanted(first.batch, len(self._heap), budget)
        while len(entries) < wanted and (entry := self._pop(cutoff)):
            entries.append(entry)
        self._in_process[budget.slot] = entries
        self._pruned = min(self._pruned, cutoff)
        batches = [entry.batch for entry in entries]
        run = partial(self.relaxator.process, batches, cutoff, budget)
        return Job(run, partial(self._commit, budget.slot), self.relaxator if self.relaxator.travels else None)

    def _commit(self, slot: int, output: Any) -> Effort:
        result = self.relaxator.commit(output)
        self.name = self.relaxator.name
        self.dropped = min(self.dropped, result.dropped)
        self._push(result.open)
        for entry in self._in_process.pop(slot):
            self._bytes -= entry.batch.size + _ENTRY_BYTES
        return result.effort

    def review(self) -> None:
        self.finished = not self._in_process and (self.relaxator.exhausted or self._open_bound >= self.cutoff)

    def interrupt(self) -> None:
        self.relaxator.interrupt()
