"""The set-cover relaxation: a plane loses a point of each conflict, so a fractional packing of them bounds a count.

It suits sparse and binary features, whose conflicts are small and many. The smaller the penalty, the more sets
conflict. So a tree splits first the penalty's range and then points, and always works on its weakest node.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ramp_backends.core.task import Budget, Effort, Role
from ramp_backends.core.tree import Batch, NodeResult, Relaxator, Tree
from ramp_models.arrays import Floats, Integers
from ramp_models.kernels.conflicts import incidence
from ramp_models.kernels.packing import balance
from ramp_models.problems import LossSum
from ramp_models.problems.region import KEPT, OUTLIER, UNDECIDED
from ramp_models.search.relaxators.cover_separation import (
    MOST_STRICTNESS,
    USUAL_STRICTNESS,
    Conflict,
    ConflictSeparator,
)
from ramp_models.search.separators.ranks import Rank
from ramp_models.states.plane import PlaneState

# These affect only speed and memory.
_MOST_POINTS = 2000
_MOST_FEATURES = 200
_MOST_POOL_ENTRIES = 4_000_000
_ROUNDS = 3  # in a visit to a node
_ATTEMPTS = 10  # at a new conflict, in a round
_RECALLED = 100  # conflicts from the pool, in a round
_PASSES = 20  # of coordinate ascent
_STIFFNESS = 0.2  # of its augmented Lagrangian
_FIRST_VISITS = 20  # these say little of what is to come
_MOST_IDLE_VISITS = 20  # in a row, to nodes with no gain and nothing to split
_STALLED = 0.05  # a visit that gains fewer ordinary points than this ends in a split
_WORTH_A_SPLIT = 0.35  # of the penalty's range, in ordinary points
_STEP_WORK = 300_000  # Python's
_MOST_SEPARATING = 20_000_000  # work in a round, which keeps a visit short


@dataclass(frozen=True)
class _ConflictPool:
    """It only grows, so a conflict keeps its number."""

    members: sparse.csr_array
    penalties: Floats

    def joined(self, conflicts: list[Conflict]) -> "_ConflictPool":
        if not conflicts:
            return self
        new = incidence([conflict.points for conflict in conflicts], self.members.shape[1])
        penalties = np.append(self.penalties, [conflict.penalty for conflict in conflicts])
        return _ConflictPool(sparse.vstack([self.members, new], format="csr"), penalties)


@dataclass(frozen=True)
class _CoverNode:
    """The planes that agree with `decisions`, and have `least_penalty <= penalty < most_penalty`."""

    decisions: np.ndarray
    least_penalty: float
    most_penalty: float
    errors: float  # at most the weight that they lose
    packed: Integers  # conflicts of the pool
    shares: Floats  # of those
    prices: Floats  # the covering LP's solution, where positive
    strictness: float = MOST_STRICTNESS


class _Visit:
    """Some rounds on one node. Each recalls light conflicts from the pool, separates new ones, and packs them again."""

    def __init__(self, node: _CoverNode, pool: _ConflictPool, capacities: Floats) -> None:
        self.node = node
        self._pool = pool
        self._lost = node.decisions == OUTLIER
        self._capacities = np.where(node.decisions == KEPT, 1e9, capacities)
        self._usable = (pool.penalties >= node.most_penalty) & (pool.members @ self._lost == 0)
        still = self._usable[node.packed]
        self.numbers = node.packed[still]  # in the pool; new ones count down from -1
        self.shares = node.shares[still]
        self._members = pool.members[self.numbers]
        self.prices = node.prices.copy()
        self.found: list[Conflict] = []
        self.total = 0.0
        self.strictness = node.strictness
        self.work = _STEP_WORK

    def _add(self, numbers: Integers, members: sparse.csr_array) -> None:
        self.numbers = np.append(self.numbers, numbers)
        self.shares = np.append(self.shares, np.zeros(len(numbers)))
        self._members = sparse.vstack([self._members, members], format="csr")

    def _recall(self) -> None:
        weights = np.where(self._usable, self._pool.members @ np.maximum(self.prices, 0), np.inf)
        weights[self.numbers[self.numbers >= 0]] = np.inf
        light = np.flatnonzero(weights < 1.02)
        light = light[np.argsort(weights[light])[:_RECALLED]]
        self._add(light, self._pool.members[light])
        self.work += _STEP_WORK + self._pool.members.nnz

    def _separate(self, separator: ConflictSeparator) -> None:
        """A find raises its points' prices at once, which steers the separator elsewhere."""
        prices = np.where(self._lost, 100, np.maximum(self.prices, 0))
        before = len(self.found)
        most_work = separator.work + _MOST_SEPARATING
        for _ in range(_ATTEMPTS):
            if separator.work > most_work:
                break
            conflict = separator.attempt(prices, self.node.most_penalty)
            if conflict is not None:
                free = conflict.points[self.node.decisions[conflict.points] != KEPT]
                prices[free] += (1 - prices[free].sum()) / len(conflict.points)
                self.found.append(conflict)
        members = incidence([conflict.points for conflict in self.found[before:]], len(prices))
        self._add(-1 - np.arange(before, len(self.found)), members)

    def _pack(self) -> None:
        """Shares that overload a point are scaled down, so the total holds wherever the ascent stops."""
        members = self._members
        capacities = self._capacities
        ends = members.indptr.astype(np.int64)
        points = members.indices.astype(np.int64)
        for _ in range(2):
            loads = np.bincount(points, np.repeat(self.shares, np.diff(ends)), len(capacities))
            self.prices = np.clip(self.prices, 0, 1) + _STIFFNESS * (loads - capacities)
            balance(ends, points, self.shares, self.prices, _STIFFNESS, _PASSES)
        if len(self.shares):
            overloads = np.bincount(points, np.repeat(self.shares, np.diff(ends)), len(capacities)) / capacities
            total = (self.shares / np.maximum(np.maximum.reduceat(overloads[points], ends[:-1]), 1)).sum()
            kept_whole = not np.all(members @ (self.node.decisions != KEPT))
            self.total = math.inf if kept_whole else max(self.total, float(total) * (1 - 1e-10))
        self.work += _STEP_WORK + 3 * _PASSES * members.nnz

    def run(self, separator: ConflictSeparator) -> None:
        before = separator.work
        separator.strictness = self.node.strictness
        for _ in range(_ROUNDS):
            self._recall()
            self._pack()
            self._separate(separator)
        self._pack()
        self.work += separator.work - before
        self.strictness = separator.strictness


