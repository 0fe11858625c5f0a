"""Which searches suit a margin problem."""

import numpy as np

from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems import Separation
from ramp_models.search.box import CountingBoxSearch, RampBoxSearch
from ramp_models.search.conflict import ConflictSearch
from ramp_models.search.dive import Search
from ramp_models.search.points import COUNT, HARD, RAMP, Points

_MOST_BOX_FEATURES = 14
# Box search grows exponentially with the features, and conflict search with the outliers. On generated instances
# they break even at about `a + b d^2` outliers.
_BREAK_EVEN = {RAMP: (4.3, 0.2), HARD: (15.0, 0.3), COUNT: (11.0, 0.2)}


def search_names(problem: Separation) -> tuple[str, ...]:
    return "box", "conflict"


def searches(incumbent: FramedIncumbent, only: str | None = None) -> list[Search]:
    """The likeliest first."""
    problem = incumbent.problem
    points = Points.of(problem, incumbent.level)
    if not len(points.rows) or only == "conflict" or (only is None and problem.d > _MOST_BOX_FEATURES):
        return [ConflictSearch(points, incumbent)]
    boxes = (RampBoxSearch if points.kind == RAMP else CountingBoxSearch)(points, incumbent)
    if only:
        return [boxes]
    base, growth = _BREAK_EVEN[points.kind]
    even = (base + growth * problem.d**2) * float(np.mean(points.costs)) * (2 if points.kind == RAMP else 1)
    conflicts = ConflictSearch(points, incumbent)
    return [conflicts, boxes] if incumbent.level - points.constant <= even else [boxes, conflicts]
