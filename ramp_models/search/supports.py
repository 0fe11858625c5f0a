"""The search under a budget of features: branch on whether a feature may be used, and search each support.

The features are taken in order of promise. A node is its bound, how many of them have been decided, and the places of
those that were chosen. All its supports lie within the chosen and the undecided features, so a bound for that superset,
without the budget, holds for every one of them.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ramp_models.arrays import Floats, Integers
from ramp_models.problems.region import Region
from ramp_models.search.cells import Sample
from ramp_models.search.dive import Batch, Harvest, Offer, Search, Tally, new_tally
from ramp_models.search.plain import plain_searches
from ramp_models.search.points import Points

_SETTING_UP = 250_000  # the work of Python for each search
_STAKE = 0.5  # of the work that a superset's proof would save, which may go into it
_TRIAL = 0.01  # of all the work, for the supersets of a size that has not paid yet

Explore = Callable[[int, Floats, Tally], Harvest]


def _held_at(bound: float, harvest: Harvest) -> Harvest:
    """A support's nodes keep its own bound, so that it is finished, and its memory freed, before others are begun."""
    for batch in harvest.batches:
        batch.nodes[:, 0] = bound
    return Harvest([Batch(partial(_resume, batch.explore), batch.nodes) for batch in harvest.batches], harvest.offer)


def _resume(explore: Explore, slot: int, nodes: Floats, tally: Tally) -> Harvest:
    return _held_at(float(nodes[:, 0].min()), explore(slot, nodes, tally))


def _dive(stack: list[Batch], tally: Tally) -> Callable[[], bool] | None:
    """Go on with one search's nodes until they or the tally run out, or a plane is found."""
    offer = None
    while stack and not tally.found and tally.work < tally.work_limit and tally.nodes < tally.node_limit:
        batch = stack.pop()
        harvest = batch.explore(0, batch.nodes, tally)
        stack += [left for left in harvest.batches if len(left.nodes)]
        offer = harvest.offer
    return offer


@dataclass
class _Attempt:
    """On a superset."""

    stack: list[Batch]
    size: int
    prize: float  # the work that its proof saves
    spent: int = _SETTING_UP


