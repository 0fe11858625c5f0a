"""Which searches suit an instance, and how they share the work."""

import numpy as np

from ramp_backends import Unsupported
from ramp_backends.adapter import Settings
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems import NormSeparation
from ramp_models.search.dive import Search
from ramp_models.search.tree import Tree

MOST_ENTRIES = 50_000_000  # held dense
MOST_DIMENSIONS = 1000
_MOST_BOX_FEATURES = 12
_FAVOUR = 12.0  # the favourite's work for each unit of the other's


def within_reach(incumbent: FramedIncumbent) -> bool:
    n, d = incumbent.problem.n, incumbent.problem.d
    return n * d <= MOST_ENTRIES and min(n, d) <= MOST_DIMENSIONS


def _boxes_first(ramp: bool, n: int, d: int, outliers: float) -> bool:
    """Box search grows exponentially with the features, and conflict search with the outliers."""
    return outliers > (2.6 if ramp else 2.2) * d + 2


def searches(incumbent: FramedIncumbent, settings: Settings, only: str | None) -> list[Search]:
    """The favourite first."""
    problem = incumbent.problem
    names = ("direction",) if isinstance(problem, NormSeparation) else ("box", "conflict")
    if only not in (None, *names):
        raise Unsupported(f"the option 'search' must be {' or '.join(map(repr, names))} for this problem, not {only!r}")
    if isinstance(problem, NormSeparation):
        from ramp_models.search.direction import DirectionSearch

        return [DirectionSearch(incumbent, settings)]
    from ramp_models.search.box import CountingBoxSearch, RampBoxSearch
    from ramp_models.search.conflict import ConflictSearch
    from ramp_models.search.points import RAMP, Points

    points = Points.of(problem, incumbent.level)
    if only == "conflict" or not len(points.rows) or (only is None and problem.d > _MOST_BOX_FEATURES):
        return [ConflictSearch(points, incumbent)]
    ramp = points.kind == RAMP
    both: list[Search] = [(RampBoxSearch if ramp else CountingBoxSearch)(points, incumbent)]
    if only == "box":
        return both
    both.append(ConflictSearch(points, incumbent))
    outliers = (incumbent.level - points.constant) / np.mean(points.costs) / (2 if ramp else 1)
    return both if _boxes_first(ramp, len(points.rows), problem.d, outliers) else both[::-1]


def next_tree(trees: list[Tree], level: float) -> Tree | None:
    """The favourite gets most of the work, unless the other has closed far more of the gap with its small share."""
    ranked = sorted(trees, key=lambda tree: (level - tree.bound) * (0.5 if tree is trees[0] else 1))
    shares = [(tree.work + 1e5) * (_FAVOUR if rank else 1) for rank, tree in enumerate(ranked)]
    turn = ranked[shares.index(min(shares))]
    return next((tree for tree in (turn, *ranked) if tree.waiting), None)
