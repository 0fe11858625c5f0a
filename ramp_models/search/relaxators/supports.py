"""The search over supports: branch on whether a feature is chosen, and search each support that survives.

All the supports of a node lie within its chosen and its undecided features, so a bound for that superset holds for
every one of them. The kernel has the table's. This file adds conflict search's, where that pays.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ramp_backends.core.workers import Workspaces
from ramp_models.arrays import Floats, Integers
from ramp_models.problems.choices import Choices
from ramp_models.problems.region import Region
from ramp_models.search.points import Points
from ramp_models.search.relaxators import supports_kernel
from ramp_models.search.relaxators.box_geometry import FeatureSample
from ramp_models.search.relaxators.nodes import BOUND, CHOSEN, DECIDED, PRICE, REST, SIZE
from ramp_models.search.relaxators.plunge import (
    Join,
    Plunge,
    PlungeRelaxator,
    PlungeResult,
    Stack,
    new_plunge,
    run_kernel,
    within_limits,
)
from ramp_models.search.relaxators.supports_kernel import SupportWorkspace
from ramp_models.search.relaxators.supports_order import feature_order
from ramp_models.search.relaxators.supports_supersets import Floor, SupersetBound, has_a_count
from ramp_models.search.relaxators.table import SortedRows, sorted_rows
from ramp_models.states.plane import PlaneState

# These affect only speed.
_SUPPORT_WORK = 400_000  # Python's, to set up a support's search
_SUPERSET_WORK = 80_000  # the same for a superset's bound
_CELL_WORK = 20  # more for both, for each cell of the data on their features
_STEP_WORK = 15_000  # for a return from the kernel
_MOST_SUPERSET = 150  # features
_STAKE = 0.3  # of the work that pruning a superset would save, which may go into the attempt
_FLOOR_SHARE = 0.15  # of the work, until the floor is known
_TRIAL = 0.004  # of all the work, for each bound and size of superset that has not paid yet

SupportSearch = Callable[[Integers, float, Plunge], Stack]  # from a support's columns and price to its root


class ContinuousSupports:
    """A relaxator of its own for each support."""

    def __init__(
        self, points: Points, relaxator: Callable[[Points, float, FeatureSample | None], PlungeRelaxator]
    ) -> None:
        self._points = points
        self._relaxator = relaxator

    @cached_property
    def _sample(self) -> FeatureSample | None:
        return FeatureSample.of(self._points) if len(self._points.rows) else None

    def root(self, columns: Integers, price: float, plunge: Plunge) -> Stack:
        points = self._points.on_columns(columns).merged()
        points = replace(points, constant=points.constant + price)
        needed = points.without_idle_features()
        sample = self._sample.on_features(columns[:-1]) if self._sample and needed is points else None
        plunge.work += _SUPPORT_WORK + _CELL_WORK * len(self._points.rows) * len(columns)
        return self._relaxator(needed, plunge.cutoff, sample).root_stack()


class SupportRelaxator(PlungeRelaxator):
    """Seeks planes below the state's level whose features are among an allowed choice."""

    name = "search over supports"
    has_a_work_curve = False  # its work levels off once most supports are tried

    def __init__(self, state: PlaneState, points: Points, choices: Choices, search: SupportSearch) -> None:
        super().__init__(state)
        self._points = points
        self._choices = choices
        self._search = search
        self._level = state.level
        self._used = state.vector[:-1] != 0
        self._most_chosen = choices.most_chosen(state.above(state.level) - points.floor)
        self._workspaces: dict[int, SupportWorkspace] = Workspaces(self._workspace)
        self._floor = Floor(points)
        self._work = _SUPPORT_WORK
        self._settled = 1.0  # supports
        self._gains: dict[tuple[SupersetBound, bool], Floats] = defaultdict(self._first_gains)

    @cached_property
    def _order(self) -> Integers:
        """The features, and last b."""
        return np.append(feature_order(self._points, self._used, self._most_chosen), self._points.d)

    @cached_property
    def _sorted_rows(self) -> SortedRows:
        return sorted_rows(self._points.rows[:, self._order], self._points.error_costs)

    def _workspace(self) -> SupportWorkspace:
        order = self._order[:-1]
        choices = Choices(self._choices.prices[order], self._choices.matrix[:, order], self._choices.limits)
        return supports_kernel.new_workspace(self._sorted_rows, choices, self._points.floor, self._most_chosen)

    @cached_property
    def _superset_bounds(self) -> list[SupersetBound]:
        """The cheaper first: the count relaxation, and then the loss itself."""
        points = self._points
        counts = [points.count_relaxation()] if has_a_count(points) else []
        only_counts = not (points.has_core or points.loss.sloped or len(points.quotas))
        own = [points] if len(points.rows) and not (only_counts and counts) else []
        return [SupersetBound(relaxation) for relaxation in (*counts, *own)]

    @cached_property
    def _setups(self) -> Floats:
        """The work before a superset's first node, by its size."""
        sizes = np.arange(self._points.d + 1)
        return np.where(sizes <= _MOST_SUPERSET, _SUPERSET_WORK + _CELL_WORK * len(self._points.rows) * sizes, np.inf)

    def _first_gains(self) -> Floats:
        """By size: the work saved, less the work spent. A dear attempt has to wait for its share."""
        return np.asarray(_SUPERSET_WORK - self._setups)

    def _account(self, method: SupersetBound, plunge: Plunge) -> Floats:
        """What pays at a trial's low cutoff need not pay in the proof."""
        return self._gains[method, bool(plunge.cutoff < self.state.cutoff)]

    def _credits(self, method: SupersetBound, plunge: Plunge) -> Floats:
        return self._account(method, plunge) + _TRIAL * self._work

    def _columns(self, node: Floats) -> Integers:
        """Its superset's, and b's."""
        chosen = node[CHOSEN : CHOSEN + int(node[SIZE])].astype(np.int64)
        return np.sort(np.append(self._order[chosen], self._order[int(node[DECIDED]) :]))

    def _bound_superset(self, slot: int, node: Floats, plunge: Plunge) -> None:
        """Each bound is tried on the supersets of a size for as long as that pays."""
        workspace = self._workspaces[slot]
        undecided = self._points.d - int(node[DECIDED])
        size = int(node[SIZE]) + undecided
        price = node[PRICE] + (workspace.least_price_from[int(node[DECIDED])] if undecided else 0.0)
        for method in self._superset_bounds:
            credit = self._credits(method, plunge)[size]
            if credit < 0 or node[BOUND] >= plunge.cutoff or not within_limits(plunge):
                continue
            count = supports_kernel.support_count(workspace, node, float(plunge.cutoff))
            saving = count * self._work / self._settled
            work = min(_STAKE * saving, credit + _SUPPORT_WORK, plunge.work_limit)
            cutoff = plunge.cutoff - price
            attempt = new_plunge(cutoff, cutoff, int(work), plunge.node_limit - plunge.nodes)
            rest = method.bound(slot, self._columns(node), attempt)
            pruned = rest >= cutoff
            node[REST] = max(node[REST], rest)
            node[BOUND] = max(node[BOUND], plunge.cutoff if pruned else rest + price)
            spent = int(attempt.work + self._setups[size])
            self._account(method, plunge)[size] += saving * pruned - spent
            self._settled += count * pruned
            plunge.work += spent
            plunge.nodes += attempt.nodes

    def _raise_floor(self, plunge: Plunge) -> None:
        """Under prices, it cuts off the large supports, which take the longest."""
        work = min(_FLOOR_SHARE * self._work - self._floor.work, plunge.work_limit / 2)
        if self._choices.prices.any() and work > self._setups[-1]:
            plunge.work += self._floor.advance(int(work), self.state.cutoff)

    def _held_at(self, bound: float, price: float, result: PlungeResult) -> PlungeResult:
        """A support's nodes keep its own bound, so that it is finished, and its memory freed, before others begin."""
        for stack in result.open:
            stack.nodes[:, BOUND] = bound
        stacks = [replace(stack, explore=partial(self._resume, stack.explore, price)) for stack in result.open]
        return PlungeResult(stacks, result.offer, [partial(self._joined, bound, price, join) for join in result.joins])

    def _joined(self, bound: float, price: float, join: Join) -> list[Stack]:
        return self._held_at(bound, price, PlungeResult(join())).open

    def _resume(
        self,
        explore: Callable[[int, Floats, Plunge], PlungeResult],
        price: float,
        slot: int,
        nodes: Floats,
        plunge: Plunge,
    ) -> PlungeResult:
        self._raise_floor(plunge)
        if self._floor.value + price >= plunge.cutoff:
            return PlungeResult()
        result = self._held_at(float(nodes[:, BOUND].min()), price, explore(slot, nodes, plunge))
        self._work += int(plunge.work)
        return result

    def _search_support(self, slot: int, node: Floats, plunge: Plunge) -> PlungeResult:
        root = self._search(self._columns(node), float(node[PRICE]), plunge)
        stacks = [root] if len(root.nodes) else []
        offer = None
        joins: list[Join] = []
        while stacks and within_limits(plunge):
            stack = stacks.pop()
            result = stack.explore(slot, stack.nodes, plunge)
            stacks += [left for left in result.open if len(left.nodes)]
            offer = result.offer
            joins += result.joins
        return self._held_at(float(node[BOUND]), float(node[PRICE]), PlungeResult(stacks, offer, joins))

    def _branch(self, slot: int, nodes: Floats, plunge: Plunge) -> Floats:
        workspace = self._workspaces[slot]
        workspace.wanted[:] = np.any([self._credits(method, plunge) >= 0 for method in self._superset_bounds], axis=0)
        workspace.settled[0] = 0
        floor = self._floor.value
        nodes = run_kernel(lambda *_: supports_kernel.explore(workspace, floor, plunge), workspace, nodes, plunge)
        self._settled += float(workspace.settled[0])
        return nodes

    def explore(self, slot: int, nodes: Floats, plunge: Plunge) -> PlungeResult:
        """It ends at the first support that outlasts the plunge."""
        self._raise_floor(plunge)
        nodes = nodes.copy()
        begun = PlungeResult()
        while len(nodes) and not (begun.open or begun.joins) and within_limits(plunge):
            before = int(plunge.work)
            node = nodes[-1]
            node[BOUND] = max(node[BOUND], self._floor.value + node[PRICE])
            self._bound_superset(slot, node, plunge)
            if node[BOUND] >= plunge.cutoff:
                nodes = nodes[:-1]
            elif node[DECIDED] == self._points.d:
                nodes = nodes[:-1]
                begun = self._search_support(slot, node, plunge)
            else:
                nodes = self._branch(slot, nodes, plunge)
            plunge.work += _STEP_WORK
            self._work += int(plunge.work) - before
        return replace(begun, open=[Stack(self.explore, nodes), *begun.open])

    def root_stack(self) -> Stack:
        """From a workspace of its own, as another tree's job may be running."""
        workspace = self._workspace()
        plunge = new_plunge(math.inf, math.inf, 0, 0)
        if not self._choices.cannot_hold:
            supports_kernel.push_roots(workspace, plunge)
        return Stack(self.explore, workspace.stack[: plunge.top].copy())

    def hull(self, stacks: list[Stack]) -> Region:
        return self._points.region(self._level)