class CoverRelaxator(Relaxator[_CoverNode, _Visit]):
    """For a loss that counts points. Rows on (w, b) and a budget are left out, which only relaxes the problem."""

    name = "overlapping conflicts"

    def __init__(self, state: PlaneState, seed: int) -> None:
        assert isinstance(state.problem, LossSum)
        self._state = state
        self._seed = seed
        self.problem = state.problem
        self._separators: dict[int, ConflictSeparator] = {}
        self._idle_visits = 0
        self.visits = 0

    @cached_property
    def pool(self) -> _ConflictPool:
        return _ConflictPool(incidence([], self.problem.n), np.empty(0))

    @cached_property
    def _unit(self) -> float:
        """An ordinary point's weight."""
        return float(np.median(self.problem.weights))

    @cached_property
    def _capacities(self) -> Floats:
        return np.minimum(self.problem.weights / self._unit, 1e6)

    def _batch(self, node: _CoverNode) -> Batch[_CoverNode]:
        problem = self.problem
        whole = node.errors < 1e5 and np.all(problem.weights % 1 == 0)
        errors = math.ceil(node.errors - 1e-4) if whole else node.errors
        estimate = node.least_penalty + problem.C * node.errors
        return Batch(node, node.least_penalty + problem.C * errors, 2 * node.prices.nbytes, estimate)

    def roots(self) -> list[Batch[_CoverNode]]:
        count = self.problem.n
        undecided = np.full(count, UNDECIDED, dtype=np.int8)
        nothing = np.empty(0, dtype=np.int64)
        return [self._batch(_CoverNode(undecided, 0.0, math.inf, 0.0, nothing, np.empty(0), np.zeros(count)))]

    def process(self, batches: list[Batch[_CoverNode]], cutoff: float, budget: Budget) -> _Visit:
        if budget.slot not in self._separators:
            self._separators[budget.slot] = ConflictSeparator(self.problem, self._seed + budget.slot)
        visit = _Visit(batches[0].nodes, self.pool, self._capacities)
        visit.run(self._separators[budget.slot])
        return visit

    def _halves(self, node: _CoverNode) -> list[_CoverNode]:
        least = node.least_penalty
        most = min(node.most_penalty, self._state.cutoff)
        middle = max(math.sqrt(least * most), most / 4)
        worthwhile = _WORTH_A_SPLIT * self._unit * self.problem.C < middle - least < math.inf
        if not (self.problem.penalty_term.degree and worthwhile):
            return []
        lower = replace(node, most_penalty=middle, strictness=min(node.strictness, USUAL_STRICTNESS))
        return [replace(node, least_penalty=middle), lower]

    def _branches(self, node: _CoverNode) -> list[_CoverNode]:
        cover = np.clip(node.prices, 0, 1)
        doubts = np.where(node.decisions == UNDECIDED, cover * (1 - cover) * self._capacities, 0)
        point = np.argmax(doubts)
        if not doubts[point] > 1e-3:
            return []
        children = [replace(node, decisions=node.decisions.copy()) for _ in range(2)]
        children[0].decisions[point] = OUTLIER
        children[1].decisions[point] = KEPT
        return children

    def commit(self, visit: _Visit) -> NodeResult[_CoverNode]:
        old = visit.node
        used = visit.shares > 0
        numbers = visit.numbers[used]
        new = numbers < 0
        known = len(self.pool.penalties)
        self.pool = self.pool.joined([visit.found[-1 - number] for number in numbers[new]])
        numbers[new] = np.arange(known, len(self.pool.penalties))
        lost = float(self.problem.weights @ (old.decisions == OUTLIER))
        errors = max(lost + self._unit * visit.total, old.errors)
        node = replace(old, errors=errors, packed=numbers, shares=visit.shares[used])
        node = replace(node, prices=visit.prices, strictness=visit.strictness)
        stalled = errors < old.errors + _STALLED * self._unit
        children = self._halves(node) or (self._branches(node) if stalled else [])
        self.visits += 1
        self._idle_visits = self._idle_visits + 1 if stalled and not children else 0
        self.exhausted |= self.pool.members.nnz > _MOST_POOL_ENTRIES or self._idle_visits > _MOST_IDLE_VISITS
        return NodeResult([self._batch(child) for child in children or [node]], Effort(visit.work, nodes=1))


class CoverTree(Tree[_CoverNode]):
    """It finds no planes, so it serves as a bound."""

    role = Role.BOUND
    relaxator: CoverRelaxator

    def review(self) -> None:
        super().review()
        if self.relaxator.visits >= _FIRST_VISITS:
            self.curve.note(self.work, self.bound)

    def ranks(self) -> list[Rank]:
        """The first of the conflicts that no plane at all can keep."""
        members = self.relaxator.pool.members
        exact = np.flatnonzero(self.relaxator.pool.penalties == math.inf)[:1000]
        conflicts = (members.indices[members.indptr[k] : members.indptr[k + 1]] for k in exact)
        return [Rank(points, float(self.relaxator.problem.weights[points].min())) for points in conflicts]


def cover_tree(state: PlaneState, seed: int) -> CoverTree | None:
    small = state.problem.n <= _MOST_POINTS and state.problem.d <= _MOST_FEATURES
    return CoverTree(CoverRelaxator(state, seed), state) if small else None
