"""Starting planes that outliers cannot capture."""

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.heuristics.tamed import Tamed, clipped
from ramp_models.problems.base import dense

_MOST_ENTRIES = 2_000_000  # made dense at a time
USUAL = 50.0  # a cell counts towards a spread for at most this many times its column's size


class Bisectors:
    """Planes halfway between the two classes' medians, in coordinates where each feature has the same spread."""

    def __init__(self, data: Tamed, random: np.random.Generator) -> None:
        most = max(min(300, _MOST_ENTRIES // data.X.shape[1]), 1)
        # Points too light to matter are left out.
        counted = [data.even_weights * (data.y == label) for label in (-1, 1)]
        chosen = [random.permutation(np.flatnonzero(weights > 1e-4 * weights.max()))[:most] for weights in counted]
        self._classes = [clipped(dense(data.X[rows]), USUAL * data.sizes) for rows in chosen]
        both = np.concatenate(self._classes)
        spread = np.abs(both - _median(both)).mean(axis=0)
        self._metric = np.divide(1, spread**2, out=np.zeros_like(spread), where=spread > 1e-100)
        self._random = random

    def usual_margin(self, plane: Floats) -> float:
        return float(np.mean([np.abs(points @ plane[:-1] + plane[-1]).mean() for points in self._classes]))

    def draw(self, size: int | None = None) -> Floats:
        """From `size` random points of each class, or from all that were sampled."""
        low, high = (
            _median(points if size is None else points[self._random.integers(len(points), size=size)])
            for points in self._classes
        )
        w = (high - low) * self._metric
        w *= 2 / (w @ (high - low) or 1)
        return np.append(w, -w @ (high + low) / 2)


def _median(points: Floats) -> Floats:
    return np.asarray(np.sort(points, axis=0)[len(points) // 2])
