"""Which searches suit an instance, and how they share the work."""

import numpy as np

from ramp_backends import Unsupported
from ramp_backends.adapter import Settings
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems import NormSeparation
from ramp_models.search.box import CountingBoxSearch, RampBoxSearch
from ramp_models.search.conflict import ConflictSearch
from ramp_models.search.direction import DirectionSearch
from ramp_models.search.points import COUNT, HARD, RAMP, Points
from ramp_models.search.tree import Tree

_MOST_ENTRIES = 50_000_000  # held dense
_MOST_DIMENSIONS = 1000
_MOST_BOX_FEATURES = 14
_FAVOUR = 16  # the favourite's work for each unit of the other's
# Box search grows exponentially with the features, and conflict search with the outliers. On generated instances
# they break even at about `a + b d^2` outliers.
_BREAK_EVEN = {RAMP: (4.3, 0.2), HARD: (15.0, 0.3), COUNT: (11.0, 0.2)}


def within_reach(incumbent: FramedIncumbent) -> bool:
    n, d = incumbent.problem.n, incumbent.problem.d
    return n * d <= _MOST_ENTRIES and min(n, d) <= _MOST_DIMENSIONS


def check_choice(problem: object, only: str | None) -> None:
    names = ("direction",) if isinstance(problem, NormSeparation) else ("box", "conflict")
    if only not in (None, *names):
        raise Unsupported(f"the option 'search' must be {' or '.join(map(repr, names))} for this problem, not {only!r}")


class Portfolio:
    def __init__(self, incumbent: FramedIncumbent, settings: Settings, only: str | None) -> None:
        self._incumbent, problem = incumbent, incumbent.problem
        self.directions = DirectionSearch(incumbent, settings) if isinstance(problem, NormSeparation) else None
        if self.directions:
            self.trees = [Tree(self.directions)]
            return
        points = self._points = Points.of(problem, incumbent.level)
        boxes = len(points.rows) > 0 and (only == "box" or (only is None and problem.d <= _MOST_BOX_FEATURES))
        self.trees = [] if boxes and only else [Tree(ConflictSearch(points, incumbent))]
        if boxes:
            self.trees.append(Tree((RampBoxSearch if points.kind == RAMP else CountingBoxSearch)(points, incumbent)))
            self._outlier_cost = float(np.mean(points.costs)) * (2 if points.kind == RAMP else 1)

    def _conflicts_first(self) -> bool:
        """If the incumbent has few outliers, or conflict search is already within a few of the proof."""
        level, (base, growth) = self._incumbent.level, _BREAK_EVEN[self._points.kind]
        even = (base + growth * self._incumbent.problem.d**2) * self._outlier_cost
        return level - self._points.constant <= even or level - self.trees[0].bound <= 0.15 * even

    def next_tree(self) -> Tree | None:
        """The favourite gets most of the work. The other gets enough to win where the guess is far off."""
        trees = self.trees
        if len(trees) == 2:
            favourite, other = trees if self._conflicts_first() else trees[::-1]
            trees = [favourite, other] if favourite.work < _FAVOUR * (other.work + 500_000) else [other, favourite]
        return next((tree for tree in trees if tree.waiting), None)
