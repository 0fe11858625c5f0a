"""The open nodes of one search, between dives."""

import heapq
import itertools
import math

from ramp_models.search.dive import Batch, Search

_MOST_BYTES = 200_000_000


class Tree:
    """Dives start from the weakest bound. Once memory is short they start from the newest nodes, which frees it."""

    def __init__(self, search: Search) -> None:
        self.search, self.work, self.floor = search, 0, math.inf
        self._heap: list[tuple[float, int, Batch]] = []
        self._overflow: list[tuple[float, int, Batch]] = []
        self._diving: dict[int, tuple[float, int, Batch]] = {}
        self._tickets, self._bytes = itertools.count(), 0
        self.begun = False  # a search that never gets a turn costs nothing to set up

    def _push(self, batch: Batch) -> None:
        self._bytes += batch.nodes.nbytes + 400
        entry = (float(batch.nodes[:, 0].min()), -next(self._tickets), batch)
        if self._bytes < _MOST_BYTES:
            heapq.heappush(self._heap, entry)
        else:
            self._overflow.append(entry)

    def add(self, batches: list[Batch]) -> None:
        """The bottom of a stack has the largest subtrees, so it is split the finest."""
        for batch in batches:
            start = 0
            while start < len(batch.nodes):
                end = 3 * start + 1
                self._push(Batch(batch.explore, batch.nodes[start:end].copy()))
                start = end

    @property
    def waiting(self) -> bool:
        return bool(self._heap or self._overflow or not self.begun)

    @property
    def finished(self) -> bool:
        return not self.waiting and not self._diving

    def begin(self) -> None:
        if not self.begun:
            self.add(self.search.roots())
            self.begun = True

    def take(self, slot: int) -> Batch:
        self.begin()
        self._diving[slot] = self._overflow.pop() if self._overflow else heapq.heappop(self._heap)
        return self._diving[slot][2]

    def give_back(self, slot: int, batches: list[Batch]) -> None:
        self.add(batches)
        self._bytes -= self._diving.pop(slot)[2].nodes.nbytes + 400

    @property
    def open_bound(self) -> float:
        entries = itertools.chain(self._heap[:1], self._overflow, self._diving.values())
        return min((entry[0] for entry in entries), default=math.inf if self.begun else 0.0)

    @property
    def bound(self) -> float:
        return min(self.floor, self.open_bound)

    def open_batches(self) -> list[Batch]:
        self.begin()
        return [entry[2] for entry in itertools.chain(self._heap, self._overflow, self._diving.values())]