class SupportSearch:
    """Seeks planes with at most `budget` nonzero weights below `level`. `plane` is the best one known."""

    name = "search over supports"

    def __init__(
        self, points: Points, budget: int, level: float, plane: Floats, offer: Offer, only: str | None
    ) -> None:
        self._points, self._budget, self._level, self._offer, self._only = points, budget, level, offer, only
        self._used = plane[:-1] != 0
        self._supports, self._support_work, self._work = 1, 2 * _SETTING_UP, 0
        self._credit: Counter[int] = Counter()  # for each size of superset, the work saved less the work spent

    def favour(self, level: float) -> float:
        return 1.0

    @cached_property
    def _sample(self) -> Sample | None:
        return Sample.of(self._points) if len(self._points.rows) else None

    @cached_property
    def _order(self) -> Integers:
        """The known plane's features, then the others by their correlation with the labels."""
        if self._sample is None:
            return np.arange(self._points.d)
        cells, labels = self._sample.cells, self._sample.labels
        strength = np.abs(cells @ (labels - labels.mean())) / (cells.std(axis=1) + 1e-300)
        return np.lexsort([-strength, ~self._used])

    @cached_property
    def _variety(self) -> Floats:
        """The logarithm of each feature's number of values."""
        if self._sample is None:
            return np.zeros(self._points.d)
        return np.asarray(np.log(1 + np.count_nonzero(np.diff(np.sort(self._sample.cells)), axis=1)))

    def _search(self, node: Floats, cutoff: float) -> Search | None:
        """On the node's superset."""
        places = node[2:]
        chosen = self._order[places[places >= 0].astype(np.int64)]
        features = chosen if len(chosen) == self._budget else np.append(chosen, self._order[int(node[1]) :])
        features.sort()
        points = self._points.on_columns(np.append(features, self._points.d))
        if self._variety[features].sum() < math.log(8 * len(points.rows) + 1):
            points = points.merged()
        sample = self._sample and self._sample.on_features(features)
        if (needed := points.without_idle_features()) is not points:
            points, sample = needed, None
        return next(iter(plain_searches(points, cutoff, self._offer, self._only, sample)), None)

    def _shape(self, node: Floats) -> tuple[int, int]:
        """How many features are chosen, and how many are undecided."""
        return int(np.count_nonzero(node[2:] >= 0)), self._points.d - int(node[1])

    def _children(self, node: Floats) -> list[Floats]:
        """Without the next feature, and with it."""
        children = np.array([node, node])
        children[:, 1] += 1
        children[1, 2 + self._shape(node)[0]] = node[1]
        return list(children)

    def _search_support(self, node: Floats, tally: Tally) -> Harvest:
        search, before = self._search(node, tally.cutoff), tally.work
        assert search is not None
        stack = search.roots()
        offer = _dive(stack, tally)
        tally.work += _SETTING_UP
        # A support that is not finished counts for several times as much.
        self._support_work += (tally.work - before) * (3 if stack else 1)
        self._supports += 1
        return _held_at(node[0], Harvest(stack, offer))

    def _attempt(self, node: Floats, tally: Tally) -> _Attempt | None:
        """Supersets of each size are tried for as long as they pay."""
        chosen, undecided = self._shape(node)
        size, supports = chosen + undecided, min(math.comb(undecided, self._budget - chosen), 10**12)
        if supports < 3 or self._credit[size] + _TRIAL * (self._work + tally.work) < 0:
            return None
        if (search := self._search(node, tally.cutoff)) is None:
            return None
        tally.work += _SETTING_UP
        self._credit[size] -= _SETTING_UP
        return _Attempt(search.roots(), size, supports * self._support_work / self._supports)

    def _pursue(self, attempt: _Attempt, _: int, nodes: Floats, tally: Tally) -> Harvest:
        """Go on with a node's superset. Once that fails, the node is split, with what bound the attempt has reached."""
        allowed = _STAKE * attempt.prize - attempt.spent
        work = int(min(allowed, max(tally.work_limit - tally.work, 0) + _SETTING_UP))
        own = new_tally(tally.cutoff, tally.cutoff, work, tally.node_limit - tally.nodes)
        _dive(attempt.stack, own)
        tally.work, tally.nodes, attempt.spent = (
            tally.work + own.work,
            tally.nodes + own.nodes,
            attempt.spent + own.work,
        )
        self._credit[attempt.size] -= own.work
        bound = min([own.floor, tally.cutoff, *(batch.nodes[:, 0].min() for batch in attempt.stack)])
        if bound >= tally.cutoff:
            self._credit[attempt.size] += int(attempt.prize)
            return Harvest()
        nodes[0, 0] = max(nodes[0, 0], bound)
        if own.found or own.floor < tally.cutoff or own.work >= allowed:
            return Harvest([Batch(self.explore, np.array(self._children(nodes[0])))])
        return Harvest([Batch(partial(self._pursue, attempt), nodes)])

    def _examine(self, slot: int, node: Floats, tally: Tally) -> Harvest:
        chosen, undecided = self._shape(node)
        if chosen == self._budget or chosen + undecided <= self._budget:
            return self._search_support(node, tally)
        if attempt := self._attempt(node, tally):
            return self._pursue(attempt, slot, node[None, :].copy(), tally)
        tally.work += 10_000
        return Harvest([Batch(self.explore, np.array(self._children(node)))])

    def explore(self, slot: int, nodes: Floats, tally: Tally) -> Harvest:
        begun: list[Batch] = []
        stack, offer = list(nodes), None
        while (
            stack and not begun and not tally.found and tally.work < tally.work_limit and tally.nodes < tally.node_limit
        ):
            if (node := stack.pop())[0] < tally.cutoff:
                harvest = self._examine(slot, node, tally)
                offer = harvest.offer
                for batch in harvest.batches:
                    if batch.explore == self.explore:
                        stack += list(batch.nodes)
                    else:
                        begun.append(batch)
        self._work += int(tally.work)
        return Harvest([Batch(self.explore, np.reshape(stack, (-1, nodes.shape[1]))), *begun], offer)

    def roots(self) -> list[Batch]:
        return [Batch(self.explore, np.array([[self._points.constant, 0, *[-1] * self._budget]], dtype=np.float64))]

    def hull(self, batches: list[Batch]) -> Region:
        return self._points.region(self._level)
