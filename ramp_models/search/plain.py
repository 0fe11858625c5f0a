"""The searches that take no notice of a budget of features."""

from ramp_models.search.box import MOST_FEATURES, BoxSearch, box_search
from ramp_models.search.cells import Sample
from ramp_models.search.conflict import ConflictSearch
from ramp_models.search.dive import Offer, Search
from ramp_models.search.points import Points

NAMES = ("box", "conflict")


def plain_searches(
    points: Points, level: float, offer: Offer, only: str | None = None, sample: Sample | None = None
) -> list[Search]:
    """Those that accept the points, the likeliest first. Conflict search stands in where box search cannot."""
    boxes = only != "conflict" and (only == "box" or points.d <= MOST_FEATURES) and BoxSearch.accepts(points, level)
    suited: list[Search] = [box_search(points, level, offer, sample)] if boxes else []
    if not (boxes and only) and ConflictSearch.accepts(len(points.rows) + len(points.sides), points.d, points.penalty):
        suited.insert(0, ConflictSearch(points, level, offer))
    return sorted(suited, key=lambda search: -search.favour(level))
